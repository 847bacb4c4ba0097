import { archiveTables } from "../features/archive/tables.ts";
import { channelTables } from "../features/channels/tables.ts";
import { deviceTables } from "../features/devices/tables.ts";
import { remoteTables } from "../features/remote/tables.ts";
import {
  eventQueueColumns,
  landingColumns,
  parkingColumns,
  pollingIndexes,
  routineTables,
  stepColumns,
  taskColumns,
} from "../features/routines/tables.ts";
import { workerResumeTables, workerTables } from "../features/routines/workers/tables.ts";
import type { Migration } from "../platform/store/migrate.ts";
import { storeTables } from "../platform/store/tables.ts";
import { approvalIndexes, approvalTables } from "../services/inbox/tables.ts";
import { memoryTables } from "../services/memory/tables.ts";
import { providerTables } from "../services/models/tables.ts";
import { parkedRunColumns, runOriginColumns, runTables } from "../services/sessions/runs/tables.ts";
import { sessionTables, threadTables } from "../services/sessions/tables.ts";
import { ledgerColumns, usageTables } from "../services/usage/tables.ts";
import { recoveryTables } from "../services/workspace/commit/tables.ts";
import {
  attributionTables,
  gitChangeTables,
  patchOriginColumns,
  workspaceTables,
} from "../services/workspace/tables.ts";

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
  {
    sql: [
      threadTables,
      taskColumns,
      landingColumns,
      patchOriginColumns,
      ledgerColumns,
      approvalIndexes,
      parkedRunColumns,
      parkingColumns,
      stepColumns,
      workerResumeTables,
      pollingIndexes,
    ].join(""),
    minCompatible: 6,
  },
];
