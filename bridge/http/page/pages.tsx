import type { JSX } from "preact";

export interface Filtering {
  /** The same list with other filters, from its first page. An empty value takes a filter off. */
  linkTo: (changes: Record<string, string>) => string;
  filterBy: (name: string) => (event: { currentTarget: { value: string } }) => void;
}

export function filteringAt(place: URLSearchParams): Filtering {
  const linkTo: Filtering["linkTo"] = (changes) => {
    const entries = Object.entries({ ...Object.fromEntries(place), after: "", ...changes });
    return `#${new URLSearchParams(entries.filter(([, value]) => value))}`;
  };
  return { linkTo, filterBy: (name) => (event) => location.replace(linkTo({ [name]: event.currentTarget.value })) };
}

export function Pages({ place, next }: { place: URLSearchParams; next: string | null | undefined }): JSX.Element {
  const { linkTo } = filteringAt(place);
  return (
    <p class="pages">
      {place.has("after") && <a href={linkTo({})}>Latest</a>}
      {next && (
        <a href={linkTo({ after: next })} onClick={() => scrollTo(0, 0)}>
          Older
        </a>
      )}
    </p>
  );
}
