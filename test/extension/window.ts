import childProcess from "node:child_process";
import { readFile, writeFile } from "node:fs/promises";
import { syncBuiltinESMExports } from "node:module";
import { basename } from "node:path";
import { Agent } from "../../extension/agent/agent.ts";
import { launchOf } from "../../extension/agent/launch.ts";
import { showCards } from "../../extension/approvals/cards.ts";
import { Inbox } from "../../extension/approvals/inbox.ts";
import { textPrompt } from "../../extension/chat/blocks.ts";
import { Chat } from "../../extension/chat/chat.ts";
import { afterTest } from "../support/cleanup.ts";
import { needsNewProcess, PALYRA } from "../support/home.ts";
import { until } from "../support/until.ts";
import { WarmCommand } from "../support/warm-pool.ts";

/** All of the extension that needs no editor, on the built agent. `memory` is what a reload keeps. */
export function editorWindow(home, { roots = [home.project.root], memory = {}, override = "" } = {}) {
  const inbox = new Inbox();
  const chat = new Chat({
    roots: () => roots,
    rootName: (root) => (roots.length > 1 ? basename(root) : undefined),
    recall: () => memory.last,
    remember: (session) => (memory.last = session && { id: session.id, root: session.root }),
  });
  const log = [];
  const agent = new Agent(chat, inbox, {
    launch: () => launchOf({ override, bundledAgent: PALYRA, ripgrep: undefined, env: home.env }),
    obstacle: () => undefined,
    readFile: (path) => readFile(path, "utf8").catch(() => undefined),
    writeFile,
    problems: async () => [],
    log: (line) => log.push(line),
  });
  showCards(inbox, chat);
  useWarmAgents();
  agent.start();
  afterTest(() => agent.stop());

  const items = (kind) => chat.page().items.filter((item) => !kind || item.kind === kind);
  const reaches = (phase) => until(() => chat.status().phase === phase, `the phase ${phase}`);
  const send = (text) => chat.send(textPrompt(text));
  return {
    agent,
    chat,
    inbox,
    log,
    items,
    reaches,
    send,
    run: (text) => send(text).then(() => reaches("ready")),
    card: () => until(() => items("tool").find(({ approval }) => approval)),
    /** The transcript, an item a line. */
    lines: () => items().map((item) => `${item.kind}: ${item.text ?? item.title ?? item.files.map((f) => f.label)}`),
  };
}

/** Until the test ends, the bundled agent starts in a warm process. `test/real` has the extension start new ones. */
function useWarmAgents() {
  const { spawn } = childProcess;
  const warm = [];
  setSpawn((command, args, options) => {
    const isAgent = args?.[0] === PALYRA && args[1] === "acp" && options.env.ELECTRON_RUN_AS_NODE;
    if (!isAgent || needsNewProcess(options.env)) return spawn(command, args, options);
    warm.push(new WarmCommand(PALYRA, args.slice(1), options));
    return warm.at(-1);
  });
  afterTest(() => {
    setSpawn(spawn);
    return Promise.all(warm.map((command) => command.stop()));
  });
}

function setSpawn(spawn) {
  childProcess.spawn = spawn;
  syncBuiltinESMExports();
}
