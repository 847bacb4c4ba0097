import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { errorCode, PalyraError } from "../../core/base/errors.ts";

const WAIT_MINUTES = 10;

/**
 * Listens on loopback for the browser's return from a login, and gives its query. `start` is told the address to
 * come back to, and gives the login page, whose `state` tells the real return from any other request.
 */
export async function awaitCallback(start: (redirectUri: string) => Promise<string>, port = 0): Promise<string> {
  const server = createServer();
  await once(server.listen(port, "127.0.0.1"), "listening").catch((error: unknown) => {
    throw new PalyraError(
      "precondition",
      `Cannot wait for the browser on port ${port} (${errorCode(error)}). Free it.`,
    );
  });
  let timer: NodeJS.Timeout | undefined;
  try {
    const page = new URL(await start(`http://127.0.0.1:${(server.address() as AddressInfo).port}/callback`));
    return await new Promise((resolve, reject) => {
      const late = new PalyraError("auth", `Nobody logged in within ${WAIT_MINUTES} minutes. Try again.`);
      timer = setTimeout(reject, WAIT_MINUTES * 60_000, late);
      server.on("request", (request, response) => {
        const query = /^\/callback\?(.*)/.exec(request.url ?? "")?.[1] ?? "";
        const isOurs = new URLSearchParams(query).get("state") === page.searchParams.get("state");
        response.writeHead(isOurs ? 200 : 404, { "content-type": "text/plain" });
        if (isOurs) response.end("You can close this page and go back to Palyra.", () => resolve(query));
        else response.end("This is not the login that Palyra is waiting for.");
      });
    });
  } finally {
    clearTimeout(timer);
    server.close();
    server.closeAllConnections();
  }
}
