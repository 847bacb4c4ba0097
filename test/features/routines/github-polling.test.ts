import assert from "node:assert/strict";
import { example, examplesOf, githubHome } from "./github-home.ts";
import { clockAt, edit, git } from "./home.ts";
import { HELD } from "./sender.ts";

const MINUTE = 60_000;

/** `poll` lets time pass, ticks, and gives the reasons of the executions that are new. `at` is a time as GitHub writes it. */
async function pollingHome(type, fields = { delay_ms: 24 * HELD.delay_ms }, options) {
  const clock = clockAt();
  const user = await githubHome({ clock, ...options });
  await user.create({ ...fields, triggers: [{ type, poll: true }] });
  const at = (minutesAgo = 0) => new Date(clock.now() - minutesAgo * MINUTE).toISOString().replace(/\.\d+/, "");
  const times = (minutesAgo) => ({ created_at: at(minutesAgo), updated_at: at(minutesAgo) });
  let seen = 0;
  async function poll(minutes = 2) {
    clock.advance(minutes * MINUTE);
    await user.tick();
    const reasons = (await user.executions()).slice(seen).map(({ trigger_reason }) => trigger_reason);
    seen += reasons.length;
    return reasons;
  }
  const problems = async () => (await user.own.call("routines.show", { id: "job" })).problems;
  return { ...user, data: user.github.data, at, times, poll, problems };
}

const issue = (number, more) => ({ ...example("issues", "opened").issue, id: number, number, title: "Bug", ...more });

