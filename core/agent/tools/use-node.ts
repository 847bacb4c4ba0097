import * as z from "zod";
import { PalyraError } from "../../base/errors.ts";
import { asTitle } from "../../schema/action.ts";
import { failureIn, type NodeCall, type PairedNode } from "../../schema/nodes.ts";
import { bounded } from "./command-output.ts";
import { AnyObject, tool } from "./tool.ts";

export interface NodeApi {
  nodes(): Promise<PairedNode[]>;
  /** Returns the capability's output. */
  invokeNode(call: NodeCall): Promise<Record<string, unknown>>;
}

export const useNode = tool({
  name: "use_node",
  description:
    "Use another machine that the user has paired: its health, files, shell or MCP tools. Without a capability, lists the devices and what each offers.",
  input: z.object({
    device: z.string().trim().optional().describe("Its name, if there are several"),
    capability: z.string().trim().optional(),
    input: AnyObject.optional().describe("As the capability's input_schema says"),
  }),
  async plan({ device: name, capability, input = {} }, context) {
    const { host } = context;
    const nodes = await host.nodes();
    if (!capability) {
      const listing = (name ? [nodeNamed(nodes, name)] : nodes).map((node) =>
        JSON.stringify({ ...node, id: undefined }),
      );
      const execute = async (): Promise<{ output: string }> => ({
        output: await bounded(listing.join("\n") || "No device is paired.", context),
      });
      return { title: "List devices", action: { type: "lookup" }, execute };
    }

    const node = nodeNamed(nodes, name);
    assertOffers(node, capability);
    return {
      title: asTitle(`${node.name}/${capability} ${JSON.stringify(input)}`),
      action: { type: "node", device: node.name, capability, input },
      async execute() {
        // By its id, since another device may have been given the name while the approval waited.
        const output = await host.invokeNode({ device: node.id, capability, input });
        const failed = failureIn(capability, output) !== undefined;
        return { output: await bounded(JSON.stringify(output), context), failed };
      },
    };
  },
});

function nodeNamed(nodes: PairedNode[], name: string | undefined): PairedNode {
  const [found, other] = nodes.filter((node) => !name || node.name.toLowerCase() === name.toLowerCase());
  if (found && !other) return found;
  const names = nodes.map((node) => node.name).join(", ");
  throw new PalyraError("not_found", names ? `Name one of the devices: ${names}.` : "No device is paired.");
}

/** Nobody is asked to approve a call that cannot be made. */
function assertOffers({ name, connected, capabilities }: PairedNode, capability: string): void {
  if (!connected) throw new PalyraError("connectivity", `${name} is not connected.`);
  const offered = capabilities.map((each) => each.name);
  if (offered.includes(capability)) return;
  throw new PalyraError("not_found", `${name} does not offer "${capability}". It offers ${offered.join(", ")}.`);
}
