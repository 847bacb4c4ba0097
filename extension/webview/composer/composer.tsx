import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { type Attachment, type Status, toHost, toWebview } from "../../protocol.ts";
import { failureOf } from "../connection.ts";
import { IconButton, Problem } from "../controls.tsx";
import { useServices } from "../services.ts";
import { useStore } from "../store.ts";
import { addAttachments } from "../unsent.ts";
import { OBSTACLES } from "../welcome.tsx";
import { Attachments } from "./attachments.tsx";
import { Options, useListbox } from "./listbox.tsx";
import { Picker } from "./picker.tsx";
import { triggerAt, useSuggestions } from "./suggestions.ts";

const BOX_ID = "message";
const HINTS: Partial<Record<Status["phase"], string>> = { starting: "Starting…", running: "Enter steers, Esc stops" };

export function focusComposer(): void {
  document.getElementById(BOX_ID)?.focus();
}

export function Composer({ status }: { status: Status }): JSX.Element {
  const { host, chat, unsent } = useServices();
  const { text, attachments } = useStore(unsent);
  const box = useRef<HTMLTextAreaElement>(null);
  const [problem, setProblem] = useState<string>();
  /** Unset while suggestions are dismissed. */
  const [caret, setCaret] = useState<number>();
  const trigger = caret === undefined ? undefined : triggerAt(text, caret);
  const suggestions = useSuggestions(trigger, status.commands, complete);
  const list = useListbox(suggestions.options, trigger && trigger.sign + trigger.query);
  const isSuggesting = suggestions.options.length > 0 || suggestions.note !== undefined;
  const isRunning = status.phase === "running";
  const isBlank = text.trim() === "" && attachments.length === 0;

  useLayoutEffect(() => {
    const attaching = host.onNotification(toWebview.attach, (added) => {
      addAttachments(unsent, added.attachments);
      focusComposer();
    });
    return () => attaching.dispose();
  }, []);

  function onInput(): void {
    if (!box.current) return;
    unsent.update({ text: box.current.value });
    setCaret(box.current.selectionStart);
    setProblem(undefined);
  }

  function followCaret(): void {
    if (caret !== undefined) setCaret(box.current?.selectionStart);
  }

  function complete(word: string): void {
    if (!trigger || caret === undefined) return;
    box.current?.setRangeText(`${word} `, trigger.start, text[caret] === " " ? caret + 1 : caret, "end");
    onInput();
  }

  async function send(): Promise<void> {
    const draft = unsent.state.text;
    // Several lines may be a patch or code, where the space at either end has a meaning.
    const message = { text: draft.includes("\n") ? draft : draft.trim(), attachments: unsent.state.attachments };
    if (message.text.trim() === "" && message.attachments.length === 0) return;
    const obstacle = OBSTACLES[chat.state.status.phase];
    if (obstacle) return setProblem(`Not sent. ${obstacle.heading}.`);

    setProblem(undefined);
    unsent.update({ text: "", attachments: [] });
    focusComposer();
    try {
      await host.sendRequest(toHost.send, message);
    } catch (error) {
      unsent.update({ text: [message.text, unsent.state.text].filter(Boolean).join("\n") });
      addAttachments(unsent, message.attachments);
      setCaret(undefined);
      setProblem(`Not sent. ${failureOf(error)}`);
    }
  }

  function onKeyDown(event: KeyboardEvent): void {
    // Safari ends a composition before the Enter that confirms it, and marks that key only by this code.
    if (event.isComposing || event.keyCode === 229) return;
    const active = list.options[list.active];
    const isEnter = event.key === "Enter" && !event.shiftKey;
    const isTab = event.key === "Tab" && !event.shiftKey;

    if (event.key === "Escape" && isSuggesting) setCaret(undefined);
    else if ((isEnter || isTab) && active && !(isEnter && active.label === text)) {
      if (!suggestions.isLoading) active.choose();
    } else if (isEnter) {
      if (!suggestions.isLoading && !event.repeat) void send();
    } else if (!list.handleKey(event)) return;
    event.preventDefault();
  }

  async function onPaste(event: ClipboardEvent): Promise<void> {
    const files = [...(event.clipboardData?.files ?? [])];
    // A spreadsheet or a word processor copies a picture of the text along with it.
    const isRichText = ["text/plain", "text/html"].every((type) => event.clipboardData?.types.includes(type));
    if (files.length === 0 || isRichText) return;
    event.preventDefault();
    setProblem(undefined);
    for (const file of files) {
      try {
        addAttachments(unsent, [await readImage(file, unsent.state.attachments)]);
      } catch (error) {
        setProblem(failureOf(error));
      }
    }
  }

  function remove(removed: Attachment): void {
    unsent.update({ attachments: attachments.filter((attachment) => attachment !== removed) });
    focusComposer();
  }

  return (
    <>
      {problem && <Problem text={problem} />}
      <div class="composer">
        {isSuggesting && (
          <div class="popup suggestions">
            {list.options.length > 0 ? <Options list={list} label="Suggestions" /> : <p>{suggestions.note}</p>}
          </div>
        )}
        <Attachments attachments={attachments} onRemove={remove} />
        <textarea
          id={BOX_ID}
          ref={box}
          dir="auto"
          aria-label="Message Palyra"
          aria-describedby="hint"
          aria-autocomplete="list"
          placeholder={isRunning ? "Steer Palyra while it works" : "Ask, or describe a change"}
          value={text}
          onInput={onInput}
          onKeyDown={onKeyDown}
          onKeyUp={followCaret}
          onClick={followCaret}
          onBlur={() => setCaret(undefined)}
          onPaste={(event) => void onPaste(event)}
          {...list.aria}
        />
        <div class="toolbar">
          {status.mode && <Picker picker="mode" choices={status.mode} />}
          {status.model && <Picker picker="model" choices={status.model} />}
          <div class="actions">
            {isRunning && (
              <IconButton
                icon="debug-stop"
                label="Stop"
                hint="Stop (Esc)"
                class="stop"
                onClick={() => void host.sendNotification(toHost.stop)}
              />
            )}
            {!(isRunning && isBlank) && (
              <IconButton
                icon="arrow-up"
                label={isRunning ? "Steer" : "Send"}
                class="send"
                disabled={isBlank}
                onClick={() => void send()}
              />
            )}
          </div>
        </div>
      </div>
      <footer>
        <span id="hint">{HINTS[status.phase]}</span>
        {status.usage && <Usage {...status.usage} />}
      </footer>
    </>
  );
}

const TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];
// In base64 this is 5 MB, the most that every provider takes.
const MAX_MEGABYTES = 3.75;
const MAX_IMAGES = 10;

/** Rejects with words for the user if the file cannot go with those already attached. */
async function readImage(file: File, attached: Attachment[]): Promise<Attachment> {
  const label = file.name || "Pasted image";
  if (!TYPES.includes(file.type)) {
    throw new Error(`${label} is not a PNG, JPEG, GIF or WebP image. Type @ to mention other files.`);
  }
  if (file.size > MAX_MEGABYTES * 1024 * 1024) {
    throw new Error(`${label} is over the limit of ${MAX_MEGABYTES} MB for an image. Crop it or scale it down.`);
  }
  if (attached.filter(({ kind }) => kind === "image").length >= MAX_IMAGES) {
    throw new Error(`A message can hold ${MAX_IMAGES} images. Remove one to add ${label}.`);
  }
  const url = await dataUrl(file);
  return { kind: "image", label, mimeType: file.type, base64: url.slice(url.indexOf(",") + 1) };
}

function dataUrl(file: File): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result as string);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}

const NEARLY_FULL_PERCENT = 85;

export function Usage({ used, size, costUsd }: NonNullable<Status["usage"]>): JSX.Element {
  const percent = size > 0 ? Math.min(100, Math.round((used / size) * 100)) : undefined;
  const tokens = `${used.toLocaleString("en")}${size > 0 ? ` of ${size.toLocaleString("en")}` : ""} tokens`;
  return (
    <div class="usage" role="group" aria-label="Usage">
      {percent === undefined ? (
        <span>{tokens}</span>
      ) : (
        <span class={percent >= NEARLY_FULL_PERCENT ? "context nearly-full" : "context"} title={tokens}>
          <svg viewBox="0 0 12 12" aria-hidden="true">
            <circle cx="6" cy="6" r="4.5" />
            <circle cx="6" cy="6" r="4.5" pathLength="100" stroke-dasharray={`${percent} 100`} />
          </svg>
          {percent === 0 && used > 0 ? "<1" : percent}% of context
        </span>
      )}
      <span title="What this session has cost">{cost(costUsd)}</span>
    </div>
  );
}

function cost(usd: number | null): string {
  if (usd === null) return "Cost unknown";
  return usd > 0 && usd < 0.01 ? "<$0.01" : `$${usd.toFixed(2)}`;
}
