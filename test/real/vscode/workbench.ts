import { palyraHome } from "../../support/home.ts";
import { codeServer } from "./code-server.ts";

/** A user with the .vsix installed, a project open and the chat in view. See palyraHome and codeServer for options. */
export async function workbench({
  settings,
  trust,
  programs,
  under,
  proxy,
  makeHome = palyraHome,
  open = ({ root }) => root,
  ...options
} = {}) {
  const home = await makeHome(options);
  const editor = await codeServer({ env: home.env, settings, trust, programs, under, proxy });
  const { page } = editor;
  // A routine's review is a webview too, and comes later.
  const chat = page.locator("iframe.webview.ready").first().contentFrame().frameLocator("#active-frame");
  const box = chat.getByLabel("Message Palyra");
  const quickInput = page.locator(".quick-input-widget .quick-input-box input");
  const row = (text) => page.locator(".quick-input-list .monaco-list-row", { hasText: text }).first();

  const user = {
    ...home,
    page,
    chat,
    box,
    quickInput,
    row,
    agentPid: () => editor.agentPid(),
    toast: page.locator(".notification-toast", { hasText: "Deny" }),
    waiting: page.locator(".statusbar-item", { hasText: /Palyra: \d+ waiting/ }),
    badge: page.locator('.activitybar .action-item:has([aria-label^="Palyra"]) .badge-content'),
    button: (name) => chat.getByRole("button", { name, exact: true }),
    sees: (text) => chat.getByText(text).first().waitFor(),
    showChat: () => page.locator(".activitybar").getByRole("tab", { name: "Palyra" }).click(),

    /** Answers the input box that shows `prompt`. */
    enter: async (prompt, text) => {
      await page.locator(".quick-input-widget", { hasText: prompt }).waitFor();
      await quickInput.fill(text);
      await quickInput.press("Enter");
    },

    async send(text) {
      await box.fill(text);
      await box.press("Enter");
    },

    async command(title) {
      await page.locator(".statusbar").click({ position: { x: 600, y: 10 } });
      await page.keyboard.press("F1");
      await quickInput.fill(`>${title}`);
      await row(title).click();
    },

    async openFile(name) {
      await user.command("Go to File...");
      await quickInput.fill(name);
      await row(name.split("/").at(-1)).click();
      await page.locator(`.editor-instance .monaco-editor[data-uri$="${name}"]`).waitFor();
    },
  };
  await editor.open(open(home.project));
  if (trust) await page.getByRole("button", { name: /^No, I don't trust/ }).click();
  await user.showChat();
  return user;
}
