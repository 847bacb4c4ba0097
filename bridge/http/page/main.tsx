import { type JSX, render } from "preact";
import { useEffect, useState } from "preact/hooks";
import { keepToken } from "./api.ts";
import { ExecutionList } from "./execution-list.tsx";
import { ExecutionPage } from "./execution-page.tsx";
import { RunList } from "./run-list.tsx";
import { RunPage } from "./run-page.tsx";
import { TaskList, TaskPage } from "./tasks.tsx";
import { UsagePage } from "./usage-page.tsx";

/** All of the state that a link or the Back button should bring back is in the fragment. */
function App(): JSX.Element {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    addEventListener("hashchange", () => {
      keepToken();
      setHash(location.hash);
    });
  }, []);
  const place = new URLSearchParams(hash.slice(1));
  const isUsage = place.has("usage");
  const isExecutions = place.has("execution") || place.get("view") === "executions";
  const isTasks = place.has("task") || place.get("view") === "tasks";
  return (
    <>
      <nav>
        <strong>Palyra</strong>
        <a href="#" aria-current={!isUsage && !isExecutions && !isTasks}>
          Runs
        </a>
        <a href="#view=tasks" aria-current={isTasks}>
          Tasks
        </a>
        <a href="#view=executions" aria-current={isExecutions}>
          Executions
        </a>
        <a href="#usage" aria-current={isUsage}>
          Usage
        </a>
      </nav>
      <main>{pageAt(place)}</main>
    </>
  );
}

function pageAt(place: URLSearchParams): JSX.Element {
  const { run, execution, task, view } = Object.fromEntries(place);
  if (place.has("usage")) return <UsagePage />;
  if (run) return <RunPage key={run} id={run} />;
  if (execution) return <ExecutionPage key={execution} id={execution} />;
  if (task) return <TaskPage key={task} id={task} />;
  if (view === "tasks") return <TaskList place={place} />;
  return view === "executions" ? <ExecutionList place={place} /> : <RunList place={place} />;
}

keepToken();
render(<App />, document.body);
