import assert from "node:assert/strict";
import { renameSync, statSync, symlinkSync } from "node:fs";
import { folder } from "../../support/folder.ts";
import { git, routineHome, write } from "./home.ts";

const done = { text: "Done." };

/** What `setup` prints in the routine's clone. */
async function seenBy({ server, create, runNow, own }, setup, fields) {
  await create({ setup, ...fields });
  server.script(done);
  const { id, status, reason } = await runNow();
  assert.equal(status, "completed", reason);
  return (await own.call("executions.review", { id })).commands[0].output;
}

describe("a routine's clone", () => {
  for (const plain of [false, true]) {
    it(`has no link that leads back into the checkout, ${plain ? "as a plain copy" : "with --copy"}`, async () => {
      const user = await routineHome({ plain, files: { "vendor/lib.js": "mine" } });
      symlinkSync(user.project.path("vendor"), user.project.path("modules"));
      assert.equal(await seenBy(user, "rm modules/lib.js; ls vendor | wc -l | tr -d ' '", { copy: ["modules"] }), "0");
      assert.equal(user.project.read("vendor/lib.js"), "mine");
    });
  }

  it("shares no file with the user's repository", async () => {
    const user = await routineHome();
    const blob = git(user.project.root, "rev-parse", "HEAD:a.txt").replace(/^../, "$&/");
    await seenBy(user, "chmod -R a+w .");
    assert.equal(statSync(user.project.path(`.git/objects/${blob}`)).mode & 0o222, 0);
  });

  it("is as sparse as a partial checkout, fetches what it lacks, and knows the remote's branches", async () => {
    const user = await routineHome({ files: { "a.txt": "old\n", "far/b.txt": "b" } });
    const { root } = user.project;
    user.project.write("a.txt", "new\n");
    git(root, "commit", "-qam", "Newer");
    git(root, "config", "uploadpack.allowFilter", "true");
    const workspace = folder().path("partial");
    git(root, "clone", "--quiet", "--filter=blob:none", "--sparse", `file://${root}`, workspace);
    const setup = "cat a.txt; ls; git status --porcelain; git log -1 --format=%s origin/main";
    assert.equal(await seenBy(user, setup, { workspace, base: "HEAD~1" }), "old\na.txt\nNewer");
  });

  it("is made from a shallow clone too", async () => {
    const user = await routineHome();
    git(user.project.root, "commit", "-q", "--allow-empty", "-m", "Second");
    const workspace = folder().path("shallow");
    git(user.project.root, "clone", "--quiet", "--depth", "1", `file://${user.project.root}`, workspace);
    assert.equal(await seenBy(user, "git log --format=%s origin/main", { workspace }), "Second");
  });

  it("says when there was nothing to copy, and warns of submodules and of a schedule that is always quiet", async () => {
    const { server, create, runNow } = await routineHome({ files: { ".gitmodules": "" } });
    const triggers = [{ type: "cron", expression: "daily at 3" }];
    const { warnings } = await create({ copy: [".envv"], triggers, quiet_hours: { start: "22:00", end: "07:00" } });
    assert.match(warnings.join("\n"), /all fall in its quiet hours.*\nSubmodules are empty/);
    server.script(done);
    assert.deepEqual((await runNow()).notes, ["There was nothing to copy for .envv."]);
  });

  it("says so when a routine made in a subfolder has the name of one above it", async () => {
    const { create, project } = await routineHome({ files: { "web/src/a.txt": "a" } });
    await create({ name: "nightly" });
    const below = { name: "nightly", workspace: project.path("web/src") };
    assert.deepEqual((await create(below)).warnings, [
      `This is a second routine named "nightly". The one in ${project.root} is unchanged.`,
    ]);
    assert.deepEqual((await create(below)).warnings, []);
  });

  it("leaves a patch that follows its folder when that is moved", async () => {
    const { server, own, project, create, runNow } = await routineHome();
    await create({});
    server.script(write("b.txt", "b"), done);
    const { id } = await runNow();
    const moved = folder();
    renameSync(project.root, moved.path("here"));
    await own.call("routines.upsert", { id: "job", workspace: moved.path("here") });
    await own.call("executions.apply", { id });
    assert.equal(moved.read("here/b.txt"), "b");
  });
});
