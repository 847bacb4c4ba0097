import assert from "node:assert/strict";
import { commandNeeds } from "../../../core/services/policy/command-permissions.ts";
import { agentIn, git } from "./agent.ts";

const ALIASES = {
  nuke: "reset --hard",
  again: "nuke",
  co: "checkout",
  wipe: "!git status && git clean -fd",
  undo: '!f() { git checkout -- "$@"; }; f',
};

/** All is committed and pushed. `.env` and `.npmrc` are tracked. */
async function pushedProject() {
  const files = { "a.txt": "a\n", "src/b.txt": "b\n", ".env": "KEY=1\n", ".npmrc": "fund=false\n" };
  const agent = await agentIn({ files });
  const run = (line) => git(agent.cwd, ...line.split(" "));
  for (const line of ["init -b main", "add -A", "commit -m one", "commit --allow-empty -m two", "branch merged"])
    run(line);
  run("update-ref refs/remotes/origin/main HEAD");
  for (const [name, value] of Object.entries(ALIASES)) git(agent.cwd, "config", `alias.${name}`, value);
  return { ...agent, run };
}

async function withWork() {
  const agent = await pushedProject();
  const { run, project } = agent;
  for (const line of ["checkout -b topic", "commit --allow-empty -m topic", "checkout main"]) run(line);
  run("commit --allow-empty -m three");
  project.write("a.txt", "stashed\n");
  run("stash");
  run("worktree add --detach tree HEAD~1");
  for (const path of ["a.txt", "new.txt", "tree/a.txt", ".env"]) project.write(path, "changed\n");
  return agent;
}

/** Those of the commands whose reason speaks of discarding. */
async function discarding(agent, commands) {
  const found = [];
  for (const command of commands) if (/discard /.test((await agent.explain(command)).reason)) found.push(command);
  return found;
}

const lines = (text) => text.trim().split(/\s*\n\s*/);

const DISCARDS = lines(`
  git reset --hard
  git reset -q --har origin/main
  git checkout -- a.txt
  git checkout .
  git checkout HEAD a.txt
  git checkout -qf merged
  git switch --discard-changes merged
  git restore a.txt
  git restore -SW :/
  git clean -fd
  git stash drop
  git stash clear
  git rm -f a.txt
  git branch -D topic
  git reflog expire --expire=now --all
  git -C src reset --hard
  cd src && timeout 5 git checkout ../a.txt
  env A=1 /usr/bin/git -c color.ui=never reset --hard
  bash -c 'git reset --hard'
  git ls-files -m | xargs git checkout
  find . -name a.txt -exec git restore {} +
  git again
  git co -- .
  git wipe
  git undo a.txt
  git -c alias.x='reset --hard' x
  git add -A && git reset --hard
  git stash && git stash drop
`);

const MOVES_UNPUSHED = lines(`
  git branch --del --force topic
  git branch -f topic main
  git branch -M merged topic
  git checkout -B topic
  git switch -C topic origin/main
  git update-ref -d refs/heads/topic
  git reset --soft HEAD~1
  git commit --amend -m other
  git rebase -i HEAD~1
  git fetch . +merged:topic
  git worktree remove --force tree
`);

describe("git commands that discard work", function () {
  this.timeout(60_000);

  it("finds each spelling where there is such work", async () => {
    const commands = [...DISCARDS, ...MOVES_UNPUSHED];
    assert.deepEqual(await discarding(await withWork(), commands), commands);
  });

  it("finds none where all is committed and pushed", async () => {
    const commands = [...DISCARDS, ...MOVES_UNPUSHED.slice(0, -1)];
    assert.deepEqual(await discarding(await pushedProject(), commands), []);
  });

  it("passes over commands that leave the work alone", async () => {
    const commands = lines(`
      git add -A && git commit -m "reset --hard"
      git commit -am "$(cat a.txt)"
      git branch other && git checkout other
      git checkout -b other
      git checkout topic
      git co topic
      git switch -c other
      git stash && git checkout topic && git stash pop
      git stash push -m drop
      git branch -D merged
      git branch -d topic
      git branch -M trunk
      git checkout -B other
      git checkout -- src
      git restore --staged a.txt
      git add -A && git reset new.txt
      git reset
      git clean -n
      git clean -fd src
      git rm -f src/b.txt
      git reflog
    `);
    assert.deepEqual(await discarding(await withWork(), commands), []);
  });

  it("finds none in a routine's clone", async () => {
    const { cwd, env } = await withWork();
    const place = { cwd, root: cwd, others: [], readable: [cwd], home: env.HOME, env };
    const staysAndAsks = async (isClone) =>
      (await commandNeeds("git reset --hard", { ...place, isClone }, [])).some((need) => need.staysInSandbox);
    assert.deepEqual([await staysAndAsks(false), await staysAndAsks(true)], [true, false]);
  });

  it("names the work, or says that it cannot tell", async () => {
    const { explain } = await withWork();
    const commands = ["git restore a.txt", "git branch -D topic", "git --git-dir=x reset --hard"];
    assert.deepEqual(await Promise.all(commands.map(async (command) => (await explain(command)).reason)), [
      "It would discard uncommitted changes to `a.txt`.",
      "It would discard a commit that no remote or other branch has.",
      "Palyra cannot tell whether it would discard uncommitted or unpushed work.",
    ]);
  });
});
