import { truncateToWidth, visibleWidth, wrapTextWithAnsi } from "@earendil-works/pi-tui";

/** Wraps printable `text` behind `mark`, with the later lines indented to match. */
export function hang(mark: string, text: string, width: number): string[] {
  const indent = " ".repeat(visibleWidth(mark));
  const lines = wrapTextWithAnsi(text.replaceAll("\t", "   "), Math.max(2, width - indent.length));
  return lines.map((line, index) => (index === 0 ? mark : indent) + line);
}

/** The renderer throws on a line that is wider than the terminal, so every line passes through here. */
export function fit(lines: readonly string[], width: number): string[] {
  return lines.map((line) => (visibleWidth(line) > width ? truncateToWidth(line, width, "…") : line));
}
