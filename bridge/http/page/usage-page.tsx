import type { JSX } from "preact";
import type { Totals, UsageGroup } from "../../../core/schema/records/usage.ts";
import { useCall } from "./api.ts";
import { compact, cost } from "./format.ts";

const DAYS = 30;
const REFRESH_MS = 10_000;

interface Report {
  total: Totals;
  items: UsageGroup[];
}

export function UsagePage(): JSX.Element {
  const { value: byDay, problem } = useCall<Report>("usage.report", { by: "day" }, REFRESH_MS);
  const { value: byModel } = useCall<Report>("usage.report", { by: "model" }, REFRESH_MS);
  const unpriced = byDay?.total.unpriced_requests ?? 0;
  return (
    <>
      <h1>The last {DAYS} days</h1>
      {problem && <p role="alert">{problem}</p>}
      {byDay && (
        <div class="charts">
          <Chart
            title="Tokens"
            report={byDay}
            amountOf={(day) => day.input_tokens + day.output_tokens}
            format={compact}
          />
          <Chart title="Cost" report={byDay} amountOf={(day) => day.known_cost_usd} format={cost} />
        </div>
      )}
      {unpriced > 0 && <p class="warning">Requests of unknown price, which the cost leaves out: {unpriced}.</p>}
      <table>
        <thead>
          <tr>
            <th class="wide">Model</th>
            {["Requests", "Input", "Cached", "Output", "Cost"].map((name) => (
              <th key={name} class="number">
                {name}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {byModel?.items.map(({ id, requests, input_tokens, cache_read_tokens, output_tokens, cost_usd }) => (
            <tr key={id}>
              <td>{id}</td>
              {[requests, input_tokens, cache_read_tokens, output_tokens].map((count, index) => (
                <td key={index} class="number">
                  {compact(count)}
                </td>
              ))}
              <td class="number">{cost(cost_usd)}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </>
  );
}

interface ChartProps {
  title: string;
  report: Report;
  amountOf: (totals: Totals) => number;
  format: (amount: number) => string;
}

function Chart({ title, report, amountOf, format }: ChartProps): JSX.Element {
  const amounts = new Map(report.items.map((day) => [day.id, amountOf(day)]));
  const peak = Math.max(0, ...amounts.values());
  const days = Array.from({ length: DAYS + 1 }, (_, index) => localDate(index - DAYS));
  return (
    <figure aria-label={`${title} by day`}>
      <h2>
        {title}: {format(amountOf(report.total))}
      </h2>
      <svg class="chart" viewBox={`0 0 ${days.length} 1`} preserveAspectRatio="none">
        {days.map((day, index) => {
          const height = (amounts.get(day) ?? 0) / (peak || 1);
          return (
            <rect key={day} class="model" x={index + 0.1} y={1 - height} width={0.8} height={height}>
              <title>{`${day}: ${format(amounts.get(day) ?? 0)}`}</title>
            </rect>
          );
        })}
      </svg>
      <figcaption class="axis">
        <span>{days[0]}</span>
        <span>highest day {format(peak)}</span>
        <span>today</span>
      </figcaption>
    </figure>
  );
}

/** As YYYY-MM-DD, which is how Sweden writes dates. */
function localDate(daysFromToday: number): string {
  const date = new Date();
  date.setDate(date.getDate() + daysFromToday);
  return date.toLocaleDateString("sv");
}
