import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { Command, Option } from "commander";
import * as z from "zod";
import { choice } from "../../core/base/choice.ts";
import { folder } from "../support/folder.ts";
import { breaksBetween } from "./surface/breaks.ts";
import { commandsOf } from "./surface/commands.ts";
import { currentSurface } from "./surface/current.ts";
import { documented, userDocs } from "./surface/documented.ts";
import { PROTO_FOLDER, protoBreaks } from "./surface/proto.ts";
import { entryOf, type Side } from "./surface/schemas.ts";
import { adviceOn, breakText, recordedSurface, withoutUpgradeStep } from "./surface/snapshot.ts";
import { readSurface, writeSurface } from "./surface/tree.ts";

describe("what the user docs show", () => {
  it("keeps working: commands, flags, settings, tools, outputs, exit codes and the gRPC services", async () => {
    const recorded = recordedSurface();
    assert.ok(recorded["command palyra acp"]);
    const breaks = [...breaksBetween(recorded, await currentSurface()), ...protoBreaks()];
    assert.ok(breaks.length === 0, adviceOn(breaks));
  });

  it("is all in the snapshot", async () => {
    const recorded = recordedSurface();
    const wanted = documented(await currentSurface(), userDocs(), recorded);
    assert.equal(writeSurface(recorded), writeSurface(wanted), "surface.txt is out of date. Run: npm run surface");
  });

  it("is written and read back whole", async () => {
    const current = await currentSurface();
    assert.deepEqual(readSurface(writeSurface(current)), current);
  });
});

describe("the snapshot", () => {
  const program = new Command("palyra");
  const runs = program.command("runs").alias("turns");
  runs.command("list").option("-s, --status <name>").option("--since <time>").requiredOption("--cwd <folder>");
  runs.command("gc").option("--since <time>");
  const run = z.object({ status: z.enum(["done", "failed"]), kind: z.enum(["chat"]), cost: z.number() });
  const surface = { ...commandsOf(program), "output palyra runs list --json": entryOf(run, "output") };
  const held = (pages, recorded?) =>
    writeSurface(documented(surface, pages, recorded))
      .trimEnd()
      .split("\n");

  it("holds a name that is written as code on a page that shows its command, and what the command requires", () => {
    assert.deepEqual(held(["```sh\npalyra runs list --status done\n```\nIt has no flag --since.", "`--since` `gc`"]), [
      "command palyra:",
      "command palyra runs:",
      "command palyra runs list:",
      "  --cwd: string",
      "  --status: optional | string",
    ]);
  });

  it("reads commands as tables write them", () => {
    for (const page of ["| `runs list\\|gc` |", "| `runs list`, `gc` |", "Use `runs\r\ngc`."]) {
      assert.ok(held([page]).includes("command palyra runs gc:"), page);
    }
    assert.deepEqual(held(["| `runs` |\n| `gc` |"]), ["command palyra runs:"]);
  });

  it("holds a field of an output only from a section on its JSON", () => {
    const page = "## A\n`runs list --json` has a `kind`, and a `status` such as `done`.\n## B\n`runs list` and `cost`";
    assert.deepEqual(held([page]).slice(-3), [
      "output palyra runs list --json: object",
      "  kind: string",
      '  status: "done"',
    ]);
  });

  it("keeps what only earlier docs showed", () => {
    const earlier = ["`palyra runs gc --since 1d`, or `turns`"];
    assert.deepEqual(held([], documented(surface, earlier)), held(earlier));
  });
});

describe("a deliberate break", () => {
  const breaks = [{ path: ["command palyra runs gc", "--since"], problem: "is gone" }];
  const isRecordable = (changelog) => withoutUpgradeStep(breaks, `# Changelog\n\n${changelog}`).length === 0;

  it("needs an upgrade step of the newest release that names it", () => {
    assert.deepEqual(
      [
        "## 0.2.0\n\n- Dates work.\n  To upgrade, replace `--since`.",
        "## 0.2.0\n\n### Upgrading\n\n- Replace `runs gc --since`.",
        "## 0.2.0\n\n- `--since` is gone.\n- To upgrade, replace `--until`.",
        "## 0.2.0\n\n## 0.1.0\n\n- To upgrade, replace `--since`.",
        "",
      ].map(isRecordable),
      [true, true, false, false, false],
    );
  });
});

const compare = (before, after) => breaksBetween(readSurface(writeSurface(before)), after).map(breakText);

