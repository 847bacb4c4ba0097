import assert from "node:assert/strict";
import { delimiter, join } from "node:path";
import { restartDelay } from "../../extension/agent/agent.ts";
import { editorRipgrep, launchOf } from "../../extension/agent/launch.ts";
import { folder } from "../support/folder.ts";

describe("starting the extension's agent", () => {
  const launch = (override) =>
    launchOf({ override, bundledAgent: "/ext/palyra.js", ripgrep: "/editor/rg", env: { Path: "/bin" } });

  it("uses the editor's runtime, with the editor's ripgrep last on PATH", () => {
    assert.deepEqual(launch(""), {
      command: process.execPath,
      args: ["/ext/palyra.js", "acp"],
      env: { Path: `/bin${delimiter}/editor`, ELECTRON_RUN_AS_NODE: "1" },
    });
  });

  it("runs a program as it is, and the script behind npm's .cmd", () => {
    assert.deepEqual([launch("palyra").command, launch("palyra").args], ["palyra", ["acp"]]);
    assert.deepEqual(launch('"/my npm/palyra.CMD"').args, [join("/my npm/node_modules/palyra/dist/palyra.js"), "acp"]);
  });

  it("finds ripgrep in older and newer editors", () => {
    const name = process.platform === "win32" ? "rg.exe" : "rg";
    for (const path of [
      `node_modules/@vscode/ripgrep/bin/${name}`,
      `node_modules.asar.unpacked/@vscode/ripgrep-universal/bin/${process.platform}-${process.arch}/${name}`,
    ]) {
      const editor = folder({ [path]: "" });
      assert.equal(editorRipgrep(editor.root), editor.path(path));
    }
  });

  it("gives up at the fourth crash in three minutes, and forgets older ones", () => {
    const histories = [[0], [0, 1], [0, 1, 2], [0, 1, 2, 3], [0, 1, 2, 200_000]];
    assert.deepEqual(histories.map(restartDelay), [0, 250, 1000, undefined, 0]);
  });
});
