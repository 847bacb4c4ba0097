import * as z from "zod";
import { PalyraError } from "../../../base/errors.ts";
import { pageOf } from "../../../base/page.ts";
import { operation } from "../../../platform/operation.ts";
import { logIn, Login, LoginResult } from "./login.ts";
import { forgetLogin, profileFor } from "./profiles.ts";

export * from "./profile-operations.ts";

const ProviderOffer = z.object({
  id: z.string(),
  label: z.string(),
  /** Whether `auth.login` must be given a key. Otherwise one is optional. */
  needs_key: z.boolean(),
  /** Whether it must be given `model`, and `base_url` unless it has a usual address. */
  needs_server: z.boolean(),
  has_usual_address: z.boolean(),
});

const VENDOR = { needs_key: true, needs_server: false, has_usual_address: true };
const LOCAL = { needs_key: false, needs_server: true, has_usual_address: true };

/** What a first run can choose from. New ones go last, since a script may answer by number. */
export const providers = operation({
  name: "auth.providers",
  input: z.object({}),
  output: pageOf(ProviderOffer),
  run: () => ({
    items: [
      { id: "anthropic", label: "Anthropic", ...VENDOR },
      { id: "openai", label: "OpenAI", ...VENDOR },
      { id: "custom", label: "Another server with an OpenAI-compatible API", ...LOCAL, has_usual_address: false },
      { id: "openrouter", label: "OpenRouter", ...VENDOR },
      { id: "gemini", label: "Gemini", ...VENDOR },
      { id: "ollama", label: "Ollama", ...LOCAL },
      { id: "lmstudio", label: "LM Studio", ...LOCAL },
      { id: "llamacpp", label: "llama.cpp", ...LOCAL },
    ],
    next: null,
  }),
});

/** Stores a provider's key and address, and makes it the default. A name that is not known yet adds a provider. */
export const login = operation({
  name: "auth.login",
  input: Login,
  output: LoginResult,
  run: logIn,
});

/** `provider` may also name a profile. */
export const logout = operation({
  name: "auth.logout",
  input: Login.pick({ provider: true }),
  /** `revoked`: whether an authorisation server has ended the login too. Null for a key. */
  output: z.object({ provider: z.string(), revoked: z.boolean().nullable() }),
  async run(context, input) {
    const profile = profileFor(context, input.provider);
    if (!profile?.secrets.api_key && !profile?.secrets.login) {
      throw new PalyraError("not_found", `No key or login is stored for ${input.provider}.`);
    }
    return { provider: profile.id, revoked: await forgetLogin(context, profile) };
  },
});
