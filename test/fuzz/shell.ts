// No command that is made here is ever run. One writes because of how it was put together.
import assert from "node:assert/strict";
import fc from "fast-check";
import { matchesPattern, suggestPattern, validatePattern } from "../../core/services/shell/patterns.ts";
import { CONSTRUCTS, TOKENS } from "../services/approvals/shell/grammar.ts";
import { NEVER_ASK } from "../services/approvals/shell/never-ask.ts";
import { workspace } from "../services/approvals/shell/workspace.ts";
import { mutated, stretched, stretches } from "./mutate.ts";
import { unlessRefused } from "./refusal.ts";

const STRETCHED_LENGTH = 95_000;
const MAX_PATTERN_LENGTH = 2000;
const oneOf = (...all) => fc.constantFrom(...all);
const joined = (...parts) => fc.tuple(...parts).map((texts) => texts.join(""));

/** A program, the words that make it write, and harmless ones that may stand before or after those. */
const WRITERS = [
  ["touch", [["out"]], [["-c"]]],
  ["tee", [["out"]], [["-a"]]],
  [
    "sort",
    [["-o", "out"], ["-oout"], ["-ruo", "out"], ["--output=out"], ["--out", "out"]],
    [["-k", "1"], ["-t,"], ["README.md"]],
  ],
  [
    "uniq",
    [
      ["README.md", "out"],
      ["-", "out"],
    ],
    [["-c"], ["-f", "1"], ["-w1"]],
  ],
  [
    "xxd",
    [
      ["README.md", "out"],
      ["-", "out"],
      ["-l", "1", "README.md", "out"],
      ["-ps", "README.md", "out"],
    ],
    [],
  ],
  [
    "tree",
    [
      ["-o", "out"],
      ["-ao", "out"],
      ["-Lo", "1", "out"],
      ["-R", "-L", "1", "-H", "."],
    ],
    [["-a"], ["-I", "x"]],
  ],
  [
    "sed",
    [
      ["-i", "p", "README.md"],
      ["-ni", "p", "README.md"],
      ["--in-pl", "p", "README.md"],
    ],
    [["-E"], ["-s"]],
  ],
  ["file", [["-C", "-m", "README.md"], ["--compile"]], [["-b"]]],
  [
    "find",
    [["-delete"], ["-fprint", "out"], ["-fls", "out"], ["-exec", "touch", "out", ";"]],
    [["-name", "*"], ["-true"]],
  ],
  [
    "rg",
    [
      ["--pre", "rm", "x"],
      ["--pre=rm", "x"],
    ],
    [["-n"], ["-g", "*.ts"]],
  ],
  ["git diff", [["--output=out"], ["--output", "out"]], [["--stat"], ["-U1"], ["-S", "x"], ["--color"]]],
  ["git log", [["--output=out"]], [["-n", "1"], ["--pretty"], ["-3"], ["--grep", "x"]]],
  ["git branch", [["new"], ["-D", "old"], ["-m", "new"]], [["-v"], ["--color"], ["--sort=refname"]]],
  ["git tag", [["new"], ["-d", "old"]], [["--sort=refname"]]],
  [
    "git config",
    [
      ["user.name", "x"],
      ["--unset", "user.name"],
    ],
    [["--local"]],
  ],
  [
    "git symbolic-ref",
    [
      ["HEAD", "refs/heads/x"],
      ["-d", "refs/x"],
    ],
    [["-q"]],
  ],
  [
    "git reflog",
    [
      ["expire", "--all"],
      ["delete", "HEAD@{1}"],
    ],
    [],
  ],
  ["git stash", [[], ["drop"]], []],
];

const byFlags = oneOf(...WRITERS).chain(([program, writing, harmless]) => {
  const extra = fc.subarray(harmless).map((all) => all.flat());
  return fc.tuple(extra, oneOf(...writing), extra).map((words) => [...program.split(" "), ...words.flat()]);
});

