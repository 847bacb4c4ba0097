import { approvalTables } from "../approvals/tables.ts";
import { archiveTables } from "../archive/tables.ts";
import { channelTables } from "../channels/tables.ts";
import { deviceTables } from "../devices/tables.ts";
import { memoryTables } from "../memory/tables.ts";
import { providerTables } from "../providers/tables.ts";
import { remoteTables } from "../remote/tables.ts";
import { eventQueueColumns, routineTables } from "../routines/tables.ts";
import { runOriginColumns, runTables } from "../runs/tables.ts";
import { sessionTables } from "../sessions/tables.ts";
import { usageTables } from "../usage/tables.ts";
import { workerTables } from "../workers/tables.ts";
import { recoveryTables } from "../workspace/commit/tables.ts";
import { attributionTables, gitChangeTables, workspaceTables } from "../workspace/tables.ts";
import type { Migration } from "./migrate.ts";
import { storeTables } from "./tables.ts";

/** The format version is the length of this list. A released entry never changes: append one that only adds. */
export const migrations: Migration[] = [
  {
    sql: [
      sessionTables,
      runTables,
      approvalTables,
      workspaceTables,
      usageTables,
      providerTables,
      memoryTables,
      remoteTables,
      storeTables,
    ].join(""),
  },
  { sql: routineTables },
  { sql: channelTables + deviceTables },
  { sql: workerTables + archiveTables },
  { sql: attributionTables + gitChangeTables + recoveryTables + eventQueueColumns + runOriginColumns },
];
