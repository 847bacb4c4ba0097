import { createTransport } from "nodemailer";
import type { Services } from "../../../platform/services.ts";
import { secretNamed } from "../secrets.ts";
import { type DestinationOf, smtpSettingsOf } from "./destination.ts";
import type { Message } from "./outbox.ts";
import { bodyOf, headlineOf } from "./wording.ts";

const TIMEOUT_MS = 10_000;
const TLS_PORT = 465;

/** Returns a remark where the server took it for only some recipients: a retry would reach the others twice. */
export async function sendEmail(
  services: Services,
  id: string,
  { to }: DestinationOf<"email">,
  message: Message,
): Promise<string | undefined> {
  const { host, port, from, user, password_secret, ...smtp } = smtpSettingsOf(services);
  const security = smtp.security ?? (port === TLS_PORT ? "tls" : "starttls");
  const transport = createTransport({
    host,
    port,
    secure: security === "tls",
    requireTLS: security === "starttls",
    ignoreTLS: security === "none",
    auth: user ? { user, pass: secretNamed(services, password_secret) } : undefined,
    dnsTimeout: TIMEOUT_MS,
    connectionTimeout: TIMEOUT_MS,
    greetingTimeout: TIMEOUT_MS,
    socketTimeout: TIMEOUT_MS,
  });
  const { rejected } = await transport.sendMail({
    from,
    to,
    messageId: `<${id}@palyra.invalid>`,
    subject: headlineOf(message),
    text: bodyOf(message),
    headers: { "Auto-Submitted": "auto-generated" },
  });
  return rejected.length > 0 ? `The server refused ${rejected.join(", ")}.` : undefined;
}
