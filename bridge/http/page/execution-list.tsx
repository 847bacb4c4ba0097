import type { JSX } from "preact";
import type { Page } from "../../../core/base/page.ts";
import { count } from "../../../core/base/text.ts";
import { STATUSES } from "../../../core/schema/execution-status.ts";
import type { Execution } from "../../../core/schema/records/execution.ts";
import { useCall } from "./api.ts";
import { cost, folderOf, moment } from "./format.ts";
import { filteringAt, Pages } from "./pages.tsx";

const PAGE_SIZE = 100;
const MOST_ROUTINES = 200;
const REFRESH_MS = 2000;
const ROUTINES_REFRESH_MS = 30_000;

type Routine = Record<"id" | "name" | "workspace", string>;

interface Totals {
  scheduler_running: boolean;
  routines: number;
  paused: number;
  undelivered: number;
}

export function ExecutionList({ place }: { place: URLSearchParams }): JSX.Element {
  const { routine, status, patch, after } = Object.fromEntries(place);
  const input = { routine, status, waiting: patch === "waiting", after, limit: PAGE_SIZE };
  const { value: page, problem } = useCall<Page<Execution>>("executions.list", input, REFRESH_MS);
  const routines = useCall<Page<Routine>>("routines.list", { limit: MOST_ROUTINES }, ROUTINES_REFRESH_MS);
  const { filterBy } = filteringAt(place);

  return (
    <>
      <div class="filters">
        <select aria-label="Routine" value={routine ?? ""} onChange={filterBy("routine")}>
          <option value="">Any routine</option>
          {routines.value?.items.map(({ id, name, workspace }) => (
            <option key={id} value={id}>
              {name} ({folderOf(workspace)})
            </option>
          ))}
        </select>
        <select aria-label="Status" value={status ?? ""} onChange={filterBy("status")}>
          <option value="">Any status</option>
          {STATUSES.map((each) => (
            <option key={each}>{each}</option>
          ))}
        </select>
        <select aria-label="Patch" value={patch ?? ""} onChange={filterBy("patch")}>
          <option value="">With or without a patch</option>
          <option value="waiting">With a patch to review</option>
        </select>
      </div>
      <Warnings />
      {problem && <p role="alert">{problem}</p>}
      {page && (page.items.length > 0 ? <ExecutionTable items={page.items} /> : <p class="quiet">No executions.</p>)}
      <Pages place={place} next={page?.next} />
    </>
  );
}

/** What a list of executions cannot show: why some are missing from it. */
function Warnings(): JSX.Element {
  const { value: status } = useCall<Totals>("routines.status", {}, REFRESH_MS);
  const warnings = status && [
    status.routines > 0 && !status.scheduler_running && "No scheduler is running.",
    status.paused > 0 && `${count(status.paused, "routine")} paused after failures.`,
    status.undelivered > 0 && `${count(status.undelivered, "result")} not delivered.`,
  ];
  const text = warnings?.filter(Boolean).join(" ");
  return <>{text && <p class="warning">{text}</p>}</>;
}

function ExecutionTable({ items }: { items: Execution[] }): JSX.Element {
  return (
    <table>
      <thead>
        <tr>
          <th>Status</th>
          <th>Routine</th>
          <th>Result</th>
          <th>Patch</th>
          <th>Folder</th>
          <th>Trigger</th>
          <th>Due</th>
          <th class="number">Cost</th>
        </tr>
      </thead>
      <tbody>
        {items.map(
          ({
            id,
            status,
            routine_name,
            summary,
            reason,
            wait,
            patch,
            workspace,
            trigger,
            due_at,
            usage,
            deliveries,
          }) => (
            <tr key={id}>
              <td>
                <span class={`status ${status}`}>{status}</span>
                {deliveries.some((one) => one.status !== "delivered" && one.error) && (
                  <span class="warning">, undelivered</span>
                )}
              </td>
              <td>
                <a href={`#execution=${id}`}>{routine_name}</a>
              </td>
              <td class="wide">
                {wait && `Since ${moment(wait.since)}. `}
                {status === "completed" && summary ? summary : reason}
              </td>
              <td class={patch?.status}>{!wait && patch?.status}</td>
              <td title={workspace}>{folderOf(workspace)}</td>
              <td>{trigger}</td>
              <td>{moment(due_at)}</td>
              <td class="number">{usage && cost(usage.cost_usd)}</td>
            </tr>
          ),
        )}
      </tbody>
    </table>
  );
}
