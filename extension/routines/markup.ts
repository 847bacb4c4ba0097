import { visible } from "../approvals/wording.ts";

/** HTML that `html` made. Anything else that is put into a page is text. */
export class Markup {
  readonly source: string;

  constructor(source: string) {
    this.source = source;
  }
}

type Piece = Markup | string | false | null | undefined | Piece[];

export function html(literals: TemplateStringsArray, ...pieces: Piece[]): Markup {
  return new Markup(literals.map((literal, index) => literal + sourceOf(pieces[index])).join(""));
}

function sourceOf(piece: Piece): string {
  if (piece instanceof Markup) return piece.source;
  if (Array.isArray(piece)) return piece.map(sourceOf).join("");
  const text = (piece || "").replaceAll("\r\n", "\n").replace(/[^\n\t]+/g, visible);
  return text.replace(/[&<>"']/g, (sign) => `&#${sign.charCodeAt(0)};`);
}
