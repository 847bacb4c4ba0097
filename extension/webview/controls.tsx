import type { JSX } from "preact";
import { splitCodeSpans } from "../code-spans.ts";
import { type FileLink, type Remedy, toHost } from "../protocol.ts";
import { useServices } from "./services.ts";

/** A codicon. It is decoration unless it has a label. */
export function Icon({ name, label }: { name: string; label?: string }): JSX.Element {
  const className = `codicon codicon-${name}`;
  if (!label) return <span class={className} aria-hidden="true" />;
  return <span class={className} role="img" aria-label={label} title={label} />;
}

interface IconButtonProps {
  icon: string;
  label: string;
  hint?: string;
  class?: string;
  disabled?: boolean;
  onClick: () => void;
}

export function IconButton({ icon, label, hint, class: extra = "", ...rest }: IconButtonProps): JSX.Element {
  return (
    <button class={`icon-button ${extra}`} aria-label={label} title={hint ?? label} {...rest}>
      <Icon name={icon} />
    </button>
  );
}

export function FileButton({ file }: { file: FileLink }): JSX.Element {
  const { host } = useServices();
  const { path, line, label } = file;
  return (
    <button class="link file" title={path} onClick={() => void host.sendNotification(toHost.openFile, { path, line })}>
      <bdi>
        <Literal text={label} />
      </bdi>
    </button>
  );
}

export function Remedies({ remedies }: { remedies: Remedy[] }): JSX.Element | null {
  const { host } = useServices();
  if (remedies.length === 0) return null;
  return (
    <div class="buttons">
      {remedies.map(({ id, label }, index) => (
        <button
          key={id}
          class={index === 0 ? "button primary" : "button"}
          onClick={() => void host.sendNotification(toHost.remedy, { id })}
        >
          {label}
        </button>
      ))}
    </div>
  );
}

/** Something that went wrong in this page, and so is no part of the transcript. */
export function Problem({ text }: { text: string }): JSX.Element {
  return (
    <div class="notice error" role="alert">
      <Icon name="error" />
      <p>{text}</p>
    </div>
  );
}

// Controls, bidi marks, and whatever draws as nothing or passes for a plain space.
const DECEPTIVE = /((?![\n\t ])[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}])/u;

/** Text that must read as what it is, such as a command: characters that hide or reorder it are shown as escapes. */
export function Literal({ text }: { text: string }): JSX.Element {
  const parts = text.split(DECEPTIVE);
  return <>{parts.map((part, index) => (index % 2 === 0 ? part : <span class="escape">{escaped(part)}</span>))}</>;
}

/** A sentence of the agent's, with the paths and commands in it set as code. */
export function Sentence({ text }: { text: string }): JSX.Element {
  const pieces = splitCodeSpans(text).map((piece) => <Literal text={piece} />);
  return <>{pieces.map((piece, index) => (index % 2 === 0 ? piece : <code>{piece}</code>))}</>;
}

function escaped(character: string): string {
  if (character === "\r") return "\\r";
  const code = character.codePointAt(0) ?? 0;
  const digits = code.toString(16).toUpperCase();
  return code < 0x80 ? `\\x${digits.padStart(2, "0")}` : `\\u{${digits}}`;
}
