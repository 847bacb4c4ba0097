import { mkdirSync } from "node:fs";
import { PalyraError, toFailure } from "../../../base/errors.ts";
import { repositoryOf } from "../../../base/project.ts";
import { askGit, git } from "../../../services/workspace/clones/git.ts";
import { commit } from "../../../services/workspace/commit/commit.ts";
import { withWorkspaceLock } from "../../../services/workspace/commit/lock.ts";
import type { Stage } from "../actions/action.ts";
import { makeSpareClone } from "../clone/clone.ts";
import { planMerge } from "../patch/apply.ts";
import { remoteOf, type Repository, siteOf } from "./api.ts";
import { branchOf, trailerOf } from "./marks.ts";

const NOBODY = { name: "Palyra", email: "palyra@localhost" };

/**
 * Commits the patch on top of the remote's `base`, in a clone that the run never touched. So no unpushed commit of the
 * user's goes with it, and no setting that the run planted is read. Undefined where that would change nothing.
 */
export async function commitPatch(
  stage: Stage,
  repository: Repository,
  base: string,
  title: string,
): Promise<{ sha: string; push(): Promise<void> } | undefined> {
  const { id, services, routine } = stage;
  const remote = await remoteOf(stage);
  const { cwd } = await makeSpareClone(stage, "submit", { base: "HEAD", copy: [] });
  const root = repositoryOf(cwd) ?? cwd;
  const login = loginFor(remote, services.settings().routines.github.api_url, repository.token);
  await git(stage, root, ["fetch", "--quiet", "--no-tags", "--end-of-options", remote, `refs/heads/${base}`], login);
  await git(stage, root, ["checkout", "--quiet", "--detach", "FETCH_HEAD"]);
  mkdirSync(cwd, { recursive: true });

  const workspace = { root: cwd, services };
  const isChanged = await withWorkspaceLock(workspace, stage.signal, async () => {
    const plan = await planMerge(workspace, id, title).catch((error: unknown) => {
      const { kind, message } = toFailure(error);
      throw new PalyraError(
        kind,
        message.replace("with the checkout", () => `with ${base} on the remote`),
      );
    });
    if (plan.changes.length > 0) await commit(workspace, plan);
    return plan.changes.length > 0;
  });
  if (!isChanged) return undefined;
  const identity: NodeJS.ProcessEnv = {};
  for (const field of ["name", "email"] as const) {
    const value = (await askGit(stage, routine.workspace, ["config", `user.${field}`])) ?? NOBODY[field];
    for (const role of ["AUTHOR", "COMMITTER"]) identity[`GIT_${role}_${field.toUpperCase()}`] = value;
  }
  await git(stage, root, ["add", "--all", "--force"]);
  await git(stage, root, ["commit", "--quiet", "--no-gpg-sign", "-m", title, "-m", trailerOf(id)], identity);
  return {
    sha: await git(stage, root, ["rev-parse", "HEAD"]),
    async push() {
      await git(
        stage,
        root,
        ["push", "--quiet", "--end-of-options", remote, `HEAD:refs/heads/${branchOf(id)}`],
        login,
      ).catch((error: unknown) => {
        throw new PalyraError("precondition", `No pull request was opened. ${toFailure(error).message}`);
      });
    },
  };
}

/** Over HTTPS the token serves git too, but it goes to no other host than the API's own. */
function loginFor(remote: string, apiUrl: string, token: string): NodeJS.ProcessEnv {
  const url = URL.parse(remote);
  if (url?.protocol !== "https:" || url.host !== siteOf(apiUrl).host) return {};
  return {
    GIT_CONFIG_COUNT: "1",
    GIT_CONFIG_KEY_0: `http.${url.origin}/.extraHeader`,
    GIT_CONFIG_VALUE_0: `Authorization: Basic ${Buffer.from(`x-access-token:${token}`).toString("base64")}`,
  };
}