describe("polling GitHub", () => {
  it("finds pushes, and no deleted branch", async () => {
    const { data, at, poll, pushBranch } = await pollingHome("github.push");
    const push = (id, branch, after, ago) =>
      data.activity.push({ id, ref: `refs/heads/${branch}`, after, timestamp: at(ago), actor: null });
    push(1, "old", pushBranch("old", { b: "1" }), 1);
    assert.deepEqual(await poll(), []);
    push(2, "main", pushBranch("main", { b: "2" }));
    push(3, "old", "0".repeat(40));
    push(4, "rewritten", "f".repeat(40));
    assert.deepEqual(await poll(), ["A push to main", "A push to rewritten"]);
    assert.deepEqual(await poll(), []);
  });

  it("knows its own commit on the default branch", async () => {
    const user = await pollingHome("github.push", { actions: ["submitPr"] });
    user.server.script(edit("a.txt", "one", "two"), { text: "Fix it" });
    const { id } = await user.runNow();
    const after = git(user.origin, "rev-parse", `palyra/${id}`);
    user.data.activity.push({ id: 1, ref: "refs/heads/main", after, timestamp: user.at(), actor: null });
    await user.poll();
    assert.match((await user.executions())[1].reason, /would be a loop/);
  });

  it("finds pull requests that are opened, pushed to, merged and closed", async () => {
    const { data, at, times, poll } = await pollingHome("github.pull_request");
    const { merged: _, ...listed } = example("pull_request", "opened").pull_request;
    const pull = (number, ago) => ({ ...structuredClone(listed), number, title: "Fix", ...times(ago) });
    const [old, fresh] = [pull(1, 600), pull(2)];
    data.pulls.push(old);
    assert.deepEqual(await poll(), []);
    data.pulls.push(Object.assign(fresh, times()));
    assert.deepEqual(await poll(), ["Pull request #2 opened: Fix"]);
    old.head.sha = "a".repeat(40);
    old.updated_at = fresh.updated_at = at();
    assert.deepEqual(await poll(), ["Pull request #1 synchronize: Fix"]);
    Object.assign(old, { state: "closed", closed_at: at(), merged_at: at(), updated_at: at() });
    Object.assign(fresh, { state: "closed", closed_at: at(), updated_at: at() });
    assert.deepEqual(await poll(), ["Pull request #1 merged: Fix", "Pull request #2 closed: Fix"]);
    assert.deepEqual(await poll(), []);
  });

  it("finds issues and their changes, and takes no pull request for one", async () => {
    const { data, times, poll } = await pollingHome("github.issue");
    const old = issue(1, times(600));
    data.issues.push(old, issue(2, times()));
    data.pulls.push(issue(3, times()));
    data.events.push({ id: 1, event: "closed", issue: old, ...times(1) });
    assert.deepEqual(await poll(), ["Issue #2 opened: Bug"]);
    data.events.push(
      { id: 2, event: "reopened", issue: old, ...times() },
      { id: 3, event: "subscribed", issue: old, ...times() },
      { id: 4, event: "labeled", issue: issue(3, { pull_request: {} }), ...times() },
      { id: 5, event: "labeled", issue: old, label: { name: "bug" }, ...times() },
    );
    assert.deepEqual(await poll(), ["Issue #1 reopened: Bug", "Issue #1 labeled: Bug"]);
    assert.deepEqual(await poll(), []);
  });

  it("finds comments, also one whose id is too large for a number", async () => {
    const { data, times, poll } = await pollingHome("github.comment");
    const { comment } = example("issue_comment", "created");
    data.issues.push(issue(1));
    data.comments.push({ ...comment, id: 1, body: "Old", ...times(1) });
    data.comments.push({ ...comment, id: 2n ** 60n, body: "New", ...times() });
    assert.deepEqual(await poll(), ["A comment on #1: New"]);
    assert.deepEqual(await poll(), []);
  });

  for (const type of ["github.pull_request", "github.issue", "github.comment"]) {
    it(`ignores a stranger's text for ${type}, and says so`, async () => {
      const { data, own, times, poll } = await pollingHome(type);
      const stranger = { author_association: "CONTRIBUTOR", user: { login: "ann" }, ...times() };
      const [owners, strangers] = [issue(1, times(600)), issue(2, stranger)];
      data.issues.push(owners, strangers);
      data.events.push({ id: 1, event: "labeled", issue: strangers, actor: owners.user, ...times() });
      data.pulls.push({ ...example("pull_request", "opened").pull_request, number: 3, ...stranger });
      data.comments.push({ ...example("issue_comment", "created").comment, ...stranger });
      assert.deepEqual(await poll(), []);
      const { ignored, problems } = await own.call("routines.show", { id: "job" });
      assert.match(ignored.join(), /^github\.\w+: ann wrote (#2|#3|a comment on #1), .* as CONTRIBUTOR/);
      assert.deepEqual(problems, []);
    });
  }

  it("finds a workflow run when it ends, and again when it is run again", async () => {
    const { data, at, times, poll } = await pollingHome("github.workflow_run");
    const done = { ...examplesOf("workflow_run")[1].workflow_run, name: "CI", run_attempt: 1 };
    const slow = { ...done, id: 2, status: "in_progress", conclusion: null, ...times(120) };
    data.runs.push({ ...done, id: 1, ...times(1) }, slow);
    assert.deepEqual(await poll(), []);
    Object.assign(slow, { status: "completed", conclusion: "failure", updated_at: at() });
    assert.deepEqual(await poll(), ["The workflow CI on master: failure"]);
    assert.deepEqual(await poll(), []);
    Object.assign(slow, { run_attempt: 2, conclusion: "success", updated_at: at() });
    assert.deepEqual(await poll(), ["The workflow CI on master: success"]);
  });

  it("finds each new status of a deployment", async () => {
    const { data, at, times, poll } = await pollingHome("github.deployment");
    const { deployment, deployment_status } = example("deployment_status", "created");
    const report = (id, state, ago) => {
      data.statuses.push({ ...deployment_status, id, state, deployment_id: deployment.id, ...times(ago) });
      deployment.updated_at = at(ago);
    };
    data.deployments.push(Object.assign(deployment, times(30)));
    report(1, "queued", 30);
    assert.deepEqual(await poll(), []);
    report(2, "in_progress");
    report(3, "failure");
    assert.deepEqual(await poll(), ["Deployment to production: in_progress", "Deployment to production: failure"]);
    assert.deepEqual(await poll(), []);
  });

  it("shows why a poll failed, and then catches up over more than a page", async () => {
    const { data, github, times, poll, problems } = await pollingHome("github.issue");
    await poll();
    for (let number = 1; number <= 120; number++) data.issues.push(issue(number, times()));
    github.intercept(/events/, () => 403);
    assert.deepEqual(await poll(60), []);
    assert.deepEqual(await problems(), [
      "github.issue: GitHub, on GET /repos/Codertocat/Hello-World/issues/events: Scripted failure.",
    ]);
    const found = await poll(60);
    assert.deepEqual([found.length, found[0], found.at(-1)], [120, "Issue #1 opened: Bug", "Issue #120 opened: Bug"]);
    assert.deepEqual(await problems(), []);
  });

  it("catches up on more than a page of pushes", async () => {
    const { data, at, poll, pushBranch } = await pollingHome("github.push");
    const push = { timestamp: at(), actor: null };
    data.activity.push({ ...push, id: 0, ref: "refs/heads/main", after: pushBranch("main", { b: "1" }) });
    for (let id = 1; id <= 200; id++) data.activity.push({ ...push, id, ref: "refs/heads/old", after: "0".repeat(40) });
    assert.deepEqual(await poll(), ["A push to main"]);
  });

  it("catches up on more than a thousand changes", async () => {
    const { data, times, poll } = await pollingHome("github.issue");
    const change = { issue: issue(1), ...times() };
    for (let id = 0; id <= 1000; id++) data.events.push({ ...change, id, event: id === 0 ? "closed" : "subscribed" });
    assert.deepEqual(await poll(), ["Issue #1 closed: Bug"]);
  });

  it("goes on while the routine is paused, and past the limit of its queue", async () => {
    const user = await pollingHome("github.issue", { setup: "exit 1" }, { config: "routines.max_waiting = 1" });
    for (let failures = 0; failures < 3; failures++) await user.runNow();
    await user.poll();
    user.data.issues.push(issue(1, user.times()), issue(2, user.times()));
    assert.deepEqual(await user.poll(), ["Issue #1 opened: Bug", "Issue #2 opened: Bug"]);
    assert.equal((await user.executions({ status: "pending" })).filter(({ held }) => held).length, 2);
  });

  it("finds what a list shows late, and nothing from while the routine was disabled", async () => {
    const { data, own, times, poll } = await pollingHome("github.issue");
    await poll(30);
    data.issues.push(issue(1, times(5)));
    assert.deepEqual(await poll(), ["Issue #1 opened: Bug"]);
    await own.call("routines.set_enabled", { id: "job", enabled: false });
    data.issues.push(issue(2, times()));
    await poll();
    await own.call("routines.set_enabled", { id: "job", enabled: true });
    assert.deepEqual(await poll(), []);
  });
});
