import { randomUUID } from "node:crypto";
import * as z from "zod";
import { timestamp } from "../../base/clock.ts";
import { type Page, toPage } from "../../base/page.ts";
import { findProject, foldersOf, namesOf, outerFoldersOf, type ProjectFolder } from "../../base/project-folders.ts";
import type { CallerContext } from "../../platform/operation.ts";
import { isWithinReach, projectWithinReach } from "../../platform/remote-scope.ts";
import type { Services } from "../../platform/services.ts";
import { resolveId } from "../../platform/store/store.ts";
import { Effect, RulePattern, Scope } from "../../schema/approval.ts";
import { describeRules } from "../../schema/choices.ts";
import { appendAudit } from "../audit/log.ts";
import { patternAtRoot, patternsAt } from "../policy/rule-folders.ts";

export const Rule = RulePattern.extend({
  id: z.string(),
  /** The folder that a relative path starts from: the project's root, or the one folder that the rule is for. */
  project: z.string(),
  effect: Effect,
  scope: Scope,
  /** Set where the rule holds for one session only. */
  session_id: z.string().nullable(),
  expires_at: z.string().nullable(),
  created_at: z.string(),
  principal: z.string(),
});
export type Rule = z.infer<typeof Rule>;

interface NewRule extends RulePattern {
  cwd: string;
  effect: Effect;
  scope: Scope;
  sessionId?: string;
  ttlMs?: number;
}

const COLUMNS = "id, project, effect, kind, pattern, scope, session_id, expires_at, created_at, principal";

/** A session can be reopened months later, when nobody remembers what they allowed in it. */
const SESSION_TTL_MS = 24 * 60 * 60 * 1000;

/** The rules that hold in the folder `cwd`, with their paths relative to it. */
export function rulesInForce({ store, clock }: Services, cwd: string, sessionId?: string): Rule[] {
  // Setting the clock back must not lengthen a permission.
  const sql = `SELECT ${COLUMNS} FROM rules WHERE project IN (?1, ?2) AND (session_id IS NULL OR session_id = ?3)
    AND (expires_at IS NULL OR (expires_at > ?4 AND (effect = 'deny' OR created_at <= ?4))) ORDER BY seq`;
  const project = findProject(cwd);
  const rulesOf = (folder: ProjectFolder): Rule[] =>
    store.all<Rule>(sql, folder.here, folder.main, sessionId ?? null, timestamp(clock)).flatMap((rule) => {
      const patterns = patternsAt(rule, { here: folder.here, main: rule.project }, project.folder.here);
      return patterns.map((pattern) => ({ ...rule, pattern }));
    });
  const outer = outerFoldersOf(project).flatMap(rulesOf);
  return [...foldersOf(project).flatMap(rulesOf), ...outer.filter(({ effect }) => effect === "deny")];
}

export function listRules(
  { store, clock, caller }: CallerContext,
  { cwd, limit, after = 0 }: { cwd?: string; limit: number; after?: number },
): Page<Rule> {
  const project = cwd ? findProject(cwd) : undefined;
  const [own, outer] = project
    ? [foldersOf(project), outerFoldersOf(project)].map((all) => JSON.stringify(namesOf(all)))
    : [];
  const sql = `SELECT seq, ${COLUMNS} FROM rules
    WHERE (?1 IS NULL OR project IN (SELECT value FROM json_each(?1))
        OR (effect = 'deny' AND project IN (SELECT value FROM json_each(?2))))
      AND ${projectWithinReach(caller)} AND seq > ?3 AND (expires_at IS NULL OR expires_at > ?4) ORDER BY seq LIMIT ?5`;
  const rows = store.all<Rule & { seq: number }>(sql, own ?? null, outer ?? null, after, timestamp(clock), limit + 1);
  const { items, next } = toPage(rows, limit, (row) => String(row.seq));
  return { items: items.map((row) => Rule.parse(row)), next };
}

/** A rule that is there already is replaced, so that one revocation ends it. */
export function saveRule(context: CallerContext, wanted: NewRule): Rule {
  const { store, clock, caller } = context;
  const { effect, kind, scope } = wanted;
  const { project, pattern } = placeRule(context, wanted);
  const ttlMs = wanted.ttlMs ?? (scope === "session" ? SESSION_TTL_MS : undefined);
  const rule: Rule = {
    id: randomUUID(),
    project,
    effect,
    kind,
    pattern,
    scope,
    session_id: scope === "session" ? (wanted.sessionId ?? null) : null,
    expires_at: ttlMs === undefined ? null : new Date(clock.now() + ttlMs).toISOString(),
    created_at: timestamp(clock),
    principal: caller.principal,
  };
  store.durably(() => {
    const same = "project = ? AND effect = ? AND kind = ? AND pattern = ? AND scope = ? AND session_id IS ?";
    const identity = [rule.project, effect, kind, pattern, scope, rule.session_id];
    store.run(`DELETE FROM rules WHERE (${same}) OR expires_at <= ?`, ...identity, rule.created_at);
    const sql = `INSERT INTO rules (${COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`;
    store.run(sql, rule.id, ...identity, rule.expires_at, rule.created_at, rule.principal);
    auditRule(context, "rule.added", rule);
  });
  return rule;
}

/** A rule is the whole project's, unless it is for one session, or a gateway shares only a part of the project. */
function placeRule({ store, caller }: CallerContext, rule: NewRule): Pick<Rule, "project" | "pattern"> {
  const { root, folder } = findProject(rule.cwd);
  return rule.scope === "session" || !isWithinReach(store, caller, root.main)
    ? { project: folder.here, pattern: rule.pattern }
    : { project: root.main, pattern: patternAtRoot(rule, root, folder.here) };
}

export function revokeRule(context: CallerContext, typedId: string): Rule {
  const { store } = context;
  return store.durably(() => {
    const id = resolveId(store, "rules", "rule", typedId);
    const rule = Rule.parse(store.get(`DELETE FROM rules WHERE id = ? RETURNING ${COLUMNS}`, id));
    auditRule(context, "rule.revoked", rule);
    return rule;
  });
}

function auditRule(context: CallerContext, event: "rule.added" | "rule.revoked", rule: Rule): void {
  const { effect, scope, session_id } = rule;
  const subject = `${effect} ${describeRules([rule])}`;
  appendAudit(context, context.caller, { event, subject, input: rule, scope, session_id });
}
