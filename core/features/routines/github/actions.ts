import { DAY_MS } from "../../../base/clock.ts";
import { PalyraError } from "../../../base/errors.ts";
import { excerpt, fenced } from "../../../base/text.ts";
import { redactor } from "../../../platform/secrets/redact.ts";
import { conclusionOf, describeCheckChanges, describeReceipt } from "../../../schema/verification-wording.ts";
import type { GithubSubject } from "../../../schema/trigger.ts";
import type { ActionOf, Preparation, Stage } from "../actions/action.ts";
import { countActions } from "../actions/log.ts";
import { verificationOf } from "../executions/records.ts";
import { getRow } from "../executions/rows.ts";
import { openRepository, type Repository } from "./api.ts";
import { commitPatch } from "./branch.ts";
import { bodyFor, branchOf, inert, trailerOf } from "./marks.ts";

interface Created {
  number: number;
  html_url: string;
}

export async function prepareOnGithub(
  stage: Stage,
  action: ActionOf<"openIssue" | "commentOnPr" | "submitPr" | "mergePr" | "rollbackDeployment">,
): Promise<Preparation> {
  const repository = await openRepository(stage);
  switch (action.type) {
    case "openIssue":
      return openIssue(stage, repository, action);
    case "commentOnPr":
      return comment(stage, repository);
    case "submitPr":
      return submit(stage, repository, action);
    case "mergePr":
      return merge(stage, repository, action);
    case "rollbackDeployment":
      return dispatchWorkflow(repository, action);
  }
}

function openIssue(
  stage: Stage,
  repository: Repository,
  { type, labels, daily_limit }: ActionOf<"openIssue">,
): Preparation {
  const { services, routine } = stage;
  const dayAgo = new Date(services.clock.now() - DAY_MS).toISOString();
  if (countActions(services.store, routine.id, type, dayAgo) >= daily_limit) {
    return { skip: `The routine has reached its limit of ${daily_limit} in a day.` };
  }
  return {
    summary: `Open an issue in ${repository.name}`,
    async perform() {
      const issue = await repository.call<Created>("POST", "/issues", {
        title: titleOf(stage),
        body: bodyOf(stage),
        labels,
      });
      return { detail: `Opened #${issue.number}.`, url: issue.html_url };
    },
  };
}

function comment(stage: Stage, repository: Repository): Preparation {
  const number = subjectIn(stage, repository)?.number ?? stage.submitted?.number;
  if (number === undefined) return { skip: `The event is about no pull request or issue of ${repository.name}.` };
  return {
    summary: `Comment on ${repository.name}#${number}`,
    async perform() {
      const posted = await repository.call<Created>("POST", `/issues/${number}/comments`, {
        body: bodyOf(stage),
      });
      return { detail: `Commented on #${number}.`, url: posted.html_url };
    },
  };
}

async function submit(
  stage: Stage,
  repository: Repository,
  { into, draft }: ActionOf<"submitPr">,
): Promise<Preparation> {
  const { id, services } = stage;
  if (!getRow(services.store, id).patch_status) return { skip: "The run changed no file." };
  const base = into ?? subjectIn(stage, repository)?.branch ?? (await defaultBranch(repository));
  const title = titleOf(stage);
  const commit = await commitPatch(stage, repository, base, title);
  if (!commit) return { skip: `${base} has these changes already.` };
  return {
    summary: `Submit a pull request to ${base} of ${repository.name}`,
    async perform() {
      await commit.push();
      const fields = { title, body: bodyOf(stage, receiptOf(stage)), head: branchOf(id), base, draft };
      const pull = await repository.call<Created>("POST", "/pulls", fields);
      stage.submitted = {
        number: pull.number,
        head: commit.sha,
        receipt: verificationOf(getRow(services.store, id)).receipt,
      };
      return { detail: `Submitted #${pull.number}.`, url: pull.html_url };
    },
  };
}

