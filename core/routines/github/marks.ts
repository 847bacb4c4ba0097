/** What Palyra puts on GitHub names its execution, so that the event which comes back is known for its own. */
const MARK = /palyra[:/]([0-9a-f-]{36})/;

export function branchOf(executionId: string): string {
  return `palyra/${executionId}`;
}

/** A model's words, so that they notify nobody and load no image. */
export function bodyFor(executionId: string, text: string): string {
  const inert = text
    .slice(0, 60_000)
    .toWellFormed()
    .replace(/(?<![\w`])@(?=\w)/g, "@\u2060")
    .replace(/!\[|<(?=img|picture)/gi, "\\$&");
  return `${inert.replace(new RegExp(MARK, "g"), "$1")}\n\n<!-- palyra:${executionId} -->`;
}

export function originIn(...texts: (string | null | undefined)[]): string | undefined {
  return MARK.exec(texts.join("\n"))?.[1];
}
