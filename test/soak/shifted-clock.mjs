// A preload of the built program: its clock is ahead by the milliseconds in the file CLOCK_SHIFT. Timers are not, as
// when a system's clock is set.
import { readFileSync } from "node:fs";

const now = Date.now;
Date.now = () => now() + Number(readFileSync(process.env.CLOCK_SHIFT, "utf8"));
