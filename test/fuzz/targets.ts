import { patches } from "./patches.ts";
import { schedules } from "./schedules.ts";
import { shell } from "./shell.ts";
import { shim } from "./shim.ts";

/**
 * Each target sets itself up and gives its properties. `check` throws if a property does not hold for one of its
 * `cases`, and `share` is how many of those it gets, against the target's other properties.
 */
export const TARGETS = { patches, schedules, shell, shim };

/** For one round, in which a `share` of 1 stands for 100 cases. */
export const casesOf = ({ share }) => Math.ceil(share * 100);