describe("comparing schemas", () => {
  const [text, whole] = [z.string(), z.int()];
  const object = (shape) => z.object(shape);
  const variant = (type, shape = {}) => object({ type: z.literal(type), ...shape });
  const union = (...variants) => z.discriminatedUnion("type", variants);

  const CASES: Record<Side, [change: string, before: z.ZodType, after: z.ZodType, ...breaks: string[]][]> = {
    input: [
      ["a field that goes", object({ a: text }), object({}), "> a is gone"],
      ["a new required field", object({}), object({ a: text }), "now requires a"],
      ["a field that becomes required", text.optional(), text, "is now required"],
      ["another type", text, whole, "has lost: string"],
      ["whole numbers only", z.number(), whole, "has lost: number"],
      ["a lower maximum", text.max(10), text.max(9), "is narrower: maxLength 9"],
      ["a higher minimum", whole.min(0), whole.min(1), "is narrower: minimum 1"],
      ["a first limit", z.array(text), z.array(text).max(5), "is narrower: maxItems 5"],
      ["a choice that goes", choice(["a", "b"]), choice(["a"]), 'has lost: "b"'],
      ["a choice in the place of any text", text, choice(["a"]), "has lost: string"],
      ["another default", whole.default(1), whole.default(2), "has lost: default 1"],
      ["refusing unknown fields", object({}), z.strictObject({})],
      ["a variant that goes", union(variant("a"), variant("b")), union(variant("a")), '> (type "b") is gone'],
      ["a new optional field", object({}), object({ a: object({ b: text }).optional() })],
      ["a field that becomes optional", text, text.default("")],
      ["looser limits", whole.min(1).max(5), z.number().min(0)],
      ["a further choice", choice(["a"]), choice(["a", "b"])],
      ["a further type", whole, z.union([whole, text.min(1), object({ a: text })])],
      ["a further variant", union(variant("a")), union(variant("a"), variant("b", { c: text }))],
    ],
    output: [
      ["a field that goes", z.array(object({ a: text })), z.array(object({})), "> [] > a is gone"],
      ["a field that may be missing", text, text.optional(), "may now be missing"],
      ["a field that may be null", text, text.nullable(), "may now be: null"],
      ["another type", text, whole, "may now be: integer", "is no longer: string"],
      ["fractions", whole, z.number(), "may now be: number", "is no longer: integer"],
      ["a renamed value", z.enum(["a", "b"]), z.enum(["a", "c"]), 'is no longer: "b"'],
      ["an event that goes", union(variant("a"), variant("b")), union(variant("a")), '> (type "b") is gone'],
      ["a new field", object({}), object({ a: text })],
      ["a field that is always there", text.nullish(), text],
      ["a further value", z.enum(["a"]), z.enum(["a", "b"])],
      ["a further event", union(variant("a")), union(variant("a"), variant("b"))],
    ],
  };
  for (const [side, cases] of Object.entries(CASES)) {
    for (const [change, before, after, ...expected] of cases) {
      it(`${expected.length > 0 ? "refuses" : "allows"} in an ${side} ${change}`, () => {
        const surface = (schema) => ({ [`${side} x`]: entryOf(schema, side) });
        assert.deepEqual(
          compare(surface(before), surface(after)),
          expected.map((problem) => `${side} x ${problem}`),
        );
      });
    }
  }
});

describe("comparing commands", () => {
  const surface = (define) => {
    const program = new Command("p");
    define(program.command("c"));
    return commandsOf(program);
  };
  const formats = (...names) => new Option("--format <name>").choices(names);

  type Define = (command: Command) => unknown;
  const CASES: [change: string, before: Define, after: Define, problem?: string][] = [
    ["a renamed command", (c) => c, (c) => c.name("d"), "is gone"],
    ["an alias that goes", (c) => c.alias("d"), (c) => c, "has lost: alias d"],
    ["a renamed flag", (c) => c.option("--a"), (c) => c.option("--b"), "> --a is gone"],
    ["a short flag that goes", (c) => c.option("-a, --all"), (c) => c.option("--all"), "> --all has lost: alias -a"],
    ["a switch that needs a value", (c) => c.option("--a"), (c) => c.option("--a <x>"), "> --a has lost: switch"],
    ["a new required flag", (c) => c, (c) => c.requiredOption("--a <x>"), "now requires --a"],
    ["a required argument", (c) => c.argument("[a]"), (c) => c.argument("<a>"), "> argument 1 is now required"],
    [
      "a choice that goes",
      (c) => c.addOption(formats("a", "b")),
      (c) => c.addOption(formats("a")),
      '> --format has lost: "b"',
    ],
    ["additions", (c) => c.argument("<a>"), (c) => c.argument("[b...]").alias("d").option("--e").command("f")],
  ];
  for (const [change, before, after, problem] of CASES) {
    it(`${problem ? "refuses" : "allows"} ${change}`, () => {
      assert.deepEqual(compare(surface(before), surface(after)), problem ? [`command p c ${problem}`] : []);
    });
  }
});

describe("comparing .proto files", () => {
  it("allows a new message, and refuses a field of another type", () => {
    const copy = folder();
    cpSync(PROTO_FOLDER, copy.root, { recursive: true });
    const file = "palyra/v1/gateway.proto";
    copy.write(file, `${copy.read(file)}\nmessage Further {}\n`);
    assert.deepEqual(protoBreaks(copy.root), []);
    copy.write(file, copy.read(file).replace("string session_id", "int32 session_id"));
    assert.match(
      protoBreaks(copy.root).map(breakText).join("\n"),
      /"session_id".* changed type from "string" to "int32"/,
    );
  });
});
