// A way in checks a typed `/name` before it sends it, so that it can keep the text for the user to correct.
export { assertKnownCommand, isUnknownCommand } from "../agent/commands/unknown-command.ts";
