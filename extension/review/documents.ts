import { basename } from "node:path";
import { commands, type Disposable, type Tab, TabInputText, TabInputTextDiff, Uri, window, workspace } from "vscode";
import type { FilePreview } from "../../core/schema/file-preview.ts";
import { currentText } from "../editor/buffers.ts";
import { type Sides, sidesOf } from "./texts.ts";

/** What waits for an answer has a scheme of its own, so that menus can tell it apart. */
export const SCHEMES = { proposed: "palyra-proposed", made: "palyra-made" };

/** Where a diff opens: with the focus, in front without the focus, or as a tab behind the visible editor. */
export type Placement = keyof typeof PLACEMENTS;

const PLACEMENTS = {
  focused: { preview: true },
  front: { preview: true, preserveFocus: true },
  // A preview would replace the user's own preview tab, which may be the visible one.
  background: { preview: false, preserveFocus: true, background: true },
};

/** The read-only documents that diff editors show. `owner` is an approval's id, or a key for an edit that is over. */
export class DiffDocuments implements Disposable {
  readonly #texts = new Map<string, string>();
  readonly #subscriptions: Disposable[];

  constructor() {
    const provider = { provideTextDocumentContent: (uri: Uri) => this.#texts.get(uri.toString()) ?? "" };
    this.#subscriptions = [
      ...Object.values(SCHEMES).map((scheme) => workspace.registerTextDocumentContentProvider(scheme, provider)),
      window.tabGroups.onDidChangeTabs(({ closed }) => this.#forget(closed)),
    ];
    // A reloaded window brings back its tabs, but their texts are gone.
    void closeTabs(() => true);
  }

  async openDiff(scheme: string, owner: string, file: FilePreview, placement: Placement): Promise<[Uri, Sides]> {
    const current = file.texts ? "" : await currentText(file.moved_from ?? file.path).catch(() => "");
    const sides = sidesOf(file, current ?? "");
    const note = file.hunks.length === 0 ? `(${file.remark ?? file.operation})` : "";
    const side = (name: string, text: string): Uri => {
      const query = new URLSearchParams({ owner, file: file.id, side: name }).toString();
      return this.#put(Uri.file(file.path).with({ scheme, query }), text || note);
    };
    const [before, after] = [side("before", sides.before), side("after", sides.after)];
    const title = `${basename(file.path)} (${scheme === SCHEMES.proposed ? "proposed" : "as it was proposed"})`;
    await commands.executeCommand("vscode.diff", before, after, title, PLACEMENTS[placement]);
    return [after, sides];
  }

  /** A command may be too long for any list or box. */
  async openText(owner: string, name: string, text: string): Promise<void> {
    const query = new URLSearchParams({ owner }).toString();
    const uri = this.#put(Uri.from({ scheme: SCHEMES.made, path: `/${name}`, query }), text);
    await window.showTextDocument(uri, { preview: true });
  }

  dispose(): void {
    for (const subscription of this.#subscriptions) subscription.dispose();
  }

  #put(uri: Uri, text: string): Uri {
    this.#texts.set(uri.toString(), text);
    return uri;
  }

  #forget(closed: readonly Tab[]): void {
    const open = new Set(allTabs().flatMap(urisOf).map(String));
    for (const uri of closed.flatMap(urisOf).map(String)) if (!open.has(uri)) this.#texts.delete(uri);
  }
}

export function addressOf(uri: Uri | undefined): { owner: string; fileId: string } | undefined {
  if (!uri || !Object.values(SCHEMES).includes(uri.scheme)) return undefined;
  const query = new URLSearchParams(uri.query);
  return { owner: query.get("owner") ?? "", fileId: query.get("file") ?? "" };
}

/** The tab's document, or a diff's right side and then its left. */
export function urisOf({ input }: Tab): Uri[] {
  if (input instanceof TabInputTextDiff) return [input.modified, input.original];
  return input instanceof TabInputText ? [input.uri] : [];
}

export function tabsOf(isOwner: (owner: string) => boolean): Tab[] {
  return allTabs().filter((tab) => {
    const address = addressOf(urisOf(tab)[0]);
    return address && isOwner(address.owner);
  });
}

export async function closeTabs(isOwner: (owner: string) => boolean): Promise<void> {
  await window.tabGroups.close(tabsOf(isOwner), true);
}

function allTabs(): Tab[] {
  return window.tabGroups.all.flatMap((group) => group.tabs);
}
