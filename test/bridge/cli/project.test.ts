import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { parse } from "smol-toml";
import { gatewayOf } from "../../support/gateway.ts";
import { palyraHome } from "../../support/home.ts";

describe("palyra config", () => {
  it("shows the settings in force, and names what a project may not set", async () => {
    const files = { ".palyra/config.toml": 'max_steps = 1\n[approvals.deny]\ncommand = ["git push"]' };
    const { cli, home } = await palyraHome({ format: null, files, config: "max_steps = 9" });
    const [shown, path] = await Promise.all([cli(["config", "show"]), cli(["config", "path"])]);
    const { max_steps, shell, approvals } = parse(shown.stdout);
    assert.deepEqual([max_steps, shell.timeout_seconds, approvals.deny.command], [9, 120, ["git push"]]);
    assert.match(shown.stderr, /Ignored in .*: max_steps/);
    assert.equal(path.stdout, `${home.path("config/config.toml")}\n`);
  });

  it("hides the variables and headers of MCP servers, and checks a project's .mcp.json", async () => {
    const config = `[mcp_servers]
a = { command = "a", env = { TOKEN = "secret" } }
b = { url = "http://127.0.0.1:1", headers = { Authorization = "secret" } }`;
    const user = await palyraHome({ format: null, config, files: { ".mcp.json": "{" } });
    const call = (name) => gatewayOf(user).call(name, { cwd: user.project.root });
    const { a, b } = (await call("config.show")).settings.mcp_servers;
    assert.deepEqual([a.env, b.headers], [{ TOKEN: "[hidden]" }, { Authorization: "[hidden]" }]);
    await assert.rejects(call("config.validate"), /\.mcp\.json/);
  });

  it("hides the password and the query of a provider's address", async () => {
    const config = '[providers.mine]\nbase_url = "http://me:secret@127.0.0.1:1/v1?key=secret"';
    const user = await palyraHome({ format: null, config });
    const { settings } = await gatewayOf(user).call("config.show", { cwd: user.project.root });
    assert.equal(settings.providers.mine.base_url, "http://[hidden]@127.0.0.1:1/v1?[hidden]");
  });

  it("finds a misspelt name in an untrusted project, and a model of no provider", async () => {
    const user = await palyraHome({ format: null, files: { ".palyra/config.toml": "max_step = 1" } });
    const { code, stderr } = await user.cli(["config", "validate"]);
    assert.equal(code, 2);
    assert.match(stderr, /\.palyra.config\.toml: .*"max_step"/);

    const validate = () => gatewayOf(user).call("config.validate", { cwd: user.home.root });
    user.home.write("config/config.toml", 'model = "nobody/x"');
    await assert.rejects(validate(), /no known provider/);
    user.home.write("config/config.toml", 'model = "anthropic"');
    assert.deepEqual((await validate()).files, [user.home.path("config/config.toml")]);
  });
});