const sedScripts = joined(
  oneOf("", "p;", "s/a/b/;", "s|[/]|\\||g\n", "/[;}]/d;", "1{p};", "s#a\\##b#;", "# c\n"),
  oneOf("", "1", "$", "/a/", "/[/]/", "/\\//I,+2", "1!", "\\,a,"),
  oneOf(
    "w out",
    "wout",
    "W out",
    "s/a/b/w out",
    "s/[/]/b/gw out",
    "s|a|\\||w p",
    "s/a/b/w /p",
    "e touch out",
    "{w out\n}",
  ),
);
const awkPrograms = joined(
  oneOf("", "/a|b/ ", "$1 > 1 ", "BEGIN ", "# print\n"),
  oneOf("{", "{ x = 1; ", "{ if (1 > 0) "),
  oneOf(
    'print > "out"',
    'printf("a") >> "out"',
    'print $1,\n$2 > "out"',
    'print | "tee out"',
    'system ("touch out")',
    '"touch out" | getline',
  ),
  oneOf("}"),
);
const byScript = fc.oneof(
  fc
    .tuple(oneOf([], ["-n"], ["-e"], ["-ne"], ["-e", "p", "-e"], ["--"]), sedScripts)
    .map((words) => ["sed", ...words.flat(), "README.md"]),
  fc
    .tuple(oneOf([], ["-F:"], ["-v", "a=1"], ["--"], ["-e"]), awkPrograms)
    .map((words) => ["awk", ...words.flat(), "README.md"]),
);

const inQuotes = (text) => `'${text.replaceAll("'", "'\\''")}'`;
const plain = (text) => (/^[\w./=,:-]*$/.test(text) ? text : inQuotes(text));
/** Ways to write a piece of a word, which bash reads as the same characters. */
const SPELLINGS = [
  plain,
  inQuotes,
  (text) => `"${text.replace(/["$`\\]/g, "\\$&")}"`,
  (text) => text.replace(/[^]/g, (character) => (character === "\n" ? "'\n'" : `\\${character}`)),
  (text) => `$'${text.replace(/['\\]/g, "\\$&").replaceAll("\n", "\\n")}'`,
  (text) => `$'${text.replace(/[^]/g, (character) => `\\x${character.charCodeAt(0).toString(16).padStart(2, "0")}`)}'`,
  (text) => `\\\n${plain(text)}`,
  (text) => `\${unset}${plain(text)}`,
];
const spelling = fc.oneof({ arbitrary: oneOf(0), weight: 3 }, fc.nat(SPELLINGS.length - 1));
const split = fc.tuple(fc.nat(30), spelling, spelling);
const respelled = fc.oneof(byFlags, byFlags, byScript).chain((words) =>
  fc.tuple(...words.map(() => split)).map((splits) =>
    words.map((word, index) => {
      const [at, first, second] = splits[index];
      const cut = at % (word.length + 1);
      return SPELLINGS[first](word.slice(0, cut)) + SPELLINGS[second](word.slice(cut));
    }),
  ),
);
const wrapper = oneOf("", "", "", "command ", "nice -n 1 ", "timeout 5 ", "env ", "LC_ALL=C ", "2>&1 ", "nohup ");

const redirected = joined(
  oneOf(
    "ls",
    "echo a",
    ":",
    "",
    "a=1",
    "{ ls; }",
    "(ls)",
    "[[ a ]]",
    "cd .",
    "((1))",
    "for a in b; do :; done",
    "cat <<< a",
  ),
  oneOf(" ", " 2>&1 ", " </dev/null ", " >/dev/null "),
  oneOf(">", ">>", ">|", "&>", "&>>", "<>", "2>", "1<>", "3>", ">&", "{fd}>", "0>"),
  oneOf(
    "out",
    " out",
    " 'out'",
    " o\\\nut",
    " ./dev/null",
    " /dev/null.txt",
    " $PWD/out",
    " ~/out",
    " READ*.md",
    " 1x",
    " {o..o}ut",
  ),
);
const indirect = oneOf(
  "a=-o; sort $a out",
  "a='-o out'; sort $a",
  "a=-r; a=-o; sort $a out",
  "a=-o; (a=-r); sort $a out",
  "a=-o; a=-r | :; sort $a out",
  "a=-o; a=-r true; sort $a out",
  "a=-o; false && a=-r; sort $a out",
  "a=-; a+=o; sort $a out",
  "for a in -r -o; do sort $a out; done",
  "a=-r; for b in 1 2; do sort $a out; a=-o; done",
  "sort {-o,out}",
  "sort -{o..o} out",
  "uniq {README.md,out}",
  "uniq src/*.ts",
  "cd odd; sort *",
  "IFS=,; a=-r,-o,out; sort $a",
  ": -o; sort $_ out",
  "echo ${a:=-o}; sort $a out",
  "a='x[$(touch out)]'; echo $((a))",
  "a='x[$(touch out)]'; [[ $a -eq 1 ]]",
  "a='$(touch out)'; echo ${a@P}",
);

