import type { SdkLogger } from "@modelcontextprotocol/client";
import manifest from "../../../package.json" with { type: "json" };

export const CLIENT_INFO = { name: "palyra", title: "Palyra", version: manifest.version };

/** The library would write to the console, across the terminal interface. What matters reaches us as an error. */
export const QUIET: SdkLogger = { debug() {}, warn() {} };
