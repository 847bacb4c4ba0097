import { MaskedStream, type Masker } from "../masking/masker.ts";
import type { Child, Exit } from "./child.ts";

/** Gives `onText` what the child prints, with secrets masked, until it has ended. */
export function readOutput(child: Child, masker: Masker, onText: (text: string) => void): Promise<Exit> {
  const pass = (text: string): void => {
    if (text) onText(text);
  };
  const streams = [child.stdout, child.stderr].map((source) => {
    const stream = new MaskedStream(masker);
    source.setEncoding("utf8").on("data", (piece: string) => pass(stream.write(piece)));
    return stream;
  });
  return child.ended.finally(() => {
    for (const stream of streams) pass(stream.end());
  });
}
