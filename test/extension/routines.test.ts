import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Board } from "../../extension/routines/board.ts";
import { reviewPage } from "../../extension/routines/review-page.ts";
import { SchedulerService } from "../../extension/routines/service.ts";
import { obstaclesTo, troublesOf } from "../../extension/routines/wording.ts";
import { call, edit, heldReply, routineHome } from "../features/routines/home.ts";
import { systemd } from "../real/vscode/systemd.ts";
import { folder } from "../support/folder.ts";
import { PALYRA, palyraHome } from "../support/home.ts";
import { until } from "../support/until.ts";
import { editorWindow } from "./window.ts";

/** The lines of the diff on the review page of a run that turns the files `before` into `after`. */
async function diffOnPage(before, after) {
  const staged = Object.entries(after).map(([name, text]) => [`after/${name}`, text]);
  const user = await routineHome({ files: { ...before, ...Object.fromEntries(staged) } });
  await user.create({ allow: ["cp *"], approval_wait_ms: 0 });
  const command = `cp ${staged.map(([path]) => path).join(" ")} .`;
  user.server.script(call("shell", { command }), { text: "Done." });
  const review = await user.own.call("executions.review", { id: (await user.runNow()).id });
  const page = reviewPage(review, [], { source: "", address: "" });
  return [...page.matchAll(/<div class="\w*">(.*?)<\/div>/g)].map(([, line]) => line);
}

/** A window's board, once it has been read. */
async function boardOf(user) {
  const { agent, chat } = editorWindow(user);
  const board = new Board(() => [user.project.root]);
  void board.follow(await chat.connection());
  await until(() => board.state);
  return { agent, board, history: () => board.state.entries[0].history };
}

describe("the extension's routines", () => {
  it("shows this folder's paused routine, and the patch of a deleted one with each of its conflicts", async () => {
    const user = await routineHome({ files: { "a.txt": "one\n", "my (1) a.txt": "one\n" } });
    await user.create({ name: "elsewhere", cwd: folder().root });
    await user.create({ name: "broken", setup: "exit 3", triggers: [{ type: "cron", expression: "0 9 29 2 *" }] });
    await until(async () => {
      await user.ended((await user.own.call("routines.dispatch", { id: "broken" })).id);
      return (await user.own.call("routines.show", { id: "broken" })).paused_reason;
    });
    await user.create();
    user.server.script(edit("a.txt", "one", "two"), edit("my (1) a.txt", "one", "two"), { text: "Done." });
    const { id } = await user.runNow();
    await user.own.call("routines.delete", { id: "job" });

    const connection = await editorWindow(user).chat.connection();
    const board = new Board(() => [user.project.root, user.project.root]);
    void board.follow(connection);
    const { entries, toReview } = await until(() => board.state);
    assert.deepEqual(
      entries.map((entry) => [entry.routine.name, ...troublesOf(entry).map(({ word }) => word)]),
      [["broken", "paused", "failed"]],
    );
    assert.deepEqual(
      toReview.map((execution) => execution.id),
      [id],
    );

    for (const name of ["a.txt", "my (1) a.txt"]) user.project.write(name, "mine\n");
    assert.deepEqual(await obstaclesTo(connection, await connection.call("executions.review", { id })), [
      "a.txt: you have changed line 1 too",
      "my (1) a.txt: you have changed line 1 too",
    ]);
  });

  it("shows a carriage return in a diff only where the line endings differ", async () => {
    const before = { "crlf.txt": "a\r\nb\r\nend", "turned.txt": "c\n" };
    const after = { "crlf.txt": "a\r\nB\r\nend", "turned.txt": "c\r\n" };
    const kept = [" a", "-b", "+B", " end", "\\ No newline at end of file"];
    const turned = ["-c", "+c\\u{d}"];
    assert.deepEqual(await diffOnPage(before, after), [...kept, ...turned]);
  });

  it("says once how many of a huge diff's changes are left to the diff editor", async () => {
    const text = (word) => Array.from({ length: 10_000 }, (_, n) => `${n % 10 === 5 ? word : "line"} ${n}\n`).join("");
    const lines = await diffOnPage({ "a.txt": text("old") }, { "a.txt": text("new") });
    assert.deepEqual(lines.slice(600), ["\\ 925 more changes in the diff editor"]);
  });

  it("follows what becomes of older executions, and says so when it no longer can", async () => {
    const user = await routineHome();
    await user.create();
    user.server.script({ text: "Nothing." }, edit("a.txt", "one", "two"), { text: "Done." }, { text: "Nothing." });
    await user.runNow();
    // So that the first is older than the rest by more than a call takes.
    await sleep(1000);
    const afterFirst = Date.now() - 1000;
    const { id } = await user.runNow();
    await user.own.call("executions.discard", { id });
    await user.runNow();
    const { agent, board, history } = await boardOf(user);

    board.setWatched(true);
    await user.own.call("executions.apply", { id });
    await until(() => history()[1].patch.status === "applied");

    await user.own.call("runs.gc", { older_than_ms: Date.now() - afterFirst });
    board.refresh();
    await until(() => history().length === 2);

    await agent.stop();
    assert.equal(board.state.problem, "Palyra is not running.");
  });

  it("keeps a failure and a run in sight behind any number of skips", async () => {
    const user = await routineHome();
    await user.create({ setup: "exit 3" });
    await user.runNow();
    await user.create({ setup: null, concurrency: "forbid" });
    const held = heldReply();
    user.server.script(held.reply);
    const { id } = await user.own.call("routines.run_now", { id: "job" });
    await held.asked;
    for (let skips = 0; skips < 21; skips++) await user.runNow();

    const { board, history } = await boardOf(user);
    assert.deepEqual(
      history().map(({ status }) => status),
      [...Array(20).fill("skipped"), "running", "failed"],
    );
    assert.equal(troublesOf(board.state.entries[0])[0].word, "failed");
    held.release();
    await user.ended(id);
  });

  it("installs the scheduler from a copy that outlives an update, and says what the service lacks", async () => {
    const manager = systemd();
    // An editor's runtime has SQLite. On Node 20, the copy must be told where the fallback is.
    const NODE_PATH = join(PALYRA, "../../node_modules");
    const { home, env } = await palyraHome({ format: null, env: { PATH: dirname(manager.systemctl), NODE_PATH } });
    const installation = () => ({ override: "", bundledAgent: PALYRA, ripgrep: undefined, env });
    const [older, newer] = ["1.0.0", "1.1.0"].map(
      (version) => new SchedulerService(installation, home.path("copies"), version),
    );
    assert.match((await older.install()).problems[0], /No model is set up/);
    assert.deepEqual([older.isStale, newer.isStale], [false, true]);

    const { file } = await newer.install();
    assert.match(home.read(file.slice(home.root.length)), /^ExecStart=\S+ "\S+\/copies\/1\.1\.0\/palyra\.js"/m);
    assert.deepEqual([newer.isStale, readdirSync(home.path("copies"))], [false, ["1.1.0"]]);
    await newer.uninstall();
    assert.equal(home.has("copies"), false);
    await assert.rejects(newer.uninstall(), /^Error: The gateway is not installed/);
  });
});
