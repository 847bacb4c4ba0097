import { on } from "node:events";
import type { WebSocket } from "ws";
import type { NodeLine } from "../../core/features/devices/index.ts";

const HEARTBEAT_MS = 15_000;
const MISSED_HEARTBEATS = 2;
/** How long the other end has to take the last message. */
const FAREWELL_MS = 1000;
/** Past this many unread messages, the socket is not read. */
const BACKLOG = 4;

/** Each end pings, and neither answers: the pongs for a peer that pings and never reads would fill our memory. */
export const NO_PONGS = { autoPong: false };

/** JSON messages over a WebSocket, which ends when the other side falls silent, as a sleeping laptop does. */
export function lineOver<Outgoing>(socket: WebSocket): NodeLine<Outgoing> {
  const messages = on(socket, "message", { close: ["close"], highWaterMark: BACKLOG });
  let missed = 0;
  const heartbeat = setInterval(() => {
    if (missed++ >= MISSED_HEARTBEATS) socket.terminate();
    else if (socket.readyState === socket.OPEN) socket.ping();
  }, HEARTBEAT_MS);
  socket
    .on("ping", () => (missed = 0))
    .on("message", () => (missed = 0))
    .on("close", () => clearInterval(heartbeat))
    .on("error", () => socket.terminate());
  return {
    receive: () =>
      messages.next().then(
        ({ done, value }) => (done ? undefined : String(value[0])),
        () => undefined,
      ),
    send: (message) => socket.send(JSON.stringify(message), () => {}),
    close() {
      socket.close();
      setTimeout(() => socket.terminate(), FAREWELL_MS).unref();
    },
  };
}
