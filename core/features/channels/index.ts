// What `bridge` may know of channels, beyond their operations.
export type { LogEntry } from "./log.ts";
export type { RouterRule } from "./rules.ts";
export type { ChannelStatus } from "./status.ts";
