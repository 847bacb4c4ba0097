import * as z from "zod";
import { Portable } from "./transfer.ts";

export const Template = z.object({ id: z.string(), description: z.string(), routine: Portable });
export type Template = z.infer<typeof Template>;

const READING = ["read_file", "list_files", "search", "shell"];
const INSTALL = "Install the dependencies if they are missing, and leave the lock file as it is.";

export const TEMPLATES: Template[] = [
  {
    id: "fix-red",
    description: "Each weekday morning, run the checks and fix what fails.",
    routine: {
      name: "Fix what is red",
      triggers: [{ type: "cron", expression: "every weekday at 9" }],
      instructions: `${INSTALL} Run this project's tests, type checker and linter. If all pass, that is not noteworthy. \
Otherwise find the cause of each failure and fix it with the smallest change. Never weaken, skip or delete a test. \
Run everything again, and say what still fails.`,
    },
  },
  {
    id: "fix-ci",
    description: "When a GitHub workflow fails on main, fix it and open a pull request.",
    routine: {
      name: "Fix failed workflows",
      triggers: [
        { type: "github.workflow_run", poll: true, filters: { conclusions: ["failure"], branches: ["main"] } },
      ],
      base: "@event",
      instructions: `A workflow failed on this commit. Read its file under .github/workflows, and run the same steps here. \
Fix the cause, and run them again. If you cannot make it fail, change nothing and say what you tried.`,
      actions: [{ type: "submitPr", mode: "smart" }],
    },
  },
  {
    id: "review-prs",
    description: "Review each pull request from a branch of the repository, and comment on it.",
    routine: {
      name: "Review pull requests",
      triggers: [
        {
          type: "github.pull_request",
          poll: true,
          filters: { actions: ["opened", "synchronize"] },
        },
      ],
      base: "@event",
      tools: READING,
      instructions: `The workspace is at the head of a pull request. Read its commits with git, and the code around them. \
Report only what would break, lose data or mislead, each with its path:line and an input that shows it. \
If you find nothing of that kind, that is not noteworthy.`,
      actions: [{ type: "commentOnPr", mode: "smart" }],
    },
  },
  {
    id: "triage-issues",
    description: "Look into each new GitHub issue, and comment with where its cause may be.",
    routine: {
      name: "Triage issues",
      triggers: [{ type: "github.issue", poll: true, filters: { actions: ["opened"] } }],
      tools: READING,
      instructions: `Find the code that the new issue is about. Say whether the code bears the report out, where its cause \
most likely is, and what is missing to reproduce it. Quote nothing that looks like a secret.`,
      actions: [{ type: "commentOnPr", mode: "smart" }],
    },
  },
  {
    id: "triage-alerts",
    description: "Look into each alert, and queue a fix for one that is real.",
    routine: {
      name: "Triage alerts",
      triggers: [{ type: "alert" }],
      tools: READING,
      instructions: `Find the code behind the alert, and the recent commits that touched it. Decide whether it is real. \
Give your evidence and the most likely cause. If no change to this code could fix it, withhold queueAutofix.`,
      actions: [{ type: "queueAutofix", mode: "smart" }],
    },
  },
  {
    id: "update-dependencies",
    description: "Each Monday, take the minor and patch updates of an npm project that keep its tests green.",
    routine: {
      name: "Update dependencies",
      triggers: [{ type: "cron", expression: "every monday at 7" }],
      allow: ["host:registry.npmjs.org"],
      instructions: `Run npm ci, and see what is behind with npm outdated. Update within the ranges in package.json, with \
npm update --ignore-scripts NAME, and run the tests. Take back any update that breaks them, and say why. \
List the major versions that wait. If nothing is behind, that is not noteworthy.`,
    },
  },
  {
    id: "flaky-tests",
    description: "Each Saturday night, run the tests several times and fix those that come and go.",
    routine: {
      name: "Find flaky tests",
      triggers: [{ type: "cron", expression: "every saturday at 2" }],
      instructions: `${INSTALL} Run the tests five times. For each that both passes and fails, find what it depends on \
by accident, such as order, time or a shared file, and remove that. Add no retry and no sleep. If all are steady, that is not noteworthy.`,
    },
  },
  {
    id: "docs-drift",
    description: "Each Friday, bring the docs in line with the week's commits.",
    routine: {
      name: "Keep the docs true",
      triggers: [{ type: "cron", expression: "every friday at 15" }],
      instructions: `Read the commits of the last seven days. Where one has made the README or the docs untrue, correct \
those words and no others. Try each command that you put in. If the docs are still true, that is not noteworthy.`,
    },
  },
  {
    id: "weekly-digest",
    description: "Each Friday, sum up what changed in the week.",
    routine: {
      name: "Weekly digest",
      triggers: [{ type: "cron", expression: "every friday at 16" }],
      tools: READING,
      instructions: `Sum up the commits of the last seven days for a colleague who was away: what users will notice, what \
other developers must now do differently, and what looks unfinished. A week with no commits is not noteworthy.`,
    },
  },
  {
    id: "review-commits",
    description: `Read each commit for mistakes. In .git/hooks/post-commit, put: \
git log -1 --format='"%H"' | palyra routines emit commit --payload -`,
    routine: {
      name: "Review my commits",
      triggers: [{ type: "hook", name: "commit" }],
      tools: READING,
      instructions: `Read the commit that the event names, or else the last one, and the code around it. Report bugs, \
secrets and leftovers from debugging, each with its path:line. A commit with none is not noteworthy.`,
    },
  },
];