async function merge(stage: Stage, repository: Repository, { method }: ActionOf<"mergePr">): Promise<Preparation> {
  const subject = subjectIn(stage, repository);
  // A routine that was to submit its own must not fall back on merging another.
  const isOwn = stage.routine.actions.some(({ type }) => type === "submitPr");
  const target = isOwn ? stage.submitted : subject?.is_pull_request ? subject : undefined;
  if (!target) return { skip: "There is no pull request to merge." };
  const path = `/pulls/${target.number}`;
  const pull = await repository.call<Created & { title: string; state: string; head: { sha: string } }>("GET", path);
  if (pull.state !== "open") return { skip: `#${pull.number} is ${pull.state}.` };
  const sha = target.head ?? pull.head.sha;
  if (sha !== pull.head.sha)
    throw new PalyraError("precondition", `#${pull.number} has new commits that the run did not see.`);
  const objection = objectionToMerge(stage, sha);
  if (objection) return { skip: `#${pull.number} stays open. ${objection}` };
  return {
    summary: `Merge ${repository.name}#${pull.number}: ${pull.title}`,
    detail: `It is merged by ${method}, and only if its head is still ${sha.slice(0, 8)}. ${pull.html_url}`,
    async perform() {
      // GitHub's own message may lack the mark, and then the push that follows would start the routine again.
      const commit_message = isOwn ? trailerOf(stage.id) : undefined;
      await repository.call("PUT", `${path}/merge`, { sha, merge_method: method, commit_message });
      return { detail: `Merged #${pull.number}.`, url: pull.html_url };
    },
  };
}

async function dispatchWorkflow(repository: Repository, action: ActionOf<"rollbackDeployment">): Promise<Preparation> {
  const { workflow = "", inputs } = action;
  const ref = action.ref ?? (await defaultBranch(repository));
  return {
    summary: `Roll back with the workflow ${workflow} of ${repository.name}`,
    detail: `It runs on ${ref}, with the inputs ${JSON.stringify(inputs ?? {})}.`,
    async perform() {
      await repository.call("POST", `/actions/workflows/${encodeURIComponent(workflow)}/dispatches`, { ref, inputs });
      return { detail: `Started ${workflow} on ${ref}.` };
    },
  };
}

/** An organisation's webhook also brings the events of other repositories, whose numbers mean nothing here. */
function subjectIn({ event: { github } }: Stage, { name }: Repository): GithubSubject | undefined {
  return github?.repository.toLowerCase() === name.toLowerCase() ? github : undefined;
}

async function defaultBranch(repository: Repository): Promise<string> {
  return (await repository.call<{ default_branch: string }>("GET", "")).default_branch;
}

function titleOf({ services, routine, summary }: Stage): string {
  const [firstLine = ""] = redactor(services)(summary).split("\n", 1);
  return inert(excerpt(firstLine.replace(/^#+ /, ""), 120)) || routine.name;
}

/** Palyra's own words come first, where nothing in the model's can hide them or pass for them. */
function bodyOf({ id, services, summary }: Stage, receipt = ""): string {
  return bodyFor(id, redactor(services)(receipt + summary));
}

function receiptOf({ id, services }: Stage): string {
  const verification = verificationOf(getRow(services.store, id));
  const checked =
    verification.runs.length > 0 ? [conclusionOf(verification), "", ...describeReceipt(verification)] : [];
  const lines = [...describeCheckChanges(verification), ...checked];
  return lines.length > 0 ? `**Checks, as Palyra saw them**\n\n${fenced(lines.join("\n"), "text")}\n\n` : "";
}

/** Why the checks do not vouch for merging `sha`, if there are checks and they do not. */
function objectionToMerge({ id, services, routine, submitted }: Stage, sha: string): string | undefined {
  if (routine.verify.length === 0) return undefined;
  const row = getRow(services.store, id);
  const verification = verificationOf(row);
  if (verification.status !== "verified") return `Only what is verified is merged. ${conclusionOf(verification)}`;
  if (submitted)
    return submitted.receipt === verification.receipt ? undefined : "The patch has changed since it was submitted.";
  // Somebody else's pull request is the base, and does not hold the patch.
  const passesAlone = row.base_commit === sha && verification.runs.some(({ on, passed }) => on === "base" && passed);
  return passesAlone ? undefined : "The checks have not passed on its head, without the patch.";
}
