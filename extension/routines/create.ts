import {
  commands,
  type InputBoxOptions,
  type InputBoxValidationMessage,
  InputBoxValidationSeverity,
  window,
} from "vscode";
import type { InputOf, OutputOf } from "../../core/app/operations.ts";
import type { Caller } from "../agent/connection.ts";
import { failureOf } from "../agent/failure.ts";
import { withoutIcons, withoutLinks } from "../editor/messages.ts";
import { roots } from "../editor/roots.ts";
import { commandIn, COPY_COMMAND, copyCommand, type Host, pickHosts } from "../sandbox.ts";
import { moment } from "./wording.ts";

type Portable = OutputOf<"automations.templates">["items"][number]["routine"];

const TITLE = "New Routine";
const BLANK: Portable = { name: "", instructions: "" };
const HOST = "host:";

type Fields = InputOf<"routines.upsert">;

interface Project {
  /** Those of its routines. */
  names: string[];
  registries: Host[];
  sandboxProblem: string | null;
}

export async function createRoutine(connection: Caller): Promise<void> {
  const cwd = await pickRoot();
  if (!cwd) return;
  const project = await readProject(connection, cwd);
  let draft = await pickTemplate(connection);
  // A template that only reads has nothing to install.
  if (draft && !draft.tools?.length) {
    draft = { ...draft, allow: [...project.registries.map(({ host }) => HOST + host), ...(draft.allow ?? [])] };
  }
  while (draft) {
    draft = await askForFields(connection, project, draft);
    if (!draft) return;
    const fields: Fields = { ...draft, cwd, only: "create" };
    const saved = await connection.call("routines.upsert", fields).catch(failureOf);
    if ("id" in saved) return announce(connection, saved);
    // What was typed is kept for another go.
    const detail = withoutLinks(saved.message);
    if (!(await window.showErrorMessage("The routine was not created.", { modal: true, detail }, "Go Back"))) return;
  }
}

async function pickRoot(): Promise<string | undefined> {
  const all = roots();
  return all.length > 1 ? window.showQuickPick(all, { title: TITLE, placeHolder: "In which folder?" }) : all[0];
}

/** Read before the first question, so that a failure loses nothing that the user has typed. */
async function readProject(connection: Caller, cwd: string): Promise<Project> {
  const [routines, registries, { problem }] = await Promise.all([
    connection.call("routines.list", { workspace: cwd, limit: 1000 }),
    connection.call("config.registries", { cwd }),
    connection.call("doctor.sandbox", { cwd }),
  ]);
  return { names: routines.items.map(({ name }) => name), registries: registries.items, sandboxProblem: problem };
}

async function pickTemplate(connection: Caller): Promise<Portable | undefined> {
  const { items } = await connection.call("automations.templates", {});
  const choices = [
    { label: "From scratch", detail: "Your own instructions, on your own schedule.", routine: BLANK },
    ...items.map(({ description, routine }) => ({ label: routine.name, detail: description, routine })),
  ];
  const options = { title: TITLE, placeHolder: "Start from", matchOnDetail: true, ignoreFocusOut: true };
  return (await window.showQuickPick(choices, options))?.routine;
}

/** Undefined if the user leaves a box with Escape. */
async function askForFields(connection: Caller, project: Project, draft: Portable): Promise<Portable | undefined> {
  const name = await ask("Name", {
    prompt: "What the routine is called.",
    value: draft.name,
    validateInput: (text) =>
      project.names.includes(text.trim()) ? "This folder has a routine of that name." : required(text),
  });
  if (name === undefined) return undefined;
  const triggers = await askForTriggers(connection, draft.triggers ?? []);
  if (!triggers) return undefined;
  const instructions = await ask("Instructions", {
    prompt: "What it is to do each time. It works in a clone, and its changes wait for your review.",
    value: draft.instructions,
    valueSelection: [0, 0],
    validateInput: required,
  });
  if (instructions === undefined) return undefined;
  const hosts = await askForHosts(project.registries, draft.allow ?? []);
  if (!hosts) return undefined;
  const setup = await ask("Setup", {
    prompt: "Optional: a command that runs first, outside the sandbox, such as an install that needs your credentials.",
    value: draft.setup ?? "",
  });
  if (setup === undefined) return undefined;
  const rules = await askForRules(project.sandboxProblem, draft.allow?.filter((rule) => !rule.startsWith(HOST)) ?? []);
  if (!rules) return undefined;
  const allow = [...hosts.map((host) => HOST + host), ...rules];
  return { ...draft, name, triggers, instructions, setup: setup || null, allow };
}

