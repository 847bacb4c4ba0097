import * as z from "zod";
import { choice } from "../../base/choice.ts";

/** Of a stored secret, or an environment variable. */
export const SecretName = z
  .string()
  .trim()
  .regex(/^[A-Za-z_]\w{0,99}$/, "expected a secret's name, such as SLACK_WEBHOOK_URL, and not its value");

export const routineSettings = {
  tasks: z.strictObject({ max_concurrent: z.int().min(1).default(20) }).prefault({}),
  routines: z
    .strictObject({
      max_concurrent: z.int().min(1).default(4),
      max_waiting: z.int().min(1).default(1000),
      max_restarts: z.int().min(0).default(10),
      clones_folder: z.string().trim().min(1).optional(),
      keep_clones_days: z.number().min(0).max(36_500).default(7),
      webhooks_per_minute: z.int().min(1).default(60),
      github: z
        .strictObject({
          api_url: z.url({ protocol: /^https?$/ }).default("https://api.github.com"),
          token_secret: SecretName.default("GITHUB_TOKEN"),
          poll_seconds: z.number().min(1).max(86_400).default(60),
        })
        .prefault({}),
      smtp: z
        .strictObject({
          host: z.string().trim().min(1),
          port: z.int().min(1).max(65_535).default(587),
          /** By default `tls` on port 465, and otherwise `starttls`. */
          security: choice(["starttls", "tls", "none"]).optional(),
          from: z.string().trim().min(1),
          user: z.string().optional(),
          password_secret: SecretName.default("SMTP_PASSWORD"),
        })
        .optional(),
    })
    .prefault({}),
};
