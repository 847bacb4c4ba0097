import assert from "node:assert/strict";
import { until } from "../../support/until.ts";
import { example, githubHome, openPull } from "./github-home.ts";
import { TOKEN } from "./github-server.ts";
import { call, clockAt, edit, git, write } from "./home.ts";
import { kill } from "./sender.ts";

const outcomeOf = ({ status, actions }) => [status, ...actions.map((action) => action.status)].join(" ");
const asked = ({ own }) => until(async () => (await own.call("approvals.list", { pending: true })).items[0]);

function runWith(user, ...replies) {
  user.server.script(...replies);
  return user.runNow();
}

describe("openIssue", () => {
  it("opens one for a noteworthy result, up to its limit in any 24 hours", async () => {
    const clock = clockAt();
    const user = await githubHome({ clock });
    await user.create({ actions: [{ type: "openIssue", labels: "bot", daily_limit: 1 }] });
    const quiet = await runWith(user, call("verdict", { noteworthy: false }), { text: "Fine." });
    assert.equal(outcomeOf(quiet), "completed skipped");
    const { id, actions } = await runWith(user, { text: "# It leaks\n\nIn a.txt." });
    assert.equal(actions[0].url, "https://github.example/issues/100");
    const body = `# It leaks\n\nIn a.txt.\n\n<!-- palyra:${id} -->`;
    assert.deepEqual(user.github.writes, [{ line: "POST /issues", title: "It leaks", body, labels: ["bot"] }]);

    clock.advance(23 * 3_600_000);
    const { detail } = (await runWith(user, { text: "Again." })).actions[0];
    assert.equal(detail, "The routine has reached its limit of 1 in a day.");
    clock.advance(3_600_000);
    assert.equal(outcomeOf(await runWith(user, { text: "Again." })), "completed done");
  });

  it("posts no key, mention or image, and no more than GitHub takes", async () => {
    const user = await githubHome();
    await user.create({ actions: ["openIssue"] });
    const summary = `@all saw ${TOKEN}\n\`x\`@team _@team_ me@example.com \\![a](b) <IMG src=c>\n${"@a ".repeat(30_000)}`;
    assert.equal(outcomeOf(await runWith(user, { text: summary })), "completed done");
    const [{ title, body }] = user.github.writes;
    const shown = (text) => text.replaceAll("\u2060", "·");
    assert.equal(shown(title), "@·all saw [key]");
    assert.deepEqual(shown(body).split("\n", 2), [
      "@·all saw [key]",
      "`x`@·team _@·team_ me@example.com \\!·[a](b) <·IMG src=c>",
    ]);
  });

  it("takes the repository from an origin on the API's host, and from no other", async () => {
    const user = await githubHome();
    const runFrom = (origin) => {
      git(user.project.root, "remote", "set-url", "origin", origin);
      return runWith(user, { text: "Found." });
    };
    await user.create({ actions: [{ type: "openIssue", daily_limit: 9 }] });
    for (const origin of ["git@127.0.0.1:Codertocat/Hello-World.git", "ssh://git@127.0.0.1:22/Codertocat/Hello-World/"])
      assert.equal(outcomeOf(await runFrom(origin)), "completed done");
    const elsewhere = "https://elsewhere.invalid/Codertocat/Hello-World.git";
    assert.match((await runFrom(elsewhere)).reason, /no repository on 127.0.0.1. Give the routine --repository/);
    await user.create({ repository: "Codertocat/Hello-World" });
    assert.equal(outcomeOf(await runFrom(elsewhere)), "completed done");
  });
});

describe("commentOnPr", () => {
  it("comments on the event's pull request, and not on another repository's number", async () => {
    const user = await githubHome();
    const event = openPull(user);
    const { run } = await user.listen({ triggers: ["github.pull_request"], actions: ["commentOnPr"] });
    user.server.script({ text: "Looks right." }, { text: "Elsewhere." });
    const { id } = await run("pull_request", event);
    event.repository.full_name = "Codertocat/Other";
    assert.equal(outcomeOf(await run("pull_request", event)), "completed skipped");
    const body = `Looks right.\n\n<!-- palyra:${id} -->`;
    assert.deepEqual(user.github.writes, [{ line: "POST /issues/2/comments", body }]);
  });
});

