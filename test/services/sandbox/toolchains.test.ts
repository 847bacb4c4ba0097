import assert from "node:assert/strict";
import { lstatSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { PathRules } from "../../../core/services/sandbox/path-rules.ts";
import { Survey } from "../../../core/services/sandbox/survey.ts";
import { provideCaches } from "../../../core/services/sandbox/toolchains/caches.ts";
import { redirectSettings, showToolchains } from "../../../core/services/sandbox/toolchains/toolchains.ts";
import { View } from "../../../core/services/sandbox/view.ts";
import { afterTest } from "../../support/cleanup.ts";
import { folder } from "../../support/folder.ts";

describe("toolchains and caches on macOS, where no file can be replaced", () => {
  function user(files) {
    const [home, project, session] = [folder(files), folder({ "Cargo.toml": "" }), folder({ "private/a": "" })];
    const before = process.env.XDG_CACHE_HOME;
    process.env.XDG_CACHE_HOME = home.path("cache");
    afterTest(() => (before ? (process.env.XDG_CACHE_HOME = before) : delete process.env.XDG_CACHE_HOME));
    async function launchIn(root = project.root) {
      const launch = {
        services: { clock: { now: Date.now } },
        place: { home: home.root, root },
        roots: [root],
        project: project.root,
        rules: new PathRules([], root),
        survey: new Survey(),
        privateFolder: session.path("private"),
        view: new View(),
        env: { HOME: home.root, NPM_CONFIG_USERCONFIG: home.path(".npmrc") },
      };
      launch.view.set(root, "write");
      showToolchains(launch, "darwin");
      redirectSettings(launch, "darwin");
      await provideCaches(launch, "darwin");
      return launch;
    }
    return { home, launchIn };
  }

  it("sends tools to their settings without credentials", async () => {
    const { home, launchIn } = user({
      ".npmrc": "registry=https://me:hunter2@npm.example/\n",
      ".cargo/config.toml": '[registries.own]\ntoken = "hunter2"\n',
      "dotfiles/yarnrc": 'registry "https://npm.example/"\n',
    });
    symlinkSync("dotfiles/yarnrc", home.path(".yarnrc"));
    const { env, view } = await launchIn();
    assert.equal(readFileSync(env.npm_config_userconfig, "utf8"), "registry=https://npm.example/\n");
    assert.equal(env.NPM_CONFIG_USERCONFIG, undefined);
    assert.equal(readFileSync(join(env.CARGO_HOME, "config.toml"), "utf8"), '[registries.own]\ntoken = ""\n');
    const accessAt = (path) => (view.entryAt(path)?.source ? "hidden" : view.accessAt(path));
    const inHome = [".npmrc", ".cargo/config.toml", "dotfiles", ".yarnrc", "dotfiles/yarnrc"].map(home.path);
    assert.equal([...inHome, env.npm_config_userconfig].map(accessAt).join(" "), "hidden hidden hidden read read read");
  });

  it("gives a clone its project's cache, and follows no link that has taken its place", async () => {
    const { home, launchIn } = user({ "Documents/a": "" });
    const cache = dirname((await launchIn()).env.npm_config_cache);
    rmSync(cache, { recursive: true });
    symlinkSync(home.path("Documents"), cache);
    assert.equal(dirname((await launchIn(folder().root)).env.npm_config_cache), cache);
    assert.equal(lstatSync(cache).isDirectory(), true);
    assert.deepEqual(readdirSync(home.path("Documents")), ["a"]);
  });
});
