import * as z from "zod";
import { refuseInAgentShell } from "../../base/agent-shell.ts";
import { pageInput, pageOf } from "../../base/page.ts";
import { operation } from "../../platform/operation.ts";
import { JsonObject, PairedNode } from "../../schema/nodes.ts";
import { findUnrevoked, pageOfRows, toNode } from "./devices.ts";
import { invokeNode } from "./invoke.ts";

export const list = operation({
  name: "nodes.list",
  access: "viewer",
  reach: {},
  input: z.object(pageInput),
  output: pageOf(PairedNode),
  run(context, query) {
    const { items, next } = pageOfRows(context.store, query, "unrevoked");
    return { items: items.map((row) => toNode(context, row)), next };
  },
});

export const describe = operation({
  name: "nodes.describe",
  access: "viewer",
  reach: {},
  input: z.object({ id: z.string() }),
  output: PairedNode,
  run: (context, { id }) => toNode(context, findUnrevoked(context.store, id)),
});

export const invoke = operation({
  name: "nodes.invoke",
  access: "operator",
  reach: {},
  input: z.object({ device: z.string(), capability: z.string().trim(), input: JsonObject.default({}) }),
  output: z.object({ id: z.string(), device: z.string(), capability: z.string(), output: JsonObject }),
  run(context, call) {
    refuseInAgentShell(context.env, "invoke a node");
    // A local caller has no signal. The gateway cancels its call when this process ends.
    const { signal = new AbortController().signal } = context.caller;
    return invokeNode(context, call, signal, context.caller);
  },
});