describe("submitPr", () => {
  const filesOf = ({ origin }, { id }) => git(origin, "diff", "--name-status", "main", `palyra/${id}`);

  it("pushes the patch alone, on top of the remote's branch", async () => {
    const user = await githubHome();
    const { project, origin, github } = user;
    project.write("private.txt", "Not yet.\n");
    git(project.root, "add", ".");
    git(project.root, "commit", "--quiet", "-m", "Unpushed");
    const tip = user.pushBranch("main", { "theirs.txt": "new\n" });
    await user.create({ actions: [{ type: "submitPr", draft: true }], setup: "echo built > built.txt" });
    const execution = await runWith(user, edit("a.txt", "one", "two"), write("new/b.txt", "b\n"), { text: "Fix a" });

    assert.equal(outcomeOf(execution), "completed done");
    const head = `palyra/${execution.id}`;
    assert.equal(filesOf(user, execution), "M\ta.txt\nA\tnew/b.txt");
    assert.equal(git(origin, "log", "-1", "--format=%P %s", head), `${tip} Fix a`);
    assert.doesNotMatch(git(origin, "log", "--all", "--format=%s"), /Unpushed/);
    const body = `Fix a\n\n<!-- palyra:${execution.id} -->`;
    assert.deepEqual(github.writes, [{ line: "POST /pulls", title: "Fix a", body, head, base: "main", draft: true }]);
    assert.equal(git(project.root, "status", "--short", "--branch"), "## main");
  });

  it("carries the whole patch of a run that commits part of it", async () => {
    const user = await githubHome();
    await user.create({ actions: ["submitPr"], allow: ["unsandboxed:git *"] });
    const commit = "git checkout -b fix && git add -A && git -c user.name=t -c user.email=t@example.com commit -m Part";
    const execution = await runWith(
      user,
      edit("a.txt", "one", "two"),
      write("committed.txt", "c\n"),
      call("shell", { command: commit }),
      write("later.txt", "l\n"),
      { text: "Fix a" },
    );
    assert.match(JSON.stringify(user.server.requests.at(-1)), /\[fix \w+\] Part/);
    assert.equal(outcomeOf(execution), "completed done");
    assert.equal(filesOf(user, execution), "M\ta.txt\nA\tcommitted.txt\nA\tlater.txt");
  });

  it("keeps the paths of a workspace that is a subfolder", async () => {
    const user = await githubHome({ files: { "a.txt": "top\n", "app/a.txt": "one\n" } });
    await user.create({ actions: ["submitPr"], workspace: user.project.path("app") });
    assert.equal(filesOf(user, await runWith(user, edit("a.txt", "one", "two"), { text: "Fix" })), "M\tapp/a.txt");
  });

  it("submits into the branch of the event's pull request", async () => {
    const user = await githubHome();
    const event = openPull(user);
    const { run } = await user.listen({ triggers: ["github.pull_request"], base: "@event", actions: ["submitPr"] });
    user.server.script(call("read_file", { path: "b.txt" }), write("b.txt", "better\n"), { text: "Fix" });
    const { id } = await run("pull_request", event);
    assert.equal(user.github.writes[0].base, "changes");
    assert.equal(git(user.origin, "diff", "--name-status", "changes", `palyra/${id}`), "M\tb.txt");
  });

  it("pushes nothing for no change, one that the remote has, or one that conflicts with it", async () => {
    const user = await githubHome();
    user.pushBranch("main", { "a.txt": "two\n" });
    await user.create({ actions: ["submitPr", { type: "mergePr", require_approval: false }] });
    assert.equal(outcomeOf(await runWith(user, { text: "Nothing" })), "completed skipped skipped");
    const same = await runWith(user, edit("a.txt", "one", "two"), { text: "Same" });
    assert.equal(same.actions[0].detail, "main has these changes already.");
    const conflict = await runWith(user, edit("a.txt", "one", "three"), { text: "Other" });
    assert.deepEqual([outcomeOf(conflict), conflict.patch.status], ["failed failed", "waiting"]);
    assert.match(conflict.reason, /conflicts with main on the remote/);
    assert.equal(git(user.origin, "branch", "--format=%(refname:short)"), "main");
  });
});

