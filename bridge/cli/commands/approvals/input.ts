import type { Command } from "commander";
import type { InputOf } from "../../../../core/app/operations.ts";

interface FilterOptions {
  pending?: boolean;
  subjectType?: string;
  principal?: string;
  decision?: string;
  since?: string;
  until?: string;
}

export function filtersOf(command: Command): Omit<InputOf<"approvals.export">, "after"> {
  const { pending, subjectType, principal, decision, since, until } = command.opts<FilterOptions>();
  return { pending, subject_type: subjectType, principal, decision, since, until };
}

export function ttlOf(command: Command): number | string | undefined {
  const { ttl, ttlMs } = command.opts<{ ttl?: number; ttlMs?: string }>();
  return ttl ?? ttlMs;
}
