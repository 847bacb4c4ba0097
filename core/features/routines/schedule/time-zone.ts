import { PalyraError, unlessItFails } from "../../../base/errors.ts";

/** `Intl` takes abbreviations too, but guesses: its BST is Bangladesh's. */
const NAME = /^(utc|gmt|.+\/.+)$/i;

export function readTimeZone(typed: string): string {
  const name = typed.trim().replaceAll(" ", "_");
  const known = NAME.test(name) ? knownAs(name) : undefined;
  if (known === undefined) {
    throw new PalyraError(
      "invalid",
      `"${typed}" is not a time zone. Give an IANA name, such as Europe/Prague, or UTC.`,
    );
  }
  // `Intl` fixes the letter case, but also turns Kyiv back into Kiev.
  return known.toLowerCase() === name.toLowerCase() ? known : name;
}

/** The date on that zone's calendar, as its midnight in UTC, where all days are equally long. */
export function dateIn(timeZone: string, time: number): Date {
  return new Date(`${new Date(time).toLocaleDateString("en-US", { timeZone })} UTC`);
}

function knownAs(timeZone: string): string | undefined {
  return unlessItFails(() => new Intl.DateTimeFormat("en", { timeZone }).resolvedOptions().timeZone);
}

/** `Intl` names none for a TZ that it does not know, so the refusal quotes that. */
export function ownTimeZone(): string {
  return new Intl.DateTimeFormat().resolvedOptions().timeZone || (process.env.TZ ?? "");
}
