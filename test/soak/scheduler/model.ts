import assert from "node:assert/strict";

const PARTS = Array.from({ length: 12 }, (_, index) => `parts/${index}.txt`);

export const FILES = { "a.txt": "one\n", "b.txt": "needle\n", ".gitignore": "ignored.log\nlate.log\n" };
/** It fails until the model has been told so. The second test fails if the setup ran twice in one clone. */
export const CHECK = 'test -f fixed.txt && test "$(cat setup.log)" = ready';
export const setupOf = (outside) => `echo ready >> setup.log; echo setup >> ${outside}; sleep 0.03`;

/** What every task leaves, however often it is killed. */
export const PATCH = {
  "a.txt": "one\nfixed\nsubagent\nparent\n",
  "command.log": "inside\n",
  "fixed.txt": "The checks failed.\n",
  ...Object.fromEntries(PARTS.map((path) => [path, "part\n"])),
  [PARTS[0]]: "rewritten\n",
  "report.txt": "Added a line.\n",
  "seen.txt": "one, b.txt:1:needle\n",
};

const call = (name, input) => ({ name, input });
const write = (path, content) => call("write_file", { path, content });
/** It would apply a second time too. */
const addLine = (line) => call("edit_file", { path: "a.txt", old_text: "one", new_text: `one\n${line}` });
const isCutOff = (result) => result.includes("Interrupted");
/** It goes on changing the clone until Palyra ends it. */
const STRAGGLER = "(while sleep 0.2; do echo late >> late.log; done) > /dev/null 2>&1 &";

/** As a careful model does, it looks whether a command that was cut off took effect, and repeats it only if not. */
function* appendOnce(word, file, options?) {
  const append = call("shell", { command: `${STRAGGLER} echo ${word} >> ${file}; sleep 0.05`, ...options });
  const look = call("shell", { command: `cat ${file}`, ...options });
  while (isCutOff((yield [append])[0])) {
    let found;
    do [found] = yield [look];
    while (isCutOff(found));
    if (found.split("\n").includes(word)) return;
  }
}

/** Each yields the calls of a reply, or its last words, and is given what comes back. No edit or read is tried twice. */
function* parent(outside) {
  const [text, match] = yield [call("read_file", { path: "a.txt" }), call("search", { pattern: "needle" })];
  const patch = ["*** Begin Patch", ...PARTS.map((path) => `*** Add File: ${path}\n+part`), "*** End Patch"].join("\n");
  const seen = `${/one/.exec(text)?.[0]}, ${match.split("\n")[0]}\n`;
  yield [addLine("parent"), call("apply_patch", { patch }), write("seen.txt", seen)];
  yield* appendOnce("inside", "command.log");
  const [report] = yield [call("delegate", { task: `Add a line, for ${outside}.` })];
  // Palyra refuses the first of these unless it knows that the model wrote that file.
  yield [write(PARTS[0], "rewritten\n"), write("report.txt", `${report.split("\n")[0]}\n`)];
  yield* appendOnce("outside", outside, { outside_sandbox: true });
  const [feedback] = yield "That is all.";
  yield [addLine("fixed"), write("fixed.txt", feedback.includes(CHECK) ? "The checks failed.\n" : feedback)];
  yield "It is fixed.";
}

function* subagent() {
  yield [addLine("subagent")];
  yield* appendOnce("subagent", "ignored.log");
  yield "Added a line.";
}

/** A model with no memory but the request. */
export function playModel(server) {
  const latest = new Map();
  let calls = 0;
  server.script(function answer(request) {
    server.script(answer);
    const { messages } = request;
    const [thread, role, outside] = /(Work|Add a line), for (\S+)\./.exec(messages[0].parts.join("\n"));
    if (latest.has(thread)) assertSameStart(latest.get(thread), request);
    latest.set(thread, request);

    const steps = role === "Work" ? parent(outside) : subagent();
    const next = answersIn(messages).reduce((_, answers) => steps.next(answers).value, steps.next().value);
    if (typeof next === "string" || !next) return { text: next ?? "I have nothing to add." };
    return {
      text: ["On ", "to ", "the next."],
      paceMs: 1,
      calls: next.map((each) => ({ ...each, id: `call_${calls++}` })),
    };
  });
}

/** For each reply, what it was answered with. */
function answersIn(messages) {
  const answers = [];
  for (const { role, text, parts } of messages) {
    if (role === "assistant") answers.push([]);
    else answers.at(-1)?.push(text ?? parts.join("\n"));
  }
  return answers;
}

/** Only a message that the model has not answered may still be added to. */
function assertSameStart(earlier, later) {
  const wasAnswered = later.messages.length > earlier.messages.length;
  const length = earlier.messages.length - (wasAnswered ? 0 : 1);
  const startOf = ({ system, body, messages }) => ({ system, tools: body.tools, messages: messages.slice(0, length) });
  assert.deepEqual(startOf(later), startOf(earlier), "the start of a request has changed");
}