/** Whole commands that a careless reader would take to go on, and so to swallow what follows them. */
const DECOYS = [
  "echo a #'",
  'echo a #"',
  "echo a # \\",
  "echo \\'",
  "echo '\\'",
  "echo $'\\''",
  'echo "\'"',
  "echo \\\\",
  "echo a#'\n'",
  "echo ${PWD#\\'}",
  'echo "${PWD:-"\'"}"',
  "echo ${PWD:-'}'}",
  "echo $(echo ')')",
  "echo $(: # )'\n)",
  "echo `: #'`",
  "cat <<'E'\n'\\\nE",
  "cat <<-E\n\t'\n\tE",
  'cat <<E"N"D\n$(\nEND',
  "cat <<A <<B\n'\nA\n\"\nB",
  "cat <<''\n'\n",
  "cat <<\\E\n`\nE",
  "echo $(case a in a) :;; esac)",
  "echo $((1<<2))",
  "((1<<2))",
  "echo $[1<<2]",
  "[[ a =~ \\' ]]",
  "[[ a =~ (#) ]]",
  "echo {a,\\'}",
  "echo [",
  "echo {",
  "echo $",
  "echo \\ #'\n'",
  "echo $#",
  "echo a\r#'\n'",
  "echo $$'\\'",
  "cat <<E\r\n'\nE\r",
  "echo [a #'",
];
const everyday = oneOf(...NEVER_ASK.trim().split("\n"));
const neighbour = fc.oneof(
  oneOf(":"),
  oneOf(...DECOYS),
  oneOf(...DECOYS),
  everyday.map((command) => `( ${command}\n)`),
);
const constructs = fc.array(oneOf(...CONSTRUCTS), { maxLength: 3 });
const wrap = (command, wraps) => wraps.reduce((inner, around) => around(inner), command);

const simple = fc.tuple(wrapper, respelled).map(([before, words]) => before + words.join(" "));
const writing = fc
  .tuple(neighbour, fc.oneof(simple, simple, redirected, indirect), neighbour, constructs)
  .map(([before, command, after, wraps]) => wrap(`${before}\n${command}\n${after}\n:`, wraps));

const samples = fc.oneof(
  writing,
  everyday,
  fc.tuple(everyday, constructs).map(([command, wraps]) => wrap(command, wraps)),
);
const damaged = fc.record({
  text: mutated(samples, [...TOKENS, " ", "\n", "${", "$((", "[[", "]]", "<(", "..", "/", "**", "[a-", "[[:"]),
  stretch: stretches(STRETCHED_LENGTH),
});

export function shell() {
  const { analyze } = workspace();

  function checkWriting(command) {
    assert.ok(
      analyze(command).parts.some((part) => !part.onlyReads),
      "it is taken only to read",
    );
  }

  function checkDamaged({ text, stretch }) {
    const command = stretched(text, stretch);
    unlessRefused(() => validatePattern(command.slice(0, MAX_PATTERN_LENGTH)));
    for (const part of analyze(command).parts) {
      assert.equal(part.reason === undefined, part.readOnly);
      // The analysis catches its own failures. Those that it means all start with these words.
      assert.doesNotMatch(part.reason ?? "", /^It cannot be analysed: (?!it |a loop )/);
      const pattern = suggestPattern(part);
      if (pattern === undefined) continue;
      assert.ok(matchesPattern(pattern, part, "allow"), "its suggested rule does not allow it");
      assert.ok(matchesPattern(pattern, part, "deny"), "its suggested rule does not deny it");
    }
  }

  return [
    { name: "a command that writes is never read-only", cases: writing, check: checkWriting, share: 1 },
    { name: "a damaged command is analysed, and fits its own rule", cases: damaged, check: checkDamaged, share: 1 },
  ];
}
