// `slice` counts UTF-16 units, so it can split an emoji. The half that remains is shown as U+FFFD.

/** The start of `text`: at most `length` units, in whole characters. */
export function startOf(text: string, length: number): string {
  return text.slice(0, isInsideCharacter(text, length) ? length - 1 : length).toWellFormed();
}

/** The end of `text`: at most `length` units, in whole characters. */
export function endOf(text: string, length: number): string {
  const from = Math.max(0, text.length - length);
  return text.slice(isInsideCharacter(text, from) ? from + 1 : from).toWellFormed();
}

function isInsideCharacter(text: string, index: number): boolean {
  return (text.codePointAt(index - 1) ?? 0) > 0xffff;
}
