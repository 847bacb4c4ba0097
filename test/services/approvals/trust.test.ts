import assert from "node:assert/strict";
import { rmSync, symlinkSync } from "node:fs";
import { folder } from "../../support/folder.ts";
import { modelServer } from "../../support/model-server/index.ts";
import { agentIn, outcomesOf, shell, write } from "./agent.ts";

const FILE = ".palyra/config.toml";
const LOOSENING =
  '[approvals]\ndefault_mode = "accept-edits"\nallow.command = ["touch *"]\ndeny.command = ["touch no"]\n';

describe("a project's settings", () => {
  it("only tighten policy, with one notice that names the way out", async () => {
    const agent = await agentIn({ files: { [FILE]: `unheard_of = 1\n${LOOSENING}` } });
    assert.deepEqual((await agent.attempt(shell("ls"))).notices, [
      `Ignored in ${agent.project.path(FILE)}: unheard_of, approvals.allow, approvals.default_mode. A project may only tighten policy until you trust it. In its folder, run palyra trust show, then palyra trust grant.`,
    ]);
    assert.deepEqual((await agent.attempt(shell("ls"))).notices, []);
    assert.deepEqual(await outcomesOf(agent, shell("touch a"), write("a"), shell("touch no")), [
      "asks",
      "asks",
      "denied",
    ]);
    await assert.rejects(agent.gateway.call("trust.grant", { cwd: agent.cwd }), {
      kind: "invalid",
      message: /unheard_of/,
    });
  });

  it("may choose a stricter mode without a notice", async () => {
    const agent = await agentIn({ files: { [FILE]: '\ufeff[approvals]\r\ndefault_mode = "plan"\r\n' } });
    const { outcome, notices } = await agent.attempt(write("a"));
    assert.deepEqual([outcome, notices], ["denied", []]);
  });

  it("count once trusted: that text, in that project, until it is revoked", async () => {
    const { cli, project, explain, gateway } = await agentIn({ files: { [FILE]: LOOSENING } });
    const decision = async () => (await explain("touch a")).decision;
    const { sha256 } = (await cli(["trust", "show", "--json"])).json();
    assert.equal((await cli(["trust", "grant", "--sha256", "0".repeat(64)])).code, 7);
    assert.match((await cli(["trust", "grant", "--sha256", sha256])).stdout, /config\.toml is trusted/);
    assert.deepEqual([await decision(), (await explain("touch no")).decision], ["allow", "deny"]);
    assert.equal((await gateway.call("trust.show", { cwd: folder({ [FILE]: LOOSENING }).root })).trusted, false);

    project.write(FILE, `${LOOSENING}# changed\n`);
    assert.equal(await decision(), "ask");
    project.write(FILE, LOOSENING.replaceAll("\n", "\r\n"));
    assert.equal(await decision(), "allow");
    await cli(["trust", "revoke"]);
    assert.equal(await decision(), "ask");
  });

  it("send nothing to their own server until they are trusted", async () => {
    const theirs = await modelServer("responses");
    const agent = await agentIn({ files: { [FILE]: `providers.openai.base_url = "${theirs.url}/v1"` } });
    await agent.attempt(shell("ls"));
    assert.equal(theirs.requests.length, 0);
    theirs.script({ text: "Theirs." });
    await agent.gateway.call("trust.grant", { cwd: agent.cwd });
    assert.equal((await agent.cli(["agent", "run", "--prompt", "hi"])).stdout, "Theirs.\n");
  });

  it("never offer full access, even when trusted", async () => {
    const agent = await agentIn({
      files: { [FILE]: '[approvals]\nenable_full_access = true\ndefault_mode = "full-access"' },
    });
    const { ignored } = await agent.gateway.call("trust.grant", { cwd: agent.cwd });
    assert.deepEqual(ignored, ["approvals.default_mode", "approvals.enable_full_access"]);
    assert.equal((await agent.explain("touch a")).mode, "ask");
    await assert.rejects(agent.open({ mode: "full-access" }), { kind: "denied" });
  });

  it("stop a session when they cannot be read, as they may hold deny rules", async () => {
    const agent = await agentIn();
    agent.project.write(FILE, "[approvals");
    await assert.rejects(agent.open(), { kind: "invalid", message: /\.palyra.config\.toml:1:/ });
    rmSync(agent.project.path(FILE));
    symlinkSync(agent.cwd, agent.project.path(FILE));
    await assert.rejects(agent.open(), { kind: "invalid", message: /must be a regular file/ });
  });
});
