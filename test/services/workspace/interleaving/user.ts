import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { commitAll, git } from "../editing.ts";

export const TRACKED = ["a", "b", "src/c"];
export const IGNORED = "data/results";
export const NAMES = [...TRACKED, "d", "src/e", IGNORED];

const TEXT = Array.from({ length: 12 }, (_, index) => `line ${index}\n`).join("");

/** A person with a repository of two branches. Each line that they write is unique, so it can be followed. */
export class User {
  #lines = 0;

  constructor(project, random) {
    Object.assign(this, { project, random });
    project.write(".gitignore", "data\n");
    for (const name of [...TRACKED, IGNORED]) project.write(name, `${TEXT}${this.#newLine()}\n`);
    commitAll(project.root);
    git(project.root, "checkout", "-b", "other");
    this.save(random.oneOf(...TRACKED));
    git(project.root, "commit", "-am", "Other");
  }

  save(name) {
    const lines = (this.project.has(name) ? this.project.read(name) : "").split("\n");
    lines.splice(this.random.below(lines.length), 0, this.#newLine());
    this.project.write(name, lines.join("\n"));
  }

  runGit() {
    const args = this.random.oneOf(
      ["checkout", "-"],
      ["commit", "-am", "Work"],
      ["stash"],
      ["reset", "--hard", "other"],
    );
    try {
      git(this.project.root, ...args);
    } catch {
      // Git refuses some of these, depending on what has changed. That is one more thing that users do.
    }
    return `git ${args.join(" ")}`;
  }

  /** For each of their lines that is in the project now, the files that hold it. */
  find() {
    const { root } = this.project;
    const found = new Map();
    const visit = (name) => {
      const path = join(root, name);
      if (statSync(path).isDirectory()) {
        for (const child of readdirSync(path)) if (child !== ".git") visit(join(name, child));
      } else {
        for (const line of readFileSync(path, "utf8").match(/^user \d+$/gm) ?? []) {
          found.set(line, [...(found.get(line) ?? []), name]);
        }
      }
    };
    visit("");
    return found;
  }

  #newLine() {
    return `user ${this.#lines++}`;
  }
}
