import { window } from "vscode";
import type { InputOf, OutputOf } from "../core/app/operations.ts";
import type { Chat } from "./chat/chat.ts";
import { withoutLinks } from "./editor/messages.ts";
import { offerRegistries } from "./sandbox.ts";

type Provider = OutputOf<"auth.providers">["items"][number];

const TITLE = "Palyra: Set Up a Model";

/** The first run. The agent stores the answers where the command line finds them too. */
export async function setUpModel(chat: Chat): Promise<void> {
  const connection = await chat.connection();
  const { items } = await connection.call("auth.providers", {});
  const picked = await window.showQuickPick(
    items.map((provider) => ({ label: provider.label, provider })),
    { title: TITLE, placeHolder: "Whose models do you want to use?", ignoreFocusOut: true },
  );
  const login = picked && (await askForLogin(picked.provider));
  if (!login) return;

  const { model, overridden_by } = await connection.call("auth.login", login);
  await chat.useModel(model);
  if (overridden_by) {
    const warning = `Saved, but ${overridden_by} is set in the editor's environment and comes first. Unset it and restart.`;
    void window.showWarningMessage(withoutLinks(warning));
  }
  if (chat.root) await offerRegistries(connection, chat.root);
}

/** The last step of the first run, for a project that is opened later. */
export async function allowRegistries(chat: Chat): Promise<void> {
  const connection = await chat.connection();
  if (chat.root && (await offerRegistries(connection, chat.root))) return;
  void window.showInformationMessage("No package registry of this project is left to allow.");
}

/** Undefined if the user leaves a box with Escape. */
async function askForLogin(provider: Provider): Promise<InputOf<"auth.login"> | undefined> {
  const login: InputOf<"auth.login"> = { provider: provider.id, keep_other_servers: true };
  if (provider.needs_server) {
    const { has_usual_address: isOptional } = provider;
    const isValid = (text: string): boolean => (text ? /^https?:\/\//i.test(text) && URL.canParse(text) : isOptional);
    login.base_url = await ask(
      "The server's base URL",
      isOptional ? "Empty for the one that is set, or else its usual one" : "http://127.0.0.1:8080/v1",
      (text) => (isValid(text) ? undefined : "Enter an address that starts with http or https."),
    );
    if (login.base_url === undefined) return undefined;
    login.model = await ask("The model's name on that server", "qwen3-coder", required);
    if (login.model === undefined) return undefined;
  }
  login.api_key = await window.showInputBox({
    title: TITLE,
    prompt: provider.needs_key
      ? `Your ${provider.label} API key`
      : "The API key, if the server needs one. Empty keeps the key that is stored for this server",
    password: true,
    ignoreFocusOut: true,
    validateInput: provider.needs_key ? (text) => required(text.trim()) : undefined,
  });
  return login.api_key === undefined ? undefined : login;
}

function ask(
  prompt: string,
  example: string,
  check: (text: string) => string | undefined,
): Thenable<string | undefined> {
  return window.showInputBox({
    title: TITLE,
    prompt,
    placeHolder: example,
    ignoreFocusOut: true,
    validateInput: (text) => check(text.trim()),
  });
}

function required(text: string): string | undefined {
  return text ? undefined : "This cannot be empty.";
}
