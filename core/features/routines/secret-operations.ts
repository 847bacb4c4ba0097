import * as z from "zod";
import { refuseInAgentShell } from "../../base/agent-shell.ts";
import { PalyraError } from "../../base/errors.ts";
import { pageOf } from "../../base/page.ts";
import { operation } from "../../platform/operation.ts";
import { storeSecret } from "../../platform/secrets/credentials.ts";
import { SecretName } from "../../schema/settings/routines.ts";
import { storedSecretNames } from "./secrets.ts";

const Named = z.object({ id: SecretName });

export const set = operation({
  name: "secrets.set",
  input: Named.extend({ value: z.string().trim().min(1, "it is empty").max(100_000) }),
  output: Named,
  run(context, { id, value }) {
    refuseInAgentShell(context.env, "store a secret");
    storeSecret(context, id, value);
    return { id };
  },
});

export const list = operation({
  name: "secrets.list",
  input: z.object({}),
  output: pageOf(Named),
  run: (context) => ({ items: storedSecretNames(context).map((id) => ({ id })), next: null }),
});

export const remove = operation({
  name: "secrets.delete",
  input: Named,
  output: Named,
  run(context, { id }) {
    refuseInAgentShell(context.env, "delete a secret");
    if (!storedSecretNames(context).includes(id)) throw new PalyraError("not_found", `No secret ${id} is stored.`);
    storeSecret(context, id, undefined);
    return { id };
  },
});