describe("palyra init", () => {
  it("adds what is missing as one patch, and nothing the second time", async () => {
    const files = { "package.json": '\ufeff{"scripts":{"test":"x"}}', "yarn.lock": "", ".gitignore": "a\r\nb\r\n" };
    const user = await palyraHome({ format: null, files });
    const { project } = user;
    const call = (name) => gatewayOf(user).call(name, { cwd: project.root });
    assert.equal((await user.cli(["init"])).code, 0);
    assert.equal(project.read(".gitignore"), "a\r\nb\r\n.palyra-*.tmp\r\n");
    assert.match(project.read("AGENTS.md"), /^- `yarn run test`$/m);
    assert.equal((await call("config.validate")).notice, null);
    assert.deepEqual((await call("config.init")).files_touched, []);
    await call("patches.undo");
    assert.deepEqual([project.read(".gitignore"), project.has("AGENTS.md")], ["a\r\nb\r\n", false]);
  });

  it("suggests the project's checks, and saves those that it is given", async () => {
    const scripts = { test: 'echo "Error: no test specified" && exit 1', lint: "x", format: "x" };
    const files = { "package.json": JSON.stringify({ scripts }), "go.mod": "" };
    const { cli, project } = await palyraHome({ format: null, files });
    const checks = async () => (await cli(["config", "show", "--json"])).json().settings.verify.commands;
    assert.match(
      (await cli(["init"])).stdout,
      /palyra init --verify "npm run lint" --verify "go build \.\/\.\.\." --verify "go test \.\/\.\.\."\n/,
    );
    assert.match(project.read(".palyra/config.toml"), /^# \[verify\]\n# commands = \["npm run lint", /m);
    assert.deepEqual(await checks(), []);

    await cli(["init", "--verify", "npm run lint", "--verify", 'echo "a\\b"']);
    assert.deepEqual(await checks(), ["npm run lint", 'echo "a\\b"']);
    await cli(["init", "--verify", "make"]);
    assert.deepEqual(await checks(), ["make"]);
    assert.match(project.read(".palyra/config.toml"), /# default_mode = "plan"/);
    assert.doesNotMatch((await cli(["init"])).stdout, /--verify/);
  });

  for (const [config, isTrusted] of [
    [undefined, true],
    ['\ufeff[approvals.deny]\r\ncommand = ["rm"]', true],
    ["max_steps = 3", false],
  ]) {
    it(`${isTrusted ? "trusts" : "does not trust"} ${JSON.stringify(config)} with the checks that it saves`, async () => {
      const user = await palyraHome({ format: null, files: config ? { ".palyra/config.toml": config } : {} });
      const [gateway, cwd] = [gatewayOf(user), user.project.root];
      await gateway.call("config.init", { cwd, verify: ["make"] });
      const { trusted, text } = await gateway.call("trust.show", { cwd });
      assert.equal(trusted, isTrusted);
      assert.match(text, /\[verify\]\ncommands = \[ ?"make" ?\]/);
    });
  }

  for (const [before, after] of [
    ["", /^\.palyra-\*\.tmp\n$/],
    ["dist", /^dist\n\.palyra-\*\.tmp\n?$/],
  ]) {
    it(`keeps a project's own files, and adds to a .gitignore of ${JSON.stringify(before)}`, async () => {
      const files = { "CLAUDE.md": "Mine", ".palyra/config.toml": "# mine", ".gitignore": before };
      const user = await palyraHome({ format: null, files });
      const { files_touched } = await gatewayOf(user).call("config.init", { cwd: user.project.root });
      assert.deepEqual(
        files_touched.map(({ path }) => path),
        [".gitignore"],
      );
      assert.match(user.project.read(".gitignore"), after);
    });
  }
});

describe("palyra doctor", () => {
  const failures = ({ items }) => items.filter(({ status }) => status === "failed");

  it("passes a working installation without contacting the model", async () => {
    const { cli, server } = await palyraHome();
    const { code, stdout } = await cli(["doctor"]);
    assert.deepEqual([code, server.requests], [0, []]);
    assert.match(
      stdout,
      /^ok +node.*\nok +store.*\nok +settings.*\nok +model.*\nok +auth.*\nok +ripgrep.*\nok +shell.*\n\w+ +sandbox/,
    );
  });

  for (const [id, file, content, message] of [
    ["model", "config/config.toml", 'model = "anthropic"', /Set ANTHROPIC_API_KEY/],
    ["settings", "config/config.toml", "model = ", /config\.toml:1:/],
    ["store", "state/palyra.db", "not a database, and long enough to tell", /move it aside/],
  ]) {
    it(`fails on a broken ${id}, and says how to fix it`, async () => {
      const { cli, home } = await palyraHome({ format: null });
      home.write(file, content);
      // There is no sandbox in the home folder, which saves the time of trying it.
      const doctor = await cli(["doctor", "--json"], { cwd: home.root });
      const [failure, ...others] = failures(doctor.json());
      assert.deepEqual([doctor.code, failure.id, others], [7, id, []]);
      assert.match(failure.message, message);
    });
  }
});

describe("palyra completion", () => {
  it("completes commands, aliases and flags in bash", async () => {
    const { cli } = await palyraHome({ format: null });
    const { stdout: script } = await cli(["completion", "bash"]);
    const complete = (line) => {
      const press = 'COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _palyra; echo "${COMPREPLY[*]}"';
      return execFileSync("bash", ["-c", `${script}\n${press}`, "bash", ...line.split(" ")], { encoding: "utf8" });
    };
    assert.equal(complete("palyra ses"), "sessions\n");
    assert.equal(complete("palyra --json turns "), "list inspect cancel list-quarantined requeue gc\n");
    assert.equal(complete("palyra sessions export main --f"), "--format\n");
    assert.equal(complete("palyra approvals rules list --js"), "--json\n");
    assert.equal(complete("palyra completion z"), "zsh\n");
    assert.equal(complete("palyra --config "), "\n");
  });
});
