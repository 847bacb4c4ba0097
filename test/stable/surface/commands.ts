import type { Argument, Command, Option } from "commander";
import { type Entry, entry, type Surface } from "./tree.ts";

/** The command and all below it, hidden ones too. */
export function commandsOf(command: Command, above = "command"): Surface {
  const heading = `${above} ${command.name()}`;
  const flags = command.options.map((option) => [option.long ?? option.flags, flagOf(option)] as const);
  const operands = command.registeredArguments.map(
    (each, index) => [`argument ${index + 1}`, operandOf(each)] as const,
  );
  const { _defaultCommandName: usual } = command as unknown as { _defaultCommandName: string | null };
  const facts = [...command.aliases().map((alias) => `alias ${alias}`), usual !== null && `default ${usual}`];
  return Object.assign(
    { [heading]: entry(facts, Object.fromEntries([...flags, ...operands])) },
    ...command.commands.map((child) => commandsOf(child, heading)),
  ) as Surface;
}

function flagOf(option: Option): Entry {
  return entry([
    !option.mandatory && "optional",
    !option.required && "switch",
    ...(option.required || option.optional ? valueOf(option) : []),
    option.long !== undefined && option.short !== undefined && `alias ${option.short}`,
  ]);
}

function operandOf(argument: Argument): Entry {
  return entry([!argument.required && "optional", ...valueOf(argument)]);
}

function valueOf({ argChoices, variadic, defaultValue }: Option | Argument): (string | false)[] {
  return [
    ...(argChoices?.map((value) => JSON.stringify(value)) ?? ["string"]),
    variadic && "many",
    defaultValue !== undefined && `default ${JSON.stringify(defaultValue === process.cwd() ? "." : defaultValue)}`,
  ];
}
