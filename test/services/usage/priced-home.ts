import { writeFileSync } from "node:fs";
import { gatewayOf, updatesUntil } from "../../support/gateway.ts";
import { palyraHome } from "../../support/home.ts";

/** A reply that costs one cent, at a dollar for a million tokens. Its prompt is estimated at less. */
export const cent = (reply = { text: "Done." }) => ({ usage: { input: 9000, output: 1000 }, ...reply });

/** A model that would call tools for ever, at a cent a step. */
export const steps = (count) =>
  Array.from({ length: count }, (_, step) => cent({ calls: [{ name: "read_file", input: { path: `${step}.txt` } }] }));

/** A home whose model `paid/coder` has a price, and whose `paid/mystery` has none. */
export async function pricedHome({ clock, config = "" } = {}) {
  const home = await palyraHome({ env: { PALYRA_MODEL: "paid/coder" }, files: { "sub/a.txt": "a" } });
  const { server } = home;
  const settings = `${config}
    [providers.paid]
    kind = "openai-compatible"
    base_url = "${server.url}/v1"
    models.coder = { context_window = 100000, input_usd_per_mtok = 1, output_usd_per_mtok = 1 }
    models.mystery = { context_window = 100000 }`;
  writeFileSync(home.env.PALYRA_CONFIG, settings);
  const gateway = gatewayOf(home, { clock });
  const open = (cwd = home.project.root, mode) => gateway.call("sessions.open", { cwd, mode });

  async function start({ session, ...request } = {}) {
    const session_id = (session ?? (await open())).id;
    const { run_id, cursor } = await gateway.startRun({
      session_id,
      prompt: [{ type: "text", text: "Go." }],
      ...request,
    });
    const until = (isLast) => updatesUntil(gateway, session_id, cursor, isLast);
    const ended = async () => {
      const updates = await until();
      return { ...updates.at(-1), notices: updates.filter(({ type }) => type === "notice").map(({ text }) => text) };
    };
    return { run_id, until, ended };
  }

  return {
    ...home,
    gateway,
    open,
    startRun: start,
    run: async (request) => (await start(request)).ended(),
    budget: (fields) => gateway.call("budgets.set", { name: "cap", ...fields }),
    entries: async () => (await gateway.call("usage.requests", {})).items.toReversed(),
  };
}
