import assert from "node:assert/strict";
import { call, edit, write } from "../home.ts";
import { add, change, CHECK, landingHome, LINES } from "./home.ts";

const short = (id) => id.slice(0, 8);
const remove = (path) => call("apply_patch", { patch: `*** Begin Patch\n*** Delete File: ${path}\n*** End Patch\n` });

describe("tasks land", () => {
  it("lands what passes together as one patch, holds the rest, and is taken back by one undo", async () => {
    const { task, cli, json, project, show, states, scratch, own } = await landingHome();
    const left = await task([add("left"), change("one")]);
    const right = await task(add("right"));
    const rival = await task(change("one", "1"));
    const last = await task(change("four"));
    const unchecked = await task(add("unchecked"), { verify: [] });
    project.write("a.txt", LINES.replace("seven", "mine"));

    const { patch_id, ...result } = await json(["tasks", "land"]);
    const reason = `It fails together with ${short(left)}: sh check.sh ended with exit code 1.\nboth sides`;
    assert.deepEqual(result, {
      landed: [left, last],
      held: [
        { id: right, reason },
        { id: rival, reason: `It conflicts with ${short(left)} in a.txt.` },
      ],
    });
    assert.equal(project.read("a.txt"), "ONE\ntwo\nthree\nFOUR\nfive\nsix\nmine\n");
    assert.deepEqual([project.has("left"), project.has("right"), scratch()], [true, false, []]);
    assert.deepEqual(await states(left, last, right, unchecked), ["applied", "applied", "waiting", "waiting"]);
    assert.deepEqual([(await show(right)).held_reason, (await show(left)).patch.id], [reason, patch_id]);
    assert.match(JSON.stringify(await own.call("approvals.export", {})), /landing\.checked/);
    assert.equal((await cli(["tasks", "land"])).code, 7);

    assert.equal((await cli(["patch", "undo"])).code, 0);
    assert.deepEqual([project.read("a.txt"), project.has("left")], [LINES.replace("seven", "mine"), false]);
    assert.deepEqual(await states(left, last), ["waiting", "waiting"]);
  });

  it("keeps to the checks of what has landed since a task started, unless the checkout fails those by itself", async () => {
    const { task, land, project } = await landingHome({ files: { "left.sh": "[ ! -e right ]\n" } });
    const left = await task(add("left"), { verify: ["sh left.sh"] });
    const right = await task(add("right"), { verify: ["sh test/other.sh"] });
    assert.deepEqual((await land()).landed, [left]);
    assert.match((await land()).held[0]?.reason ?? "", /^It fails on the checkout as it is now: sh left\.sh/);
    project.write("left.sh", "false\n");
    assert.deepEqual((await land()).landed, [right]);
  });

  it("writes and stores nothing in a dry run", async () => {
    const { task, cli, project, show } = await landingHome({ plain: true });
    const [left, right] = [await task(add("left")), await task(add("right"))];
    const { stdout } = await cli(["tasks", "land", "--dry-run"]);
    assert.match(stdout, new RegExp(`^Would land 1 task, changing 1 file:\n  ${short(left)}[^]*Would hold 1 task`));
    assert.deepEqual([project.has("left"), (await show(right)).held_reason], [false, null]);
  });

  it("does not let one task's removal of a test hide what another breaks", async () => {
    const { task, land } = await landingHome();
    const left = await task([add("left"), remove("test/sides.sh")]);
    const right = await task(add("right"));
    const { landed, held } = await land();
    assert.deepEqual([landed, held.map(({ id }) => id)], [[left], [right]]);
    assert.match(held[0].reason, /unless changes to the checks count/);
  });

  it("lands a task that changed the checks only when named, and still judges the others by the originals", async () => {
    const { task, land, show } = await landingHome({ files: { "test/other.sh": "[ ! -e new ]\n" } });
    const changer = await task([add("new"), edit("check.sh", "exit 1", "true")]);
    const [left, right] = [await task(add("left")), await task(add("right"))];
    assert.equal((await show(changer)).verification.status, "checks_changed");
    assert.deepEqual((await land({ dry_run: true })).landed, [left]);
    assert.deepEqual((await land({ ids: [changer, left, right] })).landed, [changer, left]);
  });

  it("holds all on a red checkout, until a task fixes that", async () => {
    const { task, land, project } = await landingHome({ files: { "test/other.sh": "! grep -q broken a.txt\n" } });
    const [left, right] = [await task(add("left")), await task(add("right"))];
    project.write("a.txt", "broken\n");
    assert.match((await land()).held[1].reason, /^The checkout fails without it, and no task fixes that: sh check/);
    const fix = await task(change("broken", "fixed"));
    const { landed, held } = await land();
    assert.deepEqual([landed, held.map(({ id }) => id)], [[fix, left], [right]]);
  });

  it("runs the project's checks too, on a named routine's patch or failed task as well", async () => {
    const config = `verify = { commands = ["test ! -e forbidden"], rounds = 0 }`;
    const { task, land, create, server, runNow, project } = await landingHome({ config });
    const forbidden = await task(add("forbidden"));
    const failed = await task(add("early"), { verify: ["test -e later"] });
    await create();
    server.script(add("nightly"), { text: "Done." });
    const { id } = await runNow();
    assert.deepEqual(
      (await land()).held.map((each) => each.id),
      [forbidden],
    );
    assert.deepEqual((await land({ ids: [failed, short(id)] })).landed, [id]);
    project.write("later", "");
    assert.deepEqual((await land({ ids: [failed] })).landed, [failed]);
    await assert.rejects(land({ ids: [failed] }), /applied already/);
    await assert.rejects(land({ ids: ["ffff"] }), /Cannot land ffff\. There is no such task/);
  });

  it("gives the checks what a task's setup and copies gave them", async () => {
    const { task, land, project } = await landingHome({ files: { ".gitignore": "built\nlocal\n" } });
    project.write("local", "");
    const id = await task(add("new"), { setup: "touch built", copy: ["local"], verify: ["cat built local"] });
    assert.deepEqual([(await land()).landed, project.has("built")], [[id], false]);
  });

  it("joins tasks from different folders, and leaves another worktree's until it is named", async () => {
    const { task, land, cli, project, git, home } = await landingHome({ files: { "sub dir/b.txt": "b\n" } });
    const [cwd, worktree] = [project.path("sub dir"), home.path("worktree")];
    git("worktree", "add", "--quiet", worktree);
    const inner = await task(write("c.txt", "c\n"), { cwd, verify: ["cat b.txt c.txt"] });
    const outer = await task(add("left"), { verify: [CHECK] });
    const other = await task(add("other"), { cwd: worktree });
    const { landed, held } = await land({ cwd });
    assert.deepEqual([landed, held.map(({ id }) => id)], [[inner, outer], [other]]);
    assert.equal(project.read("sub dir/c.txt"), "c\n");
    assert.equal((await cli(["patch", "undo"], { cwd })).code, 0);
    await land({ ids: [other] });
    assert.deepEqual([project.has("left"), project.has("other")], [false, true]);
  });
});

