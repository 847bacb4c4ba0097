import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { Command, Option } from "commander";
import * as z from "zod";
import { choice } from "../../core/choice.ts";
import { folder } from "../support/folder.ts";
import { breaksBetween } from "./surface/breaks.ts";
import { commandsOf } from "./surface/commands.ts";
import { currentSurface } from "./surface/current.ts";
import { PROTO_FOLDER, protoBreaks } from "./surface/proto.ts";
import { entryOf, type Side } from "./surface/schemas.ts";
import { recordedSurface } from "./surface/snapshot.ts";
import { readSurface, writeSurface } from "./surface/tree.ts";

describe("the public surface", () => {
  it("keeps every command, flag, operation, event, setting, tool and exit code of the snapshot", async () => {
    const recorded = recordedSurface();
    assert.ok(recorded["command palyra acp"]);
    assert.deepEqual(breaksBetween(recorded, await currentSurface()), []);
  });

  it("keeps the gRPC services as they are in the image", () => {
    assert.deepEqual(protoBreaks(), []);
  });

  it("is written and read back whole", async () => {
    const current = await currentSurface();
    assert.deepEqual(readSurface(writeSurface(current)), current);
  });
});

const compare = (before, after) => breaksBetween(readSurface(writeSurface(before)), after);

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
      ["a pattern", text, text.regex(/^a$/), "is narrower: pattern ^a$"],
      ["a refinement", text, text.refine(Boolean), "is narrower: refinements 1"],
      ["a choice that goes", choice(["a", "b"]), choice(["a"]), 'has lost: "b"'],
      ["a choice in the place of any text", text, choice(["a"]), "has lost: string"],
      ["another default", whole.default(1), whole.default(2), "has lost: default 1"],
      ["refusing unknown fields", object({}), z.strictObject({}), "is narrower: strict"],
      ["refusing a number as text", z.coerce.number(), z.number(), "has lost: coerced"],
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
    assert.match(protoBreaks(copy.root).join("\n"), /"session_id".* changed type from "string" to "int32"/);
  });
});
