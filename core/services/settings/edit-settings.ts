import { statSync } from "node:fs";
import { patch } from "@decimalturn/toml-patch";
import { readSettingsText, replaceFile } from "../../base/whole-files.ts";
import { parseToml } from "../../platform/config/load-settings.ts";
import type { Services } from "../../platform/services.ts";

/** The parts of the settings file that Palyra itself writes. */
interface Editable {
  model?: string;
  providers?: Record<
    string,
    { kind?: string; base_url?: string; auth_profile?: string; models?: Record<string, object> }
  >;
  auth_profiles?: Record<string, object>;
  mcp_servers?: Record<string, object>;
}

/** Changes the user's settings file, keeping its comments and layout. */
export function editSettings({ store, paths: { configFile } }: Services, edit: (settings: Editable) => void): void {
  // The store's write lock makes processes take turns, so that none overwrites another's change.
  store.transaction(() => {
    const before = readSettingsText(configFile);
    const settings = parseToml(before, configFile) as Editable;
    edit(settings);
    const after = patch(before, settings, { inlineTableStart: 3, trailingNewline: 1 });
    parseToml(after, configFile);
    replaceFile(configFile, after, statSync(configFile, { throwIfNoEntry: false })?.mode ?? 0o600);
  });
}
