import assert from "node:assert/strict";
import { rmSync, statSync, utimesSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { loadSettings } from "../../../core/platform/config/load-settings.ts";
import { folder } from "../../support/folder.ts";

describe("settings in a process that goes on", () => {
  it("follow a file that is made, removed, or edited with its size and time kept", async () => {
    const { path, write } = folder();
    const file = path("config.toml");
    const steps = () => loadSettings(file).max_steps;
    assert.equal(steps(), 500);
    write("config.toml", "max_steps = 1");
    assert.equal(steps(), 1);
    write("config.toml", "max_steps = 2");
    assert.equal(steps(), 2);

    // Until it is old enough not to be read again.
    await sleep(2100);
    assert.equal(steps(), 2);
    const { atime, mtime } = statSync(file);
    write("config.toml", "max_steps = 3");
    utimesSync(file, atime, mtime);
    assert.equal(steps(), 3);
    rmSync(file);
    assert.equal(steps(), 500);
  });
});