describe("an action that needs an approval", () => {
  const kinds = {
    mergePr: {
      action: () => ({ type: "mergePr", method: "rebase" }),
      question: /^Merge Codertocat\/Hello-World#2: Update the README/,
      effects: ({ github }) => github.writes.map(({ line, merge_method }) => `${line} ${merge_method}`),
      done: "PUT /pulls/2/merge rebase",
    },
    "a rollback by workflow": {
      action: () => ({ type: "rollbackDeployment", workflow: "rollback.yml", inputs: { to: "v1" } }),
      question: /^Roll back with the workflow rollback.yml/,
      effects: ({ github }) => github.writes.map(({ line, ref, inputs }) => `${line} ${ref} ${inputs.to}`),
      done: "POST /actions/workflows/rollback.yml/dispatches main v1",
    },
    "a rollback by command": {
      action: ({ home }) => ({ type: "rollbackDeployment", command: `echo back >> ${home.path("log")}` }),
      question: /^Roll back with: echo back/,
      effects: ({ home }) => (home.has("log") ? home.read("log").trim().split("\n") : []),
      done: "back",
    },
  };

  for (const [name, { action, question, effects, done }] of Object.entries(kinds)) {
    it(`does ${name} when allowed or waived, and not when denied or expired, even in full access`, async () => {
      const user = await githubHome({ config: "approvals.enable_full_access = true" });
      const event = openPull(user);
      const fields = { triggers: ["github.pull_request"], actions: [action(user)], mode: "full-access" };
      const { run } = await user.listen(fields);
      let serial = 0;
      async function attempt(decision) {
        user.server.script({ text: "Go on." });
        const ending = run("pull_request", { ...event, serial: serial++ });
        if (decision) {
          const { id, summary } = await asked(user);
          assert.match(summary, question);
          assert.deepEqual(effects(user), []);
          await user.own.call("approvals.decide", { id, decision });
        }
        return ending;
      }
      assert.equal(outcomeOf(await attempt("deny")), "blocked denied");
      await user.create({ approval_wait_ms: 1 });
      assert.match((await attempt()).reason, /Nobody answered in time/);
      await user.create({ approval_wait_ms: 600_000 });
      assert.equal(outcomeOf(await attempt("allow")), "completed done");
      assert.deepEqual(effects(user), [done]);

      user.github.data.pulls[0].state = "open";
      await user.create({ actions: [{ ...action(user), require_approval: false }] });
      assert.equal(outcomeOf(await attempt()), "completed done");
      assert.deepEqual(effects(user), [done, done]);
    });
  }

  it("merges no commit that came after the event, or while it waited", async () => {
    const user = await githubHome();
    const event = openPull(user);
    const [pull] = user.github.data.pulls;
    const { run } = await user.listen({ triggers: ["github.pull_request"], actions: ["mergePr"] });
    user.server.script({ text: "Fine." }, { text: "Fine." });
    const ending = run("pull_request", event);
    const { id } = await asked(user);
    pull.head.sha = "a".repeat(40);
    await user.own.call("approvals.decide", { id, decision: "allow" });
    assert.match((await ending).reason, /new commits that the run did not see/);
    assert.match((await run("pull_request", { ...event, again: true })).reason, /new commits that the run did not see/);
    assert.equal(pull.state, "open");
  });

  it("rolls back with the script as it was committed, and gives it the event as a file", async () => {
    const user = await githubHome({
      files: { "back.sh": 'grep -o production "$PALYRA_EVENT_FILE" | head -1; exit $1' },
    });
    const rollback = (code) => ({ type: "rollbackDeployment", command: `sh back.sh ${code}`, require_approval: false });
    const { run } = await user.listen({ triggers: ["github.deployment"], actions: [0, 3, 0].map(rollback) });
    user.server.script(edit("back.sh", "grep", "echo edited; grep"), { text: "Broken." });
    const { actions } = await run("deployment_status", example("deployment_status", "created"));
    assert.deepEqual(
      actions.map(({ status, detail }) => `${status}: ${detail}`),
      ["done: production", "failed: The command ended with exit code 3: production"],
    );
  });
});

describe("an action that cannot reach GitHub before it acts", () => {
  it("waits, and is done once when that is back", async () => {
    const clock = clockAt();
    const user = await githubHome({ clock });
    await user.create({ actions: ["submitPr"], triggers: [{ type: "hook" }] });
    user.server.script(write("b.txt", "b\n"), { text: "Done." });
    await user.own.call("routines.emit", { name: "go", cwd: user.project.root });
    const waits = [];
    for (let probe = 0; probe < 2; probe++) {
      user.github.intercept(/GET/, () => 503);
      const [{ wait }] = await user.tick();
      waits.push([wait.kind, wait.since]);
      clock.set(wait.until);
    }
    assert.deepEqual(waits, Array(2).fill(["network", waits[0][1]]));
    assert.deepEqual((await user.tick()).map(outcomeOf), ["completed done"]);
    assert.equal(user.github.writes.length, 1);
  });
});

describe("an action that does not succeed, with retries on", () => {
  const fields = { actions: ["openIssue", "openIssue"], retry_max_attempts: 3, retry_backoff_ms: 0 };

  for (const [code, outcome] of [
    [502, "failed unknown"],
    [403, "failed failed"],
  ]) {
    it(`is not repeated after HTTP ${code}`, async () => {
      const user = await githubHome();
      await user.create(fields);
      user.github.intercept(/POST/, () => code);
      await runWith(user, { text: "Found." });
      await user.tick();
      assert.deepEqual((await user.executions()).map(outcomeOf), [outcome]);
      assert.equal(user.github.writes.length, 1);
    });
  }

  it("is not repeated after a kill in the middle of its request", async () => {
    const user = await githubHome();
    await user.create(fields);
    user.github.intercept(/POST/, () => new Promise(() => {}));
    user.server.script({ text: "Found." });
    const served = await user.serve();
    await user.own.call("routines.run_now", { id: "job" });
    await until(() => user.github.writes.length > 0);
    await kill(served);
    await user.tick();
    const executions = await user.executions();
    assert.deepEqual(executions.map(outcomeOf), ["interrupted unknown"]);
    assert.match(executions[0].actions[0].detail, /may or may not have taken effect/);
    assert.equal(user.github.writes.length, 1);
  });
});
