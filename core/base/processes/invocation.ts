export type Invocation = [program: string, args: string[]];

/** The exit code where there is no such program, on every system. */
export const NOT_FOUND = 127;
