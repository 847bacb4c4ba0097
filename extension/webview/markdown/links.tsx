import type { ComponentChildren, JSX } from "preact";
import { toHost } from "../../protocol.ts";
import { useServices } from "../services.ts";

const PLACE = /^(?<path>(?:[a-z]:[\\/])?[\p{L}\p{N}_.@+()[\]\\/-]+)(?:(?::|#L)(?<line>\d+)(?:[:–-]L?\d+)?)?$/iu;
const EXTENSION = /\.[a-z]\w*$/i;
const HOST_NAME = /^[\w.-]+\.(?:com|org|net|io|dev|local)$/i;
const LOCAL_SERVER = /(?<=\s)(http:\/\/127\.0\.0\.1:\d+\/)(?=\s|$)/;

/** Only a web address is a link. Of any other, just the words are left. */
export function Link({ target, children }: { target: string; children: ComponentChildren }): JSX.Element {
  const { host } = useServices();
  if (!/^https?:\/\//i.test(target)) return <>{children}</>;

  function open(event: MouseEvent): void {
    event.preventDefault();
    // The editor opens any link whose click reaches the page, prevented or not.
    event.stopPropagation();
    void host.sendNotification(toHost.openLink, { url: target });
  }

  return (
    <a href={target} title={target} onClick={open}>
      {children}
    </a>
  );
}

/** Links the address of a server in the sandbox. A notice may quote anybody, so no other address becomes a link. */
export function WithLocalLinks({ text }: { text: string }): JSX.Element {
  const parts = text.split(LOCAL_SERVER);
  return <>{parts.map((part, index) => (index % 2 === 0 ? part : <Link target={part}>{part}</Link>))}</>;
}

export function InlineCode({ code }: { code: string }): JSX.Element {
  const { host } = useServices();
  const place = placeIn(code);
  if (!place) return <code>{code}</code>;

  function open(event: MouseEvent): void {
    event.preventDefault();
    event.stopPropagation();
    if (place) void host.sendNotification(toHost.openFile, place);
  }

  return (
    <a href="#" title={`Open ${place.path}`} onClick={open}>
      <code>{code}</code>
    </a>
  );
}

/** `src/a.ts` and `a.ts:12` are places; `console.log`, `and/or` and `example.com:443` are not. */
function placeIn(code: string): { path: string; line?: number } | undefined {
  const { path, line } = PLACE.exec(code)?.groups ?? {};
  // On Windows, merely opening \\server\share signs in to that server.
  if (!path || HOST_NAME.test(path) || /^[\\/]{2}/.test(path)) return undefined;
  const signs = [EXTENSION.test(path), /[\\/]/.test(path), line !== undefined];
  if (signs.filter(Boolean).length < 2) return undefined;
  return line === undefined ? { path } : { path, line: Number(line) };
}
