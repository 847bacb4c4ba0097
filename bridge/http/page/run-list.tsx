import type { JSX } from "preact";
import type { Page } from "../../../core/base/page.ts";
import type { RunRecord } from "../../../core/schema/records/session.ts";
import { useCall } from "./api.ts";
import { compact, cost, duration, moment } from "./format.ts";
import { filteringAt, Pages } from "./pages.tsx";

const PAGE_SIZE = 100;
const REFRESH_MS = 2000;
const HOUR_MS = 3_600_000;
const STATUSES: RunRecord["status"][] = ["running", "waiting", "done", "failed", "blocked", "cancelled", "interrupted"];
const SPANS = { "1": "Last day", "7": "Last week", "30": "Last month" };

export function RunList({ place }: { place: URLSearchParams }): JSX.Element {
  const { query, status, session, after, days } = Object.fromEntries(place);
  // To the hour, so that the request stays the same from one drawing to the next.
  const since = Number(days) ? new Date((Math.floor(Date.now() / HOUR_MS) - Number(days) * 24) * HOUR_MS) : undefined;
  const input = { query, status, session, after, since, limit: PAGE_SIZE };
  const { value: page, problem } = useCall<Page<RunRecord>>("runs.list", input, REFRESH_MS);
  const { linkTo, filterBy } = filteringAt(place);

  return (
    <>
      <div class="filters">
        <input
          type="search"
          aria-label="Search"
          placeholder="Search prompts and answers"
          defaultValue={query}
          onInput={filterBy("query")}
        />
        <select aria-label="Status" value={status ?? ""} onChange={filterBy("status")}>
          <option value="">Any status</option>
          {STATUSES.map((each) => (
            <option key={each}>{each}</option>
          ))}
        </select>
        <select aria-label="Time" value={days ?? ""} onChange={filterBy("days")}>
          <option value="">Any time</option>
          {Object.entries(SPANS).map(([value, label]) => (
            <option key={value} value={value}>
              {label}
            </option>
          ))}
        </select>
        {session && <a href={linkTo({ session: "" })}>Session {session.slice(0, 8)} ✕</a>}
      </div>
      {problem && <p role="alert">{problem}</p>}
      {page && (page.items.length > 0 ? <RunTable runs={page.items} /> : <p class="quiet">No runs.</p>)}
      <Pages place={place} next={page?.next} />
    </>
  );
}

function RunTable({ runs }: { runs: RunRecord[] }): JSX.Element {
  return (
    <table>
      <thead>
        <tr>
          <th>Status</th>
          <th>Prompt</th>
          <th>Folder</th>
          <th>Model</th>
          <th>Started</th>
          <th class="number">Took</th>
          <th class="number">Tokens</th>
          <th class="number">Cost</th>
        </tr>
      </thead>
      <tbody>
        {runs.map(({ id, status, title, cwd, model, started_at, finished_at, usage }) => (
          <tr key={id}>
            <td>
              <span class={`status ${status}`}>{status}</span>
            </td>
            <td class="wide">
              <a href={`#run=${id}`}>{title || id}</a>
            </td>
            <td title={cwd}>{cwd.split(/[\\/]/).at(-1)}</td>
            <td>{model}</td>
            <td>{moment(started_at)}</td>
            <td class="number">{finished_at && duration(Date.parse(finished_at) - Date.parse(started_at))}</td>
            <td class="number">{compact(usage.input_tokens + usage.output_tokens)}</td>
            <td class="number">{cost(usage.cost_usd)}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
