import { type Inspection, shown } from "./inspection.ts";
import { list } from "./part.ts";

const ALONE = list(`( ) ! , -a -and -o -or -not -print -print0 -ls -prune -quit -empty -true -false -depth -xdev -mount
  -readable -writable -executable`);
const WITH_TEXT = list(`-name -iname -path -ipath -wholename -lname -regex -iregex -regextype -type -xtype -size -perm
  -maxdepth -mindepth -mtime -mmin -atime -amin -ctime -cmin -newermt -user -group -links -printf`);
const WITH_PATH = list("-newer -samefile");
const WITH_OUTPUT = list("-fprint -fprint0 -fprintf -fls");

export function inspectFind(args: string[], inspection: Inspection): void {
  const first = args.findIndex((arg) => /^(-.|[(!]$)/s.test(arg));
  const named = first < 0 ? args : args.slice(0, first);
  const starts = named.length > 0 ? named : ["."];
  const ahead = args.slice(named.length).reverse();
  for (let word = ahead.pop(); word !== undefined; word = ahead.pop()) {
    if (WITH_TEXT.includes(word)) ahead.pop();
    else if (WITH_PATH.includes(word)) inspection.look(ahead.pop() ?? ".");
    else if (!ALONE.includes(word)) inspection.ask(`${shown(`find ${word}`)} is not known to be read-only.`);
    if (word === "-delete") for (const start of starts) inspection.write(start);
    if (WITH_OUTPUT.includes(word)) inspection.write(ahead.pop() ?? ".");
  }
  for (const start of starts) inspection.look(start);
}
