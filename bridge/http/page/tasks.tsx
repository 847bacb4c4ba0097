import type { JSX } from "preact";
import type { Page } from "../../../core/base/page.ts";
import { isFailure, isOver } from "../../../core/schema/execution-status.ts";
import type { FilePreview } from "../../../core/schema/file-preview.ts";
import type { CommandRecord } from "../../../core/schema/records/execution.ts";
import type { Attempt, Task } from "../../../core/schema/records/task.ts";
import { stateOf } from "../../../core/schema/records/task-wording.ts";
import { conclusionOf } from "../../../core/schema/verification-wording.ts";
import { useCall } from "./api.ts";
import { Section, VerificationSection, Work } from "./execution-page.tsx";
import { cost, folderOf, moment } from "./format.ts";
import { Pages } from "./pages.tsx";
import { WaitNote } from "./wait.tsx";

const PAGE_SIZE = 100;
const REFRESH_MS = 2000;

/** The classes that colour a state, where it is not the name of one. */
const STATE_CLASSES: Record<string, string> = {
  verified: "completed",
  landed: "completed",
  "checks failed": "failed",
  "checks changed": "waiting",
  "not verified": "waiting",
  "needs approval": "waiting",
  held: "waiting",
};

type Review = Task & { commands: CommandRecord[]; diff: FilePreview[] };

export function TaskList({ place }: { place: URLSearchParams }): JSX.Element {
  const input = { after: place.get("after") ?? undefined, limit: PAGE_SIZE };
  const { value: page, problem } = useCall<Page<Task>>("tasks.list", input, REFRESH_MS);
  return (
    <>
      {problem && <p role="alert">{problem}</p>}
      {page && (page.items.length > 0 ? <TaskTable items={page.items} /> : <p class="quiet">No tasks.</p>)}
      <Pages place={place} next={page?.next} />
    </>
  );
}

function TaskTable({ items }: { items: Task[] }): JSX.Element {
  return (
    <table>
      <thead>
        <tr>
          <th>State</th>
          <th>Task</th>
          <th class="number">Files</th>
          <th>Folder</th>
          <th>Started</th>
        </tr>
      </thead>
      <tbody>
        {items.map((task) => (
          <tr key={task.id}>
            <td>
              <State of={task} />
            </td>
            <td class="wide">
              <a href={`#task=${task.id}`}>{task.title}</a>{" "}
              <span class="quiet">{task.wait ? `since ${moment(task.wait.since)}` : task.activity}</span>
            </td>
            <td class="number">{task.patch?.files}</td>
            <td title={task.workspace}>{folderOf(task.workspace)}</td>
            <td>{moment(task.due_at)}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

export function TaskPage({ id }: { id: string }): JSX.Element {
  const { value: task, problem } = useCall<Review>("tasks.review", { id }, REFRESH_MS);
  const alert = problem && <p role="alert">{problem}</p>;
  if (!task) return <>{alert}</>;
  const { title, prompt, reason, held_reason, verification, usage, attempts } = task;
  const isWaiting = isOver(task) && task.patch?.status === "waiting";
  return (
    <>
      <h1>{title}</h1>
      <p class="facts">
        <State of={task} />
        {task.activity && <span>{task.activity}</span>}
        <span>{moment(task.due_at)}</span>
        {usage && <span>cost {cost(usage.cost_usd)}</span>}
        <span>{task.workspace}</span>
        {task.run_id && <a href={`#run=${task.run_id}`}>Its run</a>}
      </p>
      {alert}
      <WaitNote wait={task.wait} />
      <VerificationSection verification={verification} />
      {isWaiting && held_reason && <p class="text warning">Held: {held_reason}</p>}
      {!task.wait && reason && reason !== conclusionOf(verification) && (
        <p class={isFailure(task) ? "text failed" : "text"}>{reason}</p>
      )}
      <Section title="Prompt" parts={prompt === title ? [] : [<p class="text">{prompt}</p>]} />
      <Work review={task} seeAlso="tasks review" />
      {isWaiting && (
        <p class="quiet">
          Decide on it in the editor, or see the next steps with <code>palyra tasks show {task.id.slice(0, 8)}</code>
        </p>
      )}
      <Section
        title="Attempts"
        parts={
          attempts.length > 1
            ? attempts.map((attempt) => (
                <p>
                  <State of={attempt} /> <a href={`#task=${attempt.id}`}>{attempt.id.slice(0, 8)}</a> {attempt.model}{" "}
                  {attempt.id === task.execution_id && <span class="quiet">shown above</span>}
                </p>
              ))
            : []
        }
      />
    </>
  );
}

function State({ of }: { of: Task | Attempt }): JSX.Element {
  const state = stateOf(of);
  return <span class={`status ${of.status === "waiting" ? "waiting" : (STATE_CLASSES[state] ?? state)}`}>{state}</span>;
}
