import assert from "node:assert/strict";
import { matchesPattern, suggestPattern, validatePattern } from "../../../../core/services/shell/patterns.ts";
import { workspace } from "./workspace.ts";

/** The parts that are neither read-only nor allowed by one of `patterns`. */
function asking({ parts }, patterns) {
  const allowed = (part) => part.readOnly || patterns.some((pattern) => matchesPattern(pattern, part, "allow"));
  return parts.filter((part) => !allowed(part)).map((part) => part.text);
}

describe("an allow rule", () => {
  it("for cd does not cover what is joined to cd", () => {
    const { analyze } = workspace();
    const joined = ["&& touch y", "; touch y", "| touch y", "& touch y", "\ntouch y", "$(touch y)", "`touch y`"];
    for (const rest of joined) assert.ok(asking(analyze(`cd x ${rest}`), ["cd *"]).includes("touch y"), rest);
  });

  it("for each command of a pipeline leaves nothing to ask", () => {
    const analysis = workspace().analyze("cd src && git status 2>&1 | head");
    const patterns = ["cd *", "git status", "head"];
    assert.deepEqual(
      analysis.parts.map((part, at) => matchesPattern(patterns[at], part, "allow")),
      [true, true, true],
    );
    assert.deepEqual(asking(analysis, []), []);
  });

  it("saved for `git status && rm -r tmp` does not cover `rm -r src`", () => {
    const { analyze } = workspace();
    const saved = analyze("git status && rm -r tmp")
      .parts.filter((part) => !part.readOnly)
      .map(suggestPattern);
    assert.deepEqual(saved, ["rm -r tmp"]);
    assert.deepEqual(asking(analyze("rm -r tmp"), saved), []);
    assert.deepEqual(asking(analyze("rm -r src"), saved), ["rm -r src"]);
    assert.deepEqual(asking(analyze("rm -r tmp src"), saved), ["rm -r tmp src"]);
  });

  const ALLOW = [
    ["npm test", ["npm test", "npm  'test'", "npm test 2>&1 >/dev/null"], ["npm test -- a", "npm tests", "npm"]],
    [
      "npm test *",
      ["npm test", "npm test -- src/*.ts", "time npm test", "timeout -k 5 60 nice -n 5 npm test"],
      [
        "npm testx",
        "./npm test",
        "sudo npm test",
        "env npm test",
        "NODE_OPTIONS=-r./x npm test",
        "npm test $ARGS",
        "npm test <(ls)",
        "timeout $T npm test",
        "npm test > out.log",
        "npm test < README.md",
        "npm test <<< y",
        "bash -c 'npm test'",
      ],
    ],
    ["CI=1 npm test *", ["CI=1 npm test a"], ["npm test", "CI=2 npm test", "CI=1 A=1 npm test", "CI=$X npm test"]],
    ["npm test > out.log 2>&1", ["npm test >out.log"], ["npm test > other.log", "npm test >> out.log"]],
    ["npm test > ../out.log", [], ["npm test > ../out.log"]],
    ["npm test > links/dangling", [], ["npm test > links/dangling"]],
    ["cat ~/notes.txt", ["cat ~/notes.txt", "cat $HOME/notes.txt"], ["cat '~/notes.txt'"]],
    ["rm '*'", ["rm '*'"], ["rm *", "rm a"]],
    [
      "git commit *",
      ["git commit -m \"$(cat <<'END'\nFix\nEND\n)\""],
      ["git -c a=b commit", 'git commit -m "$(date)"'],
    ],
    ["python3 *", ["python3 a.py", "cat a | python3 -m json.tool"], ["cat a | python3", "cat a | python3 -W ignore"]],
    ["bash *", ["bash run.sh"], ["cat a | bash", "cat a | bash -s x", "cat a | bash -o errexit", "bash <(cat a)"]],
    ["eval *", [], ["eval ls"]],
    ["xargs *", [], ["ls | xargs rm"]],
    [" npm test\r\n", ["npm test"], []],
  ];
  for (const [pattern, matching, others] of ALLOW) {
    it(`${JSON.stringify(pattern)} matches strictly`, () => {
      const { part } = workspace();
      const matches = (command) => matchesPattern(pattern, part(command), "allow");
      assert.deepEqual([matching, others].flat().filter(matches), matching);
    });
  }
});