describe("tasks land --commit", () => {
  it("commits each task's own change, keeps the user's work as it was, and can be undone", async () => {
    const { task, land, git, project, cli, states } = await landingHome();
    const first = await task([change("one"), add("dir/né w")], { prompt: "Shout the first line\n\nAnd add a file." });
    const second = await task([change("three"), remove("test/other.sh")], { prompt: "Shout the third" });
    project.write("a.txt", LINES.replace("five", "staged"));
    git("add", "a.txt");
    project.write("a.txt", LINES.replace("five", "staged").replace("seven", "unstaged"));
    const state = () => [git("rev-parse", "HEAD"), git("diff", "--cached"), git("diff"), git("status", "--short")];
    const edits = (...args) => git(...args, "--", "a.txt").match(/^[-+]\w+/gm);
    const before = state();

    await land({ commit: true });
    assert.equal(git("log", "--format=%an: %s"), "Ada: Shout the third\nAda: Shout the first line\nTest: Start");
    assert.deepEqual(
      [edits("show", "HEAD~"), edits("show", "HEAD"), edits("diff", "--cached"), edits("diff")],
      [
        ["-one", "+ONE"],
        ["-three", "+THREE"],
        ["-five", "+staged"],
        ["-seven", "+unstaged"],
      ],
    );
    assert.equal(git("status", "--short"), "MM a.txt");
    const message = git("log", "-1", "--format=%b", "HEAD~");
    assert.match(
      message,
      /^And add a file\.\n\nChecked by Palyra[^]*tree \w{40}[^]*pass {2}sh check\.sh {2}\[exit 0\]/,
    );
    assert.ok(message.endsWith(`Palyra-Task: ${first}`));

    assert.equal((await cli(["patch", "undo"])).code, 0);
    assert.deepEqual([state(), await states(first, second)], [before, ["waiting", "waiting"]]);
  });

  it("stores line endings as git would", async () => {
    const { task, land, git, project } = await landingHome({ files: { ".gitattributes": "*.txt text\n" } });
    await task(write("new.txt", "new\r\n"));
    await land({ commit: true });
    assert.deepEqual([git("cat-file", "-s", "HEAD:new.txt"), project.read("new.txt")], ["4", "new\r\n"]);
  });

  it("refuses a task that builds on uncommitted work, and changes nothing", async () => {
    const { task, land, project } = await landingHome();
    project.write("a.txt", LINES.replace("two", "mine"));
    await task(change("mine"));
    await assert.rejects(land({ commit: true }), /does to a\.txt builds on work that is not committed/);
    assert.equal(project.read("a.txt"), LINES.replace("two", "mine"));
  });
});
