import { firstWhere } from "../../base/bisect.ts";
import type { Block, Post } from "../../schema/chat-post.ts";

type Fits = (blocks: Block[]) => boolean;

/** More than any platform's message holds. */
const LONGEST_PIECE = 16_384;
const LENGTHS = Uint16Array.from({ length: LONGEST_PIECE }, (_, index) => index + 1);
/** The best first. */
const BREAKS = ["\n\n", "\n", " "];

/**
 * A post as messages that each fit, with its buttons on the last. Code that does not fit beside what precedes it starts
 * a message, and is cut only if it is longer than a whole one, between lines. Each piece is then a code block of its own.
 */
export function pagesOf({ blocks, buttons }: Post, fits: Fits): Post[] {
  const pages: Block[][] = [];
  let page: Block[] = [];
  for (let block of blocks) {
    while (block.text.trim() && !(block.text.length <= LONGEST_PIECE && fits([...page, block]))) {
      const [head, rest] = cut(block, page, fits);
      pages.push(head.trim() ? [...page, { ...block, text: head }] : page);
      [page, block] = [[], { ...block, text: rest }];
    }
    if (block.text.trim()) page.push(block);
  }
  const filled = [...pages, page].filter((some) => some.length > 0);
  return filled.map((some, index) => ({ blocks: some, ...(index === filled.length - 1 && { buttons }) }));
}

/** As much of the block as is best put on `page`, and the rest. */
function cut(block: Block, page: Block[], fits: Fits): [string, string] {
  const { type, text } = block;
  if (type === "code" && page.length > 0) return ["", text];
  const holds = (length: number): boolean => fits([...page, { ...block, text: text.slice(0, length) }]);
  const most = firstWhere(LENGTHS.subarray(0, text.length), (length) => !holds(length));

  for (const mark of type === "code" ? ["\n"] : BREAKS) {
    const at = text.lastIndexOf(mark, most);
    // Markup that is left open takes more room than when it is closed, so even a shorter text may not fit.
    if (at > (type === "code" ? 0 : most / 2) && holds(at)) return [text.slice(0, at), text.slice(at + mark.length)];
  }
  if (page.length > 0) return ["", text];
  const partsCharacter = (text.codePointAt(most - 1) ?? 0) > 0xffff;
  const at = Math.max(most - Number(partsCharacter), 1);
  return [text.slice(0, at), text.slice(at)];
}
