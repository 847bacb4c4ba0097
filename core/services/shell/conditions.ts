import type * as Bash from "unbash";
import { forEachChild } from "unbash";
import { type Inspection, shown } from "./inspection.ts";
import { allKnown, type Word } from "./part.ts";
import { checkArithmetic, expandValue, type Expansion, inspectExpansions } from "./words.ts";

const FILE_TEST = /^-[abcdefghkprsuwxGLNOS]$/;
const FILE_COMPARISON = /^-(nt|ot|ef)$/;
const NUMBER_COMPARISON = /^-(eq|ne|lt|le|gt|ge)$/;
/** These evaluate an array subscript in their operand, which can run code. */
const VARIABLE_TEST = /^-[vR]$/;

function lookAt(path: Word, inspection: Inspection): void {
  if (path === undefined) inspection.askToRead("It tests a file that is known only when it runs.");
  else inspection.look(path);
}

/** `test` and `[`. `whole` says that no unknown word can turn into several. */
export function inspectTest(args: Word[], whole: boolean, inspection: Inspection): void {
  if (!allKnown(args) && !(whole && comparesText(args))) {
    return inspection.giveUp("It has a test whose operators are known only when it runs.");
  }
  for (const [at, arg = ""] of args.entries()) {
    if (VARIABLE_TEST.test(arg)) inspection.giveUp(`The test ${shown(arg)} can run code.`);
    if (FILE_COMPARISON.test(arg)) lookAt(args[at - 1] ?? ".", inspection);
    if (FILE_TEST.test(arg) || FILE_COMPARISON.test(arg)) lookAt(args[at + 1] ?? ".", inspection);
  }
}

/** In these shapes, bash takes an operand for text whatever its value. */
function comparesText(args: Word[]): boolean {
  const [first = "", second = ""] = args;
  if (args.length === 2) return /^-[nz]$/.test(first);
  return args.length === 3 && (/^(==?|!=)$/.test(second) || NUMBER_COMPARISON.test(second));
}

/** The inside of `[[ … ]]`. */
export function inspectCondition(node: Bash.SyntaxNode, expansion: Expansion): void {
  const { inspection } = expansion;
  if (node.type === "TestUnary") {
    const operand = expandValue(node.operand, expansion);
    if (VARIABLE_TEST.test(node.operator)) inspection.giveUp(`The test ${shown(node.operator)} can run code.`);
    if (FILE_TEST.test(node.operator)) lookAt(operand, inspection);
  } else if (node.type === "TestBinary") {
    for (const side of [node.left, node.right]) {
      if (FILE_COMPARISON.test(node.operator)) lookAt(expandValue(side, expansion), inspection);
      else if (!NUMBER_COMPARISON.test(node.operator)) inspectExpansions(side, expansion);
      else if (side.text !== "$?") checkArithmetic(expandValue(side, expansion) ?? side.text, inspection);
    }
  } else {
    forEachChild(node, (child) => inspectCondition(child, expansion));
  }
}
