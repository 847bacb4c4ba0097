import { applyPatch } from "./apply-patch.ts";
import { askUser } from "./ask-user.ts";
import { background } from "./background.ts";
import { editFile } from "./edit-file.ts";
import { exitPlanMode } from "./exit-plan-mode.ts";
import { listFiles } from "./list-files.ts";
import { proposeRoutine } from "./propose-routine.ts";
import { proposeTasks } from "./propose-tasks.ts";
import { readFile } from "./read-file.ts";
import { recall } from "./recall.ts";
import { remember } from "./remember.ts";
import { search } from "./search.ts";
import { shell } from "./shell.ts";
import type { Tool } from "./tool.ts";
import { updatePlan } from "./update-plan.ts";
import { webFetch } from "./web-fetch.ts";
import { writeFile } from "./write-file.ts";

export const builtInTools: Tool[] = [
  readFile,
  listFiles,
  search,
  editFile,
  writeFile,
  applyPatch,
  shell,
  background,
  webFetch,
  updatePlan,
  askUser,
  exitPlanMode,
  remember,
  recall,
  proposeRoutine,
  proposeTasks,
];
