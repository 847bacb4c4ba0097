import { patchFrom } from "./project.ts";

const TOO_LONG = {
  anthropic: "prompt is too long: 300000 tokens > 200000 maximum",
  responses: { code: "context_length_exceeded", message: "Your input exceeds the context window of this model." },
  chat: "This model's maximum context length is 200000 tokens. You sent 300000 tokens.",
};

export function words(tag, count) {
  return Array.from({ length: count }, (_, index) => `${tag}.${index} é😀 `);
}

const talk = (tag) => ({ thinking: `Thinking of ${tag}. `, text: words(tag, 30), paceMs: 2 });

/** It starts programs that would outlive it, notes that it ran, and prints for a while. */
function command({ ranFile }, id) {
  const escape = process.platform === "linux" ? "setsid" : "";
  const lingering = `sleep 300 >/dev/null 2>&1 & ${escape} sleep 300 >/dev/null 2>&1 &`;
  const printing = `for n in 1 2 3 4 5; do echo ${id} $n; sleep 0.01; done`;
  return { id, name: "shell", input: { command: `${lingering} echo ${id} >> '${ranFile}'; ${printing}` } };
}

/** It only reads, so it runs beside others. */
function reading(id) {
  const command = [1, 2, 3, 4, 5].map((n) => `echo ${id} ${n}`).join("; sleep 0.03; ");
  return { id, name: "shell", input: { command } };
}

/** An explorer talks, runs two commands together, and reports. */
export function explorerReply({ messages }) {
  const [, tag] = /Explore (\w+)\./.exec(JSON.stringify(messages)) ?? [];
  if (!tag || !JSON.stringify(messages[0]).includes("You are a subagent")) return undefined;
  return messages.length > 1 ? talk(tag) : { ...talk(tag), calls: [reading(`${tag}_a`), reading(`${tag}_b`)] };
}

function patch({ generation, fileCount }, tag) {
  return { id: `${tag}_patch`, name: "apply_patch", input: { patch: patchFrom(generation, fileCount) } };
}

/**
 * For each phase of a run, a turn that goes through it. The kill comes up to `withinMs` after the `cue`, which is long
 * enough for some to land in the steps that follow.
 */
export const SCENES = {
  stream: (_user, tag) => ({ replies: [talk(tag)], cue: "text", withinMs: 120 }),

  tool: (user, tag, random) => ({
    replies: [{ text: words(tag, 2), calls: [command(user, `${tag}_a`), command(user, `${tag}_b`)] }, talk(tag)],
    // A checkpoint lies between the two.
    cue: random.oneOf("allowed", "ran", "ran", "ran"),
    withinMs: 250,
  }),

  together: (user, tag) => {
    const explore = (id) => ({ id, name: "delegate", input: { task: `Explore ${id}.`, agent: "explore" } });
    const calls = [reading(`${tag}_a`), explore(`${tag}_b`), reading(`${tag}_c`), explore(`${tag}_d`)];
    return { replies: [{ calls: [...calls, command(user, `${tag}_e`)] }, talk(tag)], cue: "printed", withinMs: 400 };
  },

  approval: (user, tag, random) => ({
    replies: [{ calls: [random.oneOf(command(user, `${tag}_a`), patch(user, tag))] }, talk(tag)],
    cue: "asked",
    answerAfterMs: random.delay(30),
    withinMs: 30,
  }),

  patch: (user, tag) => ({ replies: [{ calls: [patch(user, tag)] }, talk(tag)], cue: "written", withinMs: 15 }),

  compaction: (user, tag, random) => ({
    ...random.oneOf(
      { prompt: `/compact ${tag}.`, replies: [] },
      { replies: [{ status: 400, error: TOO_LONG[user.format] }, talk(tag)] },
    ),
    cue: "summarising",
    withinMs: 50,
  }),
};
