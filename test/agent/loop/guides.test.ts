import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import { folder } from "../../support/folder.ts";
import { palyraHome } from "../../support/home.ts";
import { runCalls } from "../../support/tool-results.ts";

async function requestFor(files, prompt = "hi", prepare = (_user) => {}) {
  const user = await palyraHome({ files });
  prepare(user);
  user.server.script({ text: "ok" });
  await (await user.session()).prompt(prompt);
  const [{ system, messages }] = user.server.requests;
  return { system, parts: messages[0].parts };
}

describe("instructions written for other agents", () => {
  const others = {
    "CLAUDE.md": "Claude rule.",
    ".cursor/rules/always.mdc": "---\r\nalwaysApply: true\r\n---\r\nAlways rule.",
    ".cursor/rules/types.mdc": "---\ndescription: Types\nglobs: *.ts\nalwaysApply: false\n---\nType rule.",
  };

  it("count where there is no AGENTS.md, and a conditional rule is only named", async () => {
    const { system } = await requestFor(others);
    assert.match(
      system,
      /Claude rule\.[^]*always\.mdc:\nAlways rule\.[^]*types\.mdc where this applies: Types; files: \*\.ts$/,
    );
  });

  it("do not count beside an AGENTS.md", async () => {
    const { system } = await requestFor({ ...others, "AGENTS.md": "Own rule." });
    assert.match(system, /Own rule\.$/);
    assert.doesNotMatch(system, /Claude rule|\.mdc/);
  });

  it("are named, not sent as noise, when they are UTF-16", async () => {
    const { system } = await requestFor({ "AGENTS.md": Buffer.from("\ufeffRule.", "utf16le") });
    assert.match(system, /AGENTS\.md:\n\[Not read: it is UTF-16/);
  });
});

describe("skills and the user's own commands", () => {
  const files = {
    ".agents/skills/release/SKILL.md": "\ufeff---\nname: release\ndescription: >\n  Cut a\n  release.\n---\nTag it.",
    ".claude/skills/odd/SKILL.md": "---\ndescription: Use when: asked\n---\nOdd body.",
    ".palyra/commands/Review.md": "Review $1, minding: $ARGUMENTS",
  };

  it("are listed without their text, the project's before the user's", async () => {
    const { system } = await requestFor(files, "hi", ({ home }) => {
      home.write("config/skills/release/SKILL.md", "Shadowed.");
      home.write(".claude/skills/mine/SKILL.md", "# My skill\nBody.");
    });
    assert.deepEqual(
      system.match(/^- \w+ \(\/.*/gm).map((line) => line.replace(/ \(.*\)/, "")),
      ["- release: Cut a release.", "- odd: Use when: asked", "- mine: My skill"],
    );
    assert.doesNotMatch(system, /Tag it|Shadowed|Review/);
  });

  it("keep their front matter where lines end in CR alone", async () => {
    const { system } = await requestFor(
      { ".palyra/skills/x/SKILL.md": "---\rname: old\rdescription: Mac.\r---\rBody." },
      "hi",
    );
    assert.match(system, /^- old \(.*\): Mac\.$/m);
  });

  it("may be read from the user's folder without asking, unlike what lies beside them", async () => {
    const { session, server, home } = await palyraHome();
    home.write(".claude/skills/mine/SKILL.md", "Body.");
    home.write(".claude/notes.md", "Private.");
    const read = (path) => ["read_file", { path: home.path(path) }];
    const client = await session({ permission: "reject-once" });
    const [skill, other] = await runCalls(
      client,
      server,
      read(".claude/skills/mine/SKILL.md"),
      read(".claude/notes.md"),
    );
    assert.equal(skill, "1\tBody.");
    assert.match(other, /denied/);
  });

  it("are filled in for /name, with the argument as it was typed", async () => {
    const { parts } = await requestFor(files, "/review a.ts $& $2");
    assert.match(parts[0], /Review\.md:\nReview a\.ts, minding: a\.ts \$& \$2\n/);
    assert.equal(parts[1], "/review a.ts $& $2");
  });

  it("keep their prices, and a skill keeps its code", async () => {
    const prices = "Bill $2,500, $1.50, $2k, US$1, $1 per line, $2/hour or $1 million.";
    const code = "Sum with `awk '{print $1}'`.";
    const bill = { ".claude/skills/bill/SKILL.md": `${prices} ${code}`, ".claude/commands/fee.md": "Add $2 to it." };
    assert.ok((await requestFor(bill, "/bill for March")).parts[0].includes(`${prices} ${code}`));
    assert.match((await requestFor(bill, "/fee for March")).parts[0], /Add \$2 to it\./);
  });

  it("fill their numbered words beside a price", async () => {
    const pay = { ".claude/commands/pay.md": "Run `pay $1/$2`, for $2,500 or \\$1, to $2." };
    assert.match((await requestFor(pay, "/pay a b")).parts[0], /Run `pay a\/b`, for \$2,500 or \$1, to b\./);
  });

  it("never come from a link that leads out of the project", async () => {
    const outside = folder({ "private.md": "private" });
    const { project, server, session } = await palyraHome({ files });
    symlinkSync(outside.path("private.md"), project.path(".palyra/commands/x.md"));
    const client = await session();
    await client.prompt("/x");
    assert.match(client.text(), /Unknown command \/x/);
    assert.equal(server.requests.length, 0);
  });
});