/** The project's registries, and any other host that the draft allows. */
async function askForHosts(registries: Host[], allow: string[]): Promise<string[] | undefined> {
  const allowed = allow.flatMap((rule) => (rule.startsWith(HOST) ? rule.slice(HOST.length) : []));
  const others = allowed.filter((host) => !registries.some((registry) => registry.host === host));
  const hosts = [...registries, ...others.map((host) => ({ host, reason: "named in the routine" }))];
  return hosts.length > 0 ? pickHosts(`${TITLE}: Package Registries`, hosts, (host) => allowed.includes(host)) : [];
}

/** Without a sandbox, a routine that is allowed no command would block. */
async function askForRules(problem: string | null, before: string[]): Promise<string[] | undefined> {
  const typed = await ask("Allowed Commands", {
    prompt: problem
      ? withoutLinks(`No sandbox is available, so list the commands that it may run, with commas between. ${problem}`)
      : "Optional: commands in the sandbox need no rule. List any that must leave it as unsandboxed:COMMAND, with commas between.",
    placeHolder: problem ? "npm ci, npm test" : "unsandboxed:docker build *",
    value: before.join(", "),
  });
  const rules = typed?.split(",").flatMap((rule) => rule.trim() || []);
  if (!problem || !rules || rules.length > 0) return rules;

  const chosen = await window.showWarningMessage(
    "This routine will block at any command that does more than read.",
    { modal: true, detail: withoutLinks(`No sandbox is available, so commands wait for your approval. ${problem}`) },
    "Go Back",
    ...(commandIn(problem) ? [COPY_COMMAND] : []),
    "Create Anyway",
  );
  if (chosen === "Create Anyway") return rules;
  if (chosen === COPY_COMMAND) await copyCommand(problem);
  return chosen ? askForRules(problem, rules) : undefined;
}

/** A template that events set off has no schedule to ask for. */
async function askForTriggers(
  connection: Caller,
  triggers: NonNullable<Portable["triggers"]>,
): Promise<Portable["triggers"]> {
  const [first] = triggers;
  if (first && first.type !== "cron") return triggers;
  const timezone = new Intl.DateTimeFormat().resolvedOptions().timeZone;
  const expression = await ask("Schedule", {
    prompt: "When it runs, in English or as a cron expression. Leave it empty to run it only by hand.",
    placeHolder: "every weekday at 9",
    value: first?.expression,
    validateInput: (text) => (text.trim() ? readingOf(connection, text, timezone) : undefined),
  });
  if (expression === undefined) return undefined;
  return expression ? [{ type: "cron", expression, timezone }] : [];
}

async function readingOf(connection: Caller, phrase: string, timezone: string): Promise<InputBoxValidationMessage> {
  try {
    const { description, next_runs } = await connection.call("routines.schedule_preview", {
      phrase,
      timezone,
      count: 3,
    });
    const message = `${description}. Next: ${next_runs.map(moment).join(", ")}.`;
    return { message, severity: InputBoxValidationSeverity.Info };
  } catch (error) {
    return {
      message: withoutLinks(withoutIcons(failureOf(error).message)),
      severity: InputBoxValidationSeverity.Error,
    };
  }
}

async function announce(connection: Caller, saved: OutputOf<"routines.upsert">): Promise<void> {
  const { id, name, description, next_runs, urls, warnings } = saved;
  const next = next_runs.length > 0 ? ` Next: ${next_runs.map(moment).join(", ")}.` : "";
  const where = urls.length > 0 ? ` Send its events to ${urls.join(" or ")}` : "";
  void window
    .showInformationMessage(withoutLinks(`Created “${name}”. ${description}.${next}${where}`), "Run Now")
    .then((chosen) => chosen && commands.executeCommand("palyra.routines.runNow", { subject: id }));
  await commands.executeCommand("palyra.routines.focus");
  await warnOf(connection, warnings);
}

/** What saving or enabling a routine has to say. */
export async function warnOf(connection: Caller, warnings: string[]): Promise<void> {
  if (warnings.length === 0) return;
  const { scheduler_running } = await connection.call("routines.status", {});
  // The button stands for the commands that the agent names.
  const text = warnings.map((warning) => warning.replace(/ Run palyra gateway install.*/, "")).join(" ");
  void window
    .showWarningMessage(withoutLinks(text), ...(scheduler_running ? [] : ["Install the Scheduler"]))
    .then((chosen) => chosen && commands.executeCommand("palyra.routines.installScheduler"));
}

async function ask(step: string, options: InputBoxOptions): Promise<string | undefined> {
  return (await window.showInputBox({ title: `${TITLE}: ${step}`, ignoreFocusOut: true, ...options }))?.trim();
}

function required(text: string): string | undefined {
  return text.trim() ? undefined : "This cannot be empty.";
}
