import type { JSX } from "preact";
import { useEffect } from "preact/hooks";
import { type Status, toHost } from "../protocol.ts";
import { Announcer } from "./announcer.tsx";
import { awaitsApproval, type ChatState } from "./chat.ts";
import { Composer, focusComposer } from "./composer/composer.tsx";
import { Icon, Problem } from "./controls.tsx";
import { useServices } from "./services.ts";
import { useStore } from "./store.ts";
import { Entry } from "./transcript/entry.tsx";
import { useViewport } from "./transcript/viewport.ts";
import { ObstacleBanner, Welcome } from "./welcome.tsx";

export function App(): JSX.Element {
  const { chat, host } = useServices();
  // However fast tokens come, they are drawn once a frame.
  const state = useStore(chat, requestAnimationFrame);
  const { status, items, generation, failure } = state;
  const isEmpty = items.length === 0;

  useEffect(() => {
    function stopOnEscape(event: KeyboardEvent): void {
      if (event.key !== "Escape" || event.defaultPrevented || event.isComposing || event.repeat) return;
      if (chat.state.status.phase === "running") void host.sendNotification(toHost.stop);
    }
    document.addEventListener("keydown", stopOnEscape);
    window.addEventListener("focus", offerComposer);
    if (document.hasFocus()) offerComposer();
    return () => {
      document.removeEventListener("keydown", stopOnEscape);
      window.removeEventListener("focus", offerComposer);
    };
  }, []);

  return (
    <main class="chat">
      {!isEmpty && (status.title || status.rootName) && (
        <header class="session">
          <h1 title={status.title}>{status.title}</h1>
          {status.rootName && <span class="root-name">{status.rootName}</span>}
        </header>
      )}
      {isEmpty ? <Welcome status={status} isLoaded={generation > 0} /> : <Transcript key={generation} {...state} />}
      <div class="dock">
        {failure && <Problem text={failure} />}
        {!isEmpty && <ObstacleBanner status={status} />}
        {status.plan.length > 0 && <Plan steps={status.plan} />}
        <Composer status={status} />
      </div>
      <Announcer />
    </main>
  );
}

/** Whoever comes to the view can type at once. An approval's button must not get the focus back, or a space would press it. */
function offerComposer(): void {
  const focused = document.activeElement;
  if (focused === document.body || focused?.matches(".approval button")) focusComposer();
}

const MARKS = {
  pending: { name: "circle-large", label: "To do" },
  in_progress: { name: "arrow-circle-right", label: "In progress" },
  completed: { name: "pass", label: "Done" },
};

export function Plan({ steps }: { steps: Status["plan"] }): JSX.Element {
  const done = steps.filter(({ status }) => status === "completed").length;
  const current = steps.find(({ status }) => status === "in_progress");
  return (
    <details class="plan">
      <summary>
        <Icon name="chevron-right" />
        <strong>Plan</strong>
        <span class="current">{current?.text}</span>
        <span class="count">
          {done} of {steps.length}
        </span>
      </summary>
      <ol>
        {steps.map(({ text, status }) => (
          <li class={status}>
            <Icon {...MARKS[status]} />
            {text}
          </li>
        ))}
      </ol>
    </details>
  );
}

export function Transcript({ items, status }: ChatState): JSX.Element {
  const viewport = useViewport();
  const last = items.at(-1);
  const waiting = items.find(awaitsApproval);
  const isRunning = status.phase === "running";
  const showsItsOwnProgress = last?.kind === "thinking" || (last?.kind === "tool" && last.status === "in_progress");

  return (
    <div class="transcript">
      <section
        class="scroller"
        aria-label="Conversation"
        tabIndex={0}
        ref={viewport.scroller}
        onScroll={viewport.onScroll}
      >
        <div class="entries">
          {viewport.hasEarlier && (
            <button class="quiet-button more" onClick={() => void viewport.showEarlier()}>
              Show earlier messages
            </button>
          )}
          {viewport.items.map((item) => (
            <Entry key={item.id} item={item} isLive={isRunning && item === last} />
          ))}
          {viewport.hasLater && (
            <button class="quiet-button more" onClick={viewport.showLater}>
              Show later messages
            </button>
          )}
          {isRunning && !viewport.hasLater && !waiting && !showsItsOwnProgress && (
            <div class="row working">
              <Icon name="loading" />
              Working…
            </div>
          )}
        </div>
      </section>
      {!viewport.isFollowing && (
        <button class={waiting ? "button jump primary" : "button jump"} onClick={viewport.follow}>
          <Icon name="arrow-down" />
          {waiting ? "Approval waiting" : "Latest"}
        </button>
      )}
    </div>
  );
}
