import type { JSX } from "preact";
import { filteringAt } from "./place.ts";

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
