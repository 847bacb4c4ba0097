import assert from "node:assert/strict";
import { call } from "../features/routines/home.ts";
import { palyraHome } from "../support/home.ts";

describe("on whichever system this is", () => {
  it("searches, edits and runs a command, and undoes the edit", async () => {
    const { cli, server, project } = await palyraHome({
      files: { "sub folder/é.txt": "one\r\n" },
      config: "approvals.enable_full_access = true",
    });
    server.script(
      call("search", { pattern: "one" }),
      call("edit_file", { path: "sub folder/é.txt", old_text: "one", new_text: "two" }),
      call("shell", { command: 'echo "from $((1 + 1))"' }),
      { text: "Done." },
    );
    const run = await cli(["agent", "run", "--mode", "full-access", "--prompt", "Go.", "--json"]);
    const { id: _run, session_id: _session, ...result } = run.json();
    assert.deepEqual(result, { status: "done", limit: null, error: null, text: "Done." });
    assert.match(JSON.stringify(server.requests.at(-1).messages), /é\.txt.*one.*from 2/);
    assert.equal(project.read("sub folder/é.txt"), "two\r\n");

    assert.equal((await cli(["patch", "undo"])).code, 0);
    assert.equal(project.read("sub folder/é.txt"), "one\r\n");
  });
});