describe("a deny rule", () => {
  const DENY = [
    [
      "rm",
      [
        "rm -rf x",
        "/bin/rm x",
        "\\rm x",
        "RM.exe x",
        "{rm,x}",
        "A=1 rm $x",
        "c=rm; $c x",
        "sudo -u root env A=1 rm x",
        "command rm x",
        "ls | xargs -n 1 rm",
        "find . -exec rm {} +",
        "bash -lc 'ls && rm x'",
        'bash -c "rm $x"',
        "sudo sh -c \"sh -c 'rm x'\"",
        "bash <<END\nrm x\nEND",
        "env -S 'rm x'",
        "eval 'rm x'",
        "trap 'rm x' EXIT",
      ],
      ["echo rm", "rmdir x", "git rm x", "find . -name rm", "command -v rm", "bash -c 'echo rm'"],
    ],
    [
      "git push *",
      ["git push", "git -C src -c a=b --no-pager push origin", "git $(echo push)"],
      ["git stash push", "git log --grep push", 'git -C "$d" status', 'git commit -m "$m"'],
    ],
    ["git push --force", ["git push origin main --force"], ["git push origin $branch", "git push --force-with-lease"]],
    ["rm -rf ~", ["rm -fr ~/", "rm -r -f a $HOME"], ["rm -rf ~/a", "rm ~"]],
    ["npm publish", ["npm --tag next publish", "npx npm publish"], ["npm run publish"]],
    ["pip install", ["python3 -m pip install x"], ["pip list"]],
    ["echo hi > a", ["echo hi there >a"], ["echo hi"]],
  ];
  for (const [pattern, matching, others] of DENY) {
    it(`${JSON.stringify(pattern)} matches eagerly`, () => {
      const { analyze } = workspace();
      const matches = (command) => analyze(command).parts.some((part) => matchesPattern(pattern, part, "deny"));
      assert.deepEqual([matching, others].flat().filter(matches), matching);
    });
  }
});

describe("the suggested rule", () => {
  function assertSuggestions(expected) {
    const { part } = workspace();
    const actual = Object.keys(expected).map((command) => [command, suggestPattern(part(command))]);
    assert.deepEqual(Object.fromEntries(actual), expected);
  }

  it("leaves the arguments of everyday project tools open", () => {
    assertSuggestions({
      "npm test": "npm test *",
      "timeout 60 npm test -- --grep x 2>&1": "npm test *",
      "npm run build": "npm run build *",
      "CI=1 pnpm run test:unit a": "CI=1 pnpm run test:unit *",
      "cargo check --all": "cargo check *",
      "go test ./...": "go test *",
      "git add -A": "git add *",
      "pytest -x tests": "pytest *",
      "uv run python -m pytest -x": "uv run python -m pytest *",
      "npx tsc --noEmit": "npx tsc *",
      "./node_modules/.bin/eslint .": "./node_modules/.bin/eslint *",
    });
  });

  it("has the exact words of anything else", () => {
    const exact = [
      "rm -r tmp",
      "python3 script.py",
      "python3 -c 'print(1)'",
      "bash run.sh",
      "npx cowsay hi",
      "npm install left-pad",
      "npm run",
      "git push origin main",
      "git reset --hard",
      "./deploy/run.sh 'a b' ''",
      "npm test > out.log",
      "rm '*'",
    ];
    assertSuggestions({
      ...Object.fromEntries(exact.map((command) => [command, command])),
      "cd docs && rm *": "rm guide.md",
    });
  });

  it("is missing where no rule could match", () => {
    const commands = ["rm $x", "eval ls", "f() { :; } 2>&1; $f", "ls > ../x", "python3 - <<END\n1\nEND", "cat a | sh"];
    assertSuggestions(Object.fromEntries(commands.map((command) => [command, undefined])));
  });
});

describe("an invalid pattern", () => {
  const CAUSES = [
    [" ", /is empty/],
    ["*", /would match every command/],
    ["npm test && ls", /is not one simple command/],
    ["npm test\nls", /is not one simple command/],
    ["npm 'test", /is not valid shell syntax/],
    ["npm * test", /has a wildcard in `\*`/],
    ["npm test*", /has a wildcard in `test\*`/],
    ["rm $HOME", /has the expansion `\$HOME`/],
    ["cat <<< a", /here-document/],
    ["a".repeat(2001), /is longer than 2000 characters/],
  ];

  it("is refused with its cause", () => {
    for (const [pattern, message] of CAUSES)
      assert.throws(() => validatePattern(pattern), { kind: "invalid", message });
  });
});
