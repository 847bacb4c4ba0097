import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DAY_MS } from "../../../../core/base/clock.ts";
import { folder } from "../../../support/folder.ts";
import { PALYRA } from "../../../support/home.ts";
import { toolResults } from "../../../support/tool-results.ts";
import { until } from "../../../support/until.ts";
import { chatHome } from "../../channels/chat.ts";
import { githubHome } from "../github-home.ts";
import { call, clockAt, git, write } from "../home.ts";
import { waitingHome } from "./home.ts";

const shell = (command) => call("shell", { command });
const commit = (message) => shell(`git commit --allow-empty -qm ${message}`);
const PUSH = shell("git push -u origin HEAD:fix");
const DONE = { text: "Done." };
const FIELDS = { mode: "accept-edits", allow: ["git commit *", "test *"] };
const outcomeOf = ({ status, steps }) => [status, ...steps.map((step) => step.status)].join(" ");

function script(path, text) {
  writeFileSync(path, `#!/bin/sh\n${text}\n`);
  chmodSync(path, 0o755);
}

/** Its origin is a bare repository, and its `gh` only writes down its arguments. */
async function pushingHome(options?) {
  const [origin, bin] = [folder(), folder()];
  script(bin.path("gh"), `printf '%s|' "$@" >> ${bin.path("log")}; echo https://github.example/pull/1`);
  const user = await waitingHome({ ...options, env: { PATH: `${bin.root}:${process.env.PATH}` } });
  user.home.write(".gitconfig", "[user]\nname = Ada\nemail = ada@example.com\n");
  git(origin.root, "init", "--quiet", "--bare");
  git(user.project.root, "remote", "add", "origin", origin.root);
  git(user.project.root, "push", "--quiet", "origin", "main");
  return {
    ...user,
    origin,
    branches: () => git(origin.root, "branch", "--format=%(refname:short) %(subject)").split("\n"),
    ghCalls: () => (bin.has("log") ? bin.read("log") : ""),
    /** Decides the approval of the execution's nth step. */
    async answer({ steps }, nth, decision) {
      await user.own.call("approvals.decide", { id: steps[nth].approval_id, decision });
      await user.tick();
      return user.latest();
    },
  };
}

