import { isOver, routineHome } from "../home.ts";
import { until } from "../../../support/until.ts";

/** Each conversation gets the replies of the first key that its latest prompt holds, however many run at once. */
export function scriptByPrompt(server, scripts) {
  const answer = (request) => {
    server.script(answer);
    const prompts = request.messages.findLastIndex(({ role }) => role === "user");
    const said = JSON.stringify([request.body.model, request.messages[prompts]]);
    const [, replies = []] = Object.entries(scripts).find(([key]) => said.includes(key)) ?? [];
    const reply = replies[request.messages.slice(prompts).filter(({ role }) => role === "assistant").length];
    return typeof reply === "function" ? reply(request) : (reply ?? { text: "Done." });
  };
  server.clear();
  server.script(answer);
}

/** A `routineHome` whose tasks run in this process, when `finish` is called. */
export async function taskHome(options?) {
  const user = await routineHome(options);
  const { own, project } = user;
  const show = (id) => own.call("tasks.show", { id });
  const startTask = (prompt, more?) =>
    own.call("tasks.start", { prompt, cwd: project.root, mode: "accept-edits", ...more });
  const finish = async (id) => {
    await user.tick();
    return until(async () => {
      const task = await show(id);
      return isOver(task) && task;
    });
  };
  return {
    ...user,
    show,
    startTask,
    finish,
    runTask: async (prompt, more?) => finish((await startTask(prompt, more)).id),
  };
}
