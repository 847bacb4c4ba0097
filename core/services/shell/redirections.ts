import { basename, join } from "node:path";
import type * as Bash from "unbash";
import { realPath, statOf } from "../../base/disk.ts";
import { OUTPUT_STREAM, shown } from "./inspection.ts";
import type { Redirection } from "./part.ts";
import { expandWord, type Expansion, inspectExpansions } from "./words.ts";

/** `2>&1`, `>/dev/null` and the like. */
export function isHarmless({ operator, target }: Redirection): boolean {
  if (operator.includes("<")) return target === "/dev/null";
  return OUTPUT_STREAM.test(target) || (operator.endsWith("&") && /^[12-]$/.test(target));
}

/** A file directly in /tmp, and no link, so that a rule which names it cannot be led anywhere else. */
function isScratchFile(path: string): boolean {
  return /^\/tmp\/[^/]+$/.test(path) && realPath(path) === join(realPath("/tmp"), basename(path));
}

export function inspectRedirection(node: Bash.Redirection, expansion: Expansion): void {
  const { inspection } = expansion;
  const descriptor = node.descriptor?.type === "FileDescriptor" ? String(node.descriptor.value) : "";
  const isInput = node.operator.startsWith("<");
  // Through /dev/stdout, a file that is open for reading on descriptor 1 can be opened again for writing.
  if (node.descriptor && !(isInput ? /^0$/ : /^[12]$/).test(descriptor)) {
    inspection.giveUp("It redirects an unusual file descriptor.");
  }
  if (node.type !== "Redirect") {
    inspection.barRules();
    if (node.type === "HereDoc" && !node.delimiter?.quoted && node.body.text.includes("\\\n")) {
      // Bash joins the lines before it looks for the delimiter or for expansions.
      inspection.giveUp("It has a here-document with continued lines.");
    }
    return inspectExpansions(node, expansion);
  }

  const [target, ...others] = node.target ? expandWord(node.target, expansion) : [];
  if (target === undefined || others.length > 0) {
    return inspection.giveUp("It redirects to or from a file that is known only when it runs.");
  }
  const redirection = { operator: descriptor + node.operator, target };
  if (isHarmless(redirection)) return;
  if (node.operator.endsWith("&") && /^(\d+-?|-)$/.test(target)) {
    return inspection.giveUp("It redirects an unusual file descriptor.");
  }
  // Bash expands the target of `>&` a second time.
  if (node.operator === ">&" && /[^\w./-]/.test(target))
    inspection.giveUp(`${shown(target)} can run code after \`>&\`.`);

  inspection.redirections.push(redirection);
  if (!inspection.isInside(target) && (isInput || !isScratchFile(target))) inspection.barRules();
  if (isInput) inspection.read(target);
  if (node.operator !== "<") inspection.write(target);
  // `grep -r x /dev/stdin < .` would search the folder unseen.
  if (statOf(inspection.locate(target) ?? "")?.isDirectory()) inspection.giveUp(`${shown(target)} is a folder.`);
}