describe("an outward step", () => {
  it("lets the run go on, and is done once, in order, as it was when it was queued", async () => {
    const user = await pushingHome();
    const open = shell("gh pr create -t 'The fix' --body-file body.md");
    user.server.script(commit("First"), PUSH, PUSH, write("body.md", "Shown."), open, commit("Second"), DONE);
    const waiting = await user.start({ ...FIELDS, verify: ["test -f body.md"] });
    assert.deepEqual(
      [outcomeOf(waiting), waiting.summary, waiting.verification.status],
      ["waiting awaiting_approval awaiting_approval", "Done.", "verified"],
    );
    assert.match(toolResults(user.server)[1], /^Queued for the user's approval\..* This has NOT happened yet/);
    const [pull, push] = await user.pending();
    assert.equal(pull.plan.command, "gh pr create --head fix --title 'The fix' --body Shown.");
    assert.match(push.cause, new RegExp(`^It pushes \\w{8} as fix to ${user.origin.root}.*1 commit .*First`));

    writeFileSync(join(waiting.cwd, "body.md"), "Changed.");
    script(join(waiting.cwd, ".git/hooks/pre-push"), "exit 1");
    git(waiting.cwd, "config", `url.${user.project.root}.insteadOf`, user.origin.root);
    assert.equal(outcomeOf(await user.answer(waiting, 1, "allow")), "waiting awaiting_approval allowed");
    assert.equal(user.ghCalls(), "");
    const done = await user.answer(waiting, 0, "allow");
    assert.deepEqual([outcomeOf(done), done.steps[1].url], ["completed done done", "https://github.example/pull/1"]);
    assert.deepEqual(user.branches(), ["fix First", "main Start"]);
    assert.equal(user.ghCalls(), "pr|create|--head|fix|--title|The fix|--body|Shown.|");
  });

  it("is not done if it is denied, unanswered or against a new rule, nor is a pull request that rests on it", async () => {
    const clock = clockAt();
    const user = await pushingHome({ clock });
    const others = ["gh pr create --fill", "git push origin HEAD:ruled", "gh issue comment 4 -b Hello"].map(shell);
    user.server.script(commit("First"), PUSH, ...others, DONE);
    const waiting = await user.start(FIELDS);
    await user.answer(waiting, 0, "deny");
    assert.equal((await user.pending()).length, 2);
    const rule = { cwd: user.project.root, effect: "deny", pattern: "git push *" };
    await user.own.call("approvals.rules.add", rule);
    await user.answer(waiting, 2, "allow");
    clock.advance(4 * DAY_MS);
    await user.tick();

    const ended = await user.latest();
    assert.equal(outcomeOf(ended), "blocked denied skipped denied unanswered");
    assert.match(ended.reason, /Its branch was not pushed\..*A rule denies.*-b Hello\. Nobody answered in time\.$/);
    assert.deepEqual([user.branches(), user.ghCalls()], [["main Start"], ""]);
  });

  it("is withdrawn when the checks fail, and when its execution is cancelled", async () => {
    const user = await pushingHome({ config: "verify.rounds = 0" });
    user.server.script(write("b.txt", "b\n"), PUSH, DONE, PUSH, DONE);
    const failed = await user.runTask("Work.", { ...FIELDS, verify: ["test ! -f b.txt"] });
    assert.deepEqual([outcomeOf(failed), failed.steps[0].detail], ["failed skipped", "The checks failed."]);

    const { id } = await user.startTask("Work.");
    await user.tick();
    await assert.rejects(user.own.call("tasks.discard", { id }), /It has outward steps that wait/);
    assert.equal(outcomeOf(await user.own.call("tasks.cancel", { id })), "interrupted skipped");
    assert.deepEqual([await user.pending(), user.branches()], [[], ["main Start"]]);
  });

  it("does not keep a verified task from landing, and outlasts the round that queued it", async () => {
    const user = await pushingHome();
    user.server.script(write("c.txt", "c\n"), PUSH, DONE, write("b.txt", "b\n"), DONE);
    const { id } = await user.startTask("Work.", { ...FIELDS, verify: ["test -f b.txt"] });
    await user.tick();
    await user.own.call("tasks.land", { cwd: user.project.root });
    const { status, approvals } = await user.show(id);
    assert.deepEqual([user.project.read("b.txt"), status, approvals.length], ["b\n", "waiting", 1]);

    await user.own.call("approvals.decide", { id: approvals[0].id, decision: "allow" });
    const done = await user.finish(id);
    assert.deepEqual([outcomeOf(done), done.patch.status], ["completed done", "applied"]);
    assert.match((await user.cli(["tasks", "show", id])).stdout, /git push -u origin HEAD:fix: done\. Pushed to /);
  });

  it("is not repeated after a stop in its middle, and the next one goes on", async () => {
    const user = await pushingHome();
    const log = user.origin.path("log");
    script(user.origin.path("hooks/pre-receive"), `echo once >> ${log}; while [ -e ${log} ]; do sleep 0.1; done`);
    user.server.script(PUSH, shell("gh issue comment 4 -b Hello"), DONE);
    const { steps } = await user.start();
    for (const { approval_id: id } of steps) await user.own.call("approvals.decide", { id, decision: "allow" });
    const ticking = spawn(process.execPath, [PALYRA, "routines", "tick"], { env: user.env, stdio: "ignore" });
    await until(() => user.origin.has("log"));
    ticking.kill("SIGKILL");
    await once(ticking, "exit");
    await user.tick();
    assert.deepEqual([outcomeOf(await user.latest()), user.origin.read("log")], ["failed unknown done", "once\n"]);
  });

  it("is only what Palyra can bind, and nothing with a wait of 0", async () => {
    const user = await pushingHome({ files: { ".env": "A=1\n" } });
    const unbound = [
      "git push --mirror",
      "git push origin HEAD:x && touch y",
      "git push ./own.git HEAD:x",
      "gh issue create -t A -F .env",
    ];
    user.server.script(shell("git push origin HEAD"), shell("git push fork HEAD:x"), ...unbound.map(shell), DONE);
    await user.start();
    for (const command of unbound) {
      assert.deepEqual(
        (await user.pending()).map(({ summary, queued }) => [summary, queued]),
        [[command, undefined]],
      );
      await user.decide("deny");
    }
    assert.match(toolResults(user.server).join("\n"), /HEAD is no branch.*\n.*has no remote named fork/);

    user.server.script(PUSH, DONE);
    await user.create({ approval_wait_ms: 0 });
    assert.equal(outcomeOf(await user.runNow()), "blocked");
  });

  it("sends a message once that is allowed", async () => {
    const { server, own, create, ended, texts } = await chatHome();
    const message = call("send_message", { text: "All green." });
    server.script(message, message, DONE);
    await create({ tools: ["send_message"] });
    const { id } = await own.call("routines.run_now", { id: "job" });
    const { steps } = await until(async () => {
      const execution = await own.call("executions.show", { id });
      return execution.status === "waiting" && execution.summary === "Done." && execution;
    });
    assert.equal(texts().includes("All green."), false);
    await own.call("approvals.decide", { id: steps[0].approval_id, decision: "allow" });
    assert.equal(outcomeOf(await ended(id)), "completed done");
    assert.equal(texts().filter((text) => text === "All green.").length, 1);
  });
});

describe("an action that waits for an approval", () => {
  async function submitted() {
    const user = await githubHome();
    user.server.script(write("b.txt", "b\n"), DONE);
    await user.create({ triggers: [{ type: "hook", name: "go" }], actions: ["submitPr", "mergePr"] });
    await user.own.call("routines.emit", { name: "go", cwd: user.project.root });
    await user.tick();
    async function allow() {
      const [{ id, status, wait }] = await user.executions();
      assert.equal(status, "waiting");
      await user.own.call("approvals.decide", { id: wait.approval_id, decision: "allow" });
      await user.tick();
      return user.own.call("executions.show", { id });
    }
    return { ...user, allow, writes: () => user.github.writes.map(({ line }) => line) };
  }

  it("merges the pull request that was submitted before the wait, and submits no second one", async () => {
    const { allow, writes } = await submitted();
    assert.equal((await allow()).status, "completed");
    assert.deepEqual(writes(), ["POST /pulls", "PUT /pulls/100/merge"]);
  });

  it("does not merge it if its head has changed meanwhile", async () => {
    const { allow, writes, github } = await submitted();
    github.data.pulls[0].head.sha = "a".repeat(40);
    assert.match((await allow()).reason, /#100 has new commits that the run did not see/);
    assert.deepEqual(writes(), ["POST /pulls"]);
  });
});
