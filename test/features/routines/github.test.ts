import assert from "node:assert/strict";
import { example, examplesOf, githubHome, openPull } from "./github-home.ts";
import { call, edit } from "./home.ts";
import { addHook, HELD, hubSigned, post } from "./sender.ts";

const TYPES = ["push", "pull_request", "issue", "comment", "workflow_run", "deployment"].map((one) => `github.${one}`);
const changed = (payload, change) => (change(payload), payload);

describe("GitHub's webhooks", () => {
  it("reads every one of Octokit's examples", async () => {
    const user = await githubHome({ config: "routines.webhooks_per_minute = 1000" });
    const { deliver } = await user.listen({ ...HELD, triggers: TYPES });
    const names = "push pull_request issues issue_comment pull_request_review_comment workflow_run deployment_status";
    const taken = {};
    for (const name of [...names.split(" "), "ping", "star"]) {
      taken[name] = 0;
      for (const payload of examplesOf(name)) {
        const { code, status, message } = await deliver(name, payload);
        assert.ok(code < 300, message);
        if (status !== "ignored") taken[name]++;
      }
    }
    // Left out are deleted refs and comments, and workflow runs that have not ended.
    assert.deepEqual(taken, {
      push: 3,
      pull_request: 29,
      issues: 29,
      issue_comment: 7,
      pull_request_review_comment: 4,
      workflow_run: 3,
      deployment_status: 4,
      ping: 0,
      star: 0,
    });
    const executions = await user.executions();
    assert.deepEqual([...new Set(executions.map(({ trigger }) => trigger))], TYPES);
    assert.doesNotMatch(executions.map(({ trigger_reason }) => trigger_reason).join("\n"), /undefined/);
  });

  it("takes a form as well as JSON, and refuses a payload that is not of its event", async () => {
    const user = await githubHome();
    const { url, secret, deliver } = await user.listen({ ...HELD, triggers: ["github.issue"] });
    const form = new URLSearchParams({ payload: JSON.stringify(example("issues", "opened")) }).toString();
    assert.equal((await post(url, form, hubSigned(secret, form))).code, 400);
    const { execution_id: id } = await post(url, form, { ...hubSigned(secret, form), "x-github-event": "issues" });
    const { trigger_reason, payload } = await user.own.call("executions.review", { id });
    assert.equal(trigger_reason, "Issue #1 opened: Spelling error in the README file");
    assert.deepEqual(
      Object.keys(payload.issue).filter((key) => key.endsWith("url")),
      ["html_url"],
    );
    assert.equal((await deliver("issues", example("push"))).code, 400);
  });

  it("filters each type of event", async () => {
    const filters = [
      { branches: "master", authors: "!dependabot[bot]" },
      { actions: "merged", repositories: "codertocat/*" },
      { labels: "bug", associations: ["OWNER", "MEMBER"] },
      { bodies: "/fix*" },
      { workflows: "test.yml", branches: "master", conclusions: "success" },
      { environments: "production", statuses: "failure" },
    ];
    const triggers = TYPES.map((type, index) => ({ type, filters: filters[index] }));
    const { deliver } = await (await githubHome()).listen({ ...HELD, triggers });
    const push = () => ({ ...example("push"), ref: "refs/heads/master" });
    const run = () => structuredClone(examplesOf("workflow_run")[1]);
    // Each passes as it is given, and not after its change.
    const cases = [
      ["push", push(), (one) => (one.ref = "refs/tags/master")],
      ["push", { ...push(), forced: true }, (one) => (one.sender.login = "dependabot[bot]")],
      [
        "pull_request",
        changed(example("pull_request", "closed"), (one) => (one.pull_request.merged = true)),
        (one) => (one.pull_request.merged = false),
      ],
      ["issues", example("issues", "opened"), (one) => (one.issue.author_association = "NONE")],
      [
        "issue_comment",
        changed(example("issue_comment", "created"), (one) => (one.comment.body = "/fix it\nplease")),
        (one) => (one.comment.body = "Do not /fix it"),
      ],
      ["workflow_run", run(), (one) => (one.workflow_run.head_repository.full_name = "stranger/octo-repo")],
      [
        "deployment_status",
        changed(example("deployment_status", "created"), (one) => (one.deployment_status.state = "failure")),
        (one) => (one.deployment.environment = "staging"),
      ],
    ];
    for (const [name, payload, change] of cases) {
      assert.equal((await deliver(name, payload)).status, "accepted", name);
      assert.equal((await deliver(name, changed(payload, change))).status, "ignored", name);
    }
  });

  describe("from outside the repository", () => {
    const WRITTEN = ["github.pull_request", "github.issue", "github.comment"];

    /** The owner's example, with its `part` written by another user. Unless `sender` is given, that user acts too. */
    function writtenBy(login, association, [name, action, part], sender = login) {
      const payload = example(name, action);
      Object.assign(payload[part], { author_association: association, user: { login } });
      return [name, { ...payload, sender: { login: sender } }];
    }
    const OPENED = ["issues", "opened", "issue"];
    const LABELED = ["issues", "labeled", "issue"];

    it("takes what owners, members and collaborators wrote, and nobody else's text, whoever acts on it", async () => {
      const { deliver } = await (await githubHome()).listen({ ...HELD, triggers: WRITTEN });
      const insiders = ["OWNER", "MEMBER", "COLLABORATOR"];
      const others = ["CONTRIBUTOR", "FIRST_TIME_CONTRIBUTOR", "FIRST_TIMER", "MANNEQUIN", "NONE", undefined];
      for (const [event, sender] of [
        [OPENED],
        [LABELED, "Codertocat"],
        [["pull_request", "opened", "pull_request"]],
        [["pull_request", "labeled", "pull_request"], "Codertocat"],
        [["issue_comment", "created", "comment"]],
        [["pull_request_review_comment", "created", "comment"]],
      ]) {
        const taken = [];
        for (const association of [...insiders, ...others]) {
          const { status } = await deliver(...writtenBy("ann", association, event, sender));
          if (status !== "ignored") taken.push(association);
        }
        assert.deepEqual(taken, insiders, event.join());
      }
      const onStrangersIssue = writtenBy("ann", "NONE", ["issue_comment", "created", "issue"], "Codertocat");
      assert.equal((await deliver(...onStrangersIssue)).status, "accepted");
    });

    it("takes the associations that the routine names, and what the authors that it names wrote themselves", async () => {
      const user = await githubHome();
      await user.serve();
      const cases = [
        [{ associations: "*" }, writtenBy("ann", "NONE", OPENED), "accepted"],
        [{ associations: [] }, writtenBy("ann", "NONE", OPENED), "ignored"],
        [{ authors: "Renovate[bot]" }, writtenBy("renovate[bot]", "NONE", OPENED), "accepted"],
        [{ authors: "Codertocat" }, writtenBy("ann", "NONE", LABELED, "Codertocat"), "ignored"],
        [{ authors: ["a*", "!bob"] }, writtenBy("ann", "NONE", OPENED), "ignored"],
        [{ authors: "ann", associations: "MEMBER" }, writtenBy("ann", "NONE", OPENED), "ignored"],
      ];
      for (const [index, [filters, [name, payload], expected]] of cases.entries()) {
        const triggers = [{ type: "github.issue", filters }];
        const { url, secret } = await addHook(user, { ...HELD, name: `job-${index}`, triggers });
        const body = JSON.stringify(payload);
        const { status } = await post(url, body, { ...hubSigned(secret, body), "x-github-event": name });
        assert.equal(status, expected, JSON.stringify(filters));
      }
    });

    it("says why nothing ran, to GitHub and in routines show, if the writer was the only reason", async () => {
      const user = await githubHome();
      const { deliver } = await user.listen({ triggers: [{ type: "github.issue", filters: { actions: "opened" } }] });
      const reason =
        "ann wrote #1, and GitHub gives their association as NONE. The trigger takes OWNER, MEMBER, COLLABORATOR. " +
        'To take others, set its filter "associations", where "*" is anybody.';
      assert.equal((await deliver(...writtenBy("ann", "NONE", OPENED))).reason, reason);
      assert.equal((await deliver(...writtenBy("bob", "NONE", LABELED))).reason, undefined);
      assert.match((await user.cli(["routines", "show", "job"])).stdout, /Last ignored +github.issue: ann wrote #1/);
      assert.deepEqual(await user.executions(), []);
    });
  });

  it("runs on the pull request's own commit with the base @event, and never on a fork's", async () => {
    const user = await githubHome();
    const event = openPull(user, { "b.txt": "from the branch\n" });
    const { run } = await user.listen({ triggers: ["github.pull_request"], base: "@event" });
    user.server.script(call("read_file", { path: "b.txt" }), { text: "Read." });
    assert.equal((await run("pull_request", event)).base_commit, event.pull_request.head.sha);
    assert.match(JSON.stringify(user.server.requests[1].messages.at(-1)), /from the branch/);

    for (const repo of [{ full_name: "stranger/Hello-World" }, null]) {
      event.pull_request.head.repo = repo;
      const { status, reason } = await run("pull_request", event);
      assert.deepEqual([status, reason], ["skipped", "A fork's code is never run."]);
    }
    assert.equal(user.server.requests.length, 2);
  });

  it("does not take a fork's pull request from our branch for one of ours", async () => {
    const user = await githubHome();
    const { repository } = openPull(user);
    const { run } = await user.listen({ triggers: ["github.workflow_run"], actions: ["commentOnPr"] });
    const event = { ...structuredClone(examplesOf("workflow_run")[2]), repository };
    const [ours] = event.workflow_run.pull_requests;
    event.workflow_run.head_repository = repository;
    event.workflow_run.pull_requests.unshift({ ...ours, number: 7, base: { ...ours.base, repo: { id: 1 } } });
    user.server.script({ text: "Green." });
    assert.equal((await run("workflow_run", event)).actions[0].detail, "Commented on #2.");
  });

  it("skips every event that the routine's own issue, comment and pull request bring about", async () => {
    const user = await githubHome();
    const actions = ["openIssue", "submitPr", "commentOnPr", { type: "mergePr", require_approval: false }];
    const { run } = await user.listen({ triggers: TYPES, actions });
    user.server.script(edit("a.txt", "one", "two"), {
      text: "As in palyra:palyra:00000000-0000-0000-0000-000000000000",
    });
    assert.equal((await user.runNow()).status, "completed");
    const [issue, pull, comment, merge] = user.github.writes;
    const squashed = { message: `${pull.title}\n\n${merge.commit_message}` };
    const echoes = [
      ["issues", changed(example("issues", "opened"), (one) => (one.issue.body = issue.body))],
      ["issue_comment", changed(example("issue_comment", "created"), (one) => (one.comment.body = comment.body))],
      ...["opened", "review_requested", "closed"].map((action) => [
        "pull_request",
        changed(example("pull_request", action), (one) => (one.pull_request.head.ref = pull.head)),
      ]),
      ["push", { ...example("push"), ref: `refs/heads/${pull.head}` }],
      ["push", { ...example("push"), ref: "refs/heads/main", head_commit: squashed }],
      [
        "workflow_run",
        changed(example("workflow_run", "completed"), (one) => (one.workflow_run.head_commit = squashed)),
      ],
    ];
    for (const echo of echoes)
      assert.equal((await run(...echo)).reason, "This routine brought the event about, so running would be a loop.");
  });
});
