import assert from "node:assert/strict";
import { seatbeltCommand } from "../../core/services/sandbox/macos.ts";
import { View } from "../../core/services/sandbox/view.ts";

/** The paths of each rule of the profile that starts with `head`, in order. */
function rules(profile, head) {
  const blocks = profile.split(/\n(?=\()/).filter((block) => block.startsWith(`(${head}\n`));
  return blocks.map((block) => [...block.matchAll(/\(subpath "(\/Users[^"]*)"\)/g)].map(([, path]) => path));
}

// Windows has no such paths, and no sandbox.
(process.platform === "win32" ? describe.skip : describe)("the sandbox's profile for macOS", () => {
  it("hides the home folder, shows the workspace in it, and protects what is hidden or locked there", () => {
    const view = new View();
    view.set("/", "read");
    view.hide("/Users");
    view.set("/Users/me/app", "write");
    view.show("/Users/me/.nvm");
    view.hide("/Users/me/app/.env");
    view.set("/Users/me/app/.npmrc", "read", "/private/copy");
    view.lock("/Users/me/app/.git");
    const profile = seatbeltCommand(view, "true");

    const hidden = ["/Users/me/app/.env", "/Users/me/app/.npmrc"];
    assert.deepEqual(rules(profile, "deny file-read*"), [["/Users", ...hidden], hidden]);
    assert.deepEqual(rules(profile, "allow file-read*"), [["/Users/me/app", "/Users/me/.nvm", "/Users/me/app/.git"]]);
    assert.deepEqual(rules(profile, "allow file-write*"), [["/Users/me/app"]]);
    assert.deepEqual(rules(profile, "deny file-write*")[0].slice(0, 3), [hidden[0], "/Users/me/app/.git", hidden[1]]);
    assert.doesNotMatch(profile, /\(allow network\*\)/);
  });
});
