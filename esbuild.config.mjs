// Builds the CLI into dist/. With `extension`, also lays out the extension in extension/dist/ and packs dist/palyra.vsix.
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, relative, resolve, sep } from "node:path";
import { build } from "esbuild";

const manifest = JSON.parse(readFileSync("package.json", "utf8"));
const common = { bundle: true, minify: true, legalComments: "none", metafile: true, logLevel: "warning" };

/** Files of their own, by package or by source path. The libraries are large, and most runs need none of them. */
const PARTS = {
  "bridge/cli/program.ts": { file: "program" },
  "core/services/web/page-reader.ts": { file: "page-reader" },
  "bridge/worker/queue-libraries.ts": { file: "queue" },
  "core/services/workspace/files/ripgrep-path.ts": { file: "ripgrep-path" },
  "bridge/chat/spans.ts": { file: "spans" },
  "@anthropic-ai/sandbox-runtime/dist/sandbox/macos-sandbox-utils.js": { file: "seatbelt" },
  "@decimalturn/toml-patch": { file: "toml-patch" },
  "@discordjs/core/http-only": { file: "discord" },
  // This and grammy are given Palyra's `fetch`. Their builds for Node would each bring an HTTP client of their own.
  "@discordjs/rest": { file: "discord-rest", entry: "node_modules/@discordjs/rest/dist/web.mjs" },
  "@discordjs/ws": { file: "discord-gateway" },
  "@earendil-works/pi-tui": { file: "tui" },
  "@grpc/grpc-js": { file: "grpc" },
  "@grpc/proto-loader": { file: "grpc-loader" },
  "@grpc/reflection": { file: "grpc-reflection" },
  "@modelcontextprotocol/client": { file: "mcp" },
  "@modelcontextprotocol/client/stdio": { file: "mcp-stdio" },
  "@octokit/request": { file: "github" },
  "@peculiar/x509": { file: "x509" },
  "@pydantic/genai-prices": { file: "prices" },
  "@slack/socket-mode": { file: "slack-socket" },
  "@slack/web-api": { file: "slack" },
  croner: { file: "cron" },
  cronstrue: { file: "cron-words" },
  "grammy/web": { file: "telegram" },
  "grpc-health-check": { file: "grpc-health" },
  nodemailer: { file: "mail" },
  "openid-client": { file: "oauth" },
  pg: { file: "postgres" },
  "prom-client": { file: "metrics" },
  "reflect-metadata": { file: "reflect" },
  standardwebhooks: { file: "webhooks" },
  unbash: { file: "bash" },
  uqr: { file: "qr" },
  ws: { file: "ws" },
  yaml: { file: "yaml" },
};

rmSync("dist", { recursive: true, force: true });
const [cli, viewer] = await Promise.all([buildCli(), buildViewer()]);
assertNoImports(cli.metafile.outputs["dist/program.js"]);
escapeToAscii("dist/program.js");
for (const protos of ["@grpc/reflection/build/proto", "grpc-health-check/proto"]) {
  cpSync(join("node_modules", protos), "dist/proto", { recursive: true });
}
writeFileSync("dist/package.json", '{ "type": "commonjs" }\n');
writeFileSync("dist/THIRD-PARTY-NOTICES.txt", notices(cli, viewer));
if (process.argv.includes("extension")) await packageExtension("extension/dist");

/** One CommonJS file, whose modules each run on first use, starts 50 ms sooner than the 90 chunks that ESM needs. */
function buildCli() {
  const parts = Object.entries(PARTS).map(([name, { file, entry = name }]) => [file, entry]);
  const separateParts = {
    name: "separate-parts",
    setup({ onResolve, onLoad }) {
      onResolve({ filter: /./ }, ({ path, kind, namespace, resolveDir }) => {
        if (namespace === "part" || namespace === "built-in") return { path, external: true };
        if (kind === "dynamic-import" && path.startsWith("node:")) return { path, namespace: "built-in" };
        const name = path.startsWith(".") ? relative(".", resolve(resolveDir, path)).replaceAll(sep, "/") : path;
        return kind !== "entry-point" && Object.hasOwn(PARTS, name) ? { path: name, namespace: "part" } : undefined;
      });
      onLoad({ filter: /./, namespace: "built-in" }, ({ path }) => ({
        contents: `module.exports = require("${path}");`,
      }));
      onLoad({ filter: /./, namespace: "part" }, ({ path }) => ({
        contents: `module.exports = require("./${PARTS[path].file}.js");`,
      }));
    },
  };
  return build({
    ...common,
    entryPoints: { palyra: "bridge/main.ts", ...Object.fromEntries(parts) },
    outdir: "dist",
    format: "cjs",
    platform: "node",
    target: "node20.19",
    external: Object.keys(manifest.optionalDependencies),
    plugins: [separateParts, { name: "patch-libraries", setup: patchLibraries }],
    banner: { js: '"use strict";const __moduleUrl=require("node:url").pathToFileURL(__filename).href;' },
    define: { "import.meta.url": "__moduleUrl" },
  });
}

function patchLibraries({ onLoad }) {
  const patch = (filter, edit) => onLoad({ filter }, ({ path }) => ({ contents: edit(readFileSync(path, "utf8")) }));
  // The gRPC libraries look for their .proto files two folders above their own.
  patch(/node_modules.(@grpc|grpc-health-check).*\.js$/, (code) =>
    code.replaceAll("__dirname", '(__dirname + "/a/b")'),
  );
  // Without MessageChannel the ACP SDK uses setImmediate. With it, Node loads all of undici: 40 ms and 9 MiB.
  patch(/@agentclientprotocol.*jsonrpc\.js$/, (code) => `const MessageChannel = undefined;\n${code}`);
  patch(/@agentclientprotocol.*zod\.gen\.js$/, withLazySchemas);
}

/** The ACP SDK builds 200 schemas as it loads, and a session needs a few. This builds each on first use. */
function withLazySchemas(code) {
  const names = new Set(Array.from(code.matchAll(/^export const (z\w+) =/gm), ([, name]) => name));
  const lazy = code.replace(/^export const (z\w+) = ([^]*?);$(?=\n(?:\/[/*]|export ))/gm, (_, name, schema) => {
    const built = schema.replace(/\bz[A-Z]\w*/g, (other) => (names.has(other) ? `get_${other}()` : other));
    return `let built_${name}; function get_${name}() { return built_${name} ??= ${built}; }
      export const ${name} = /* @__PURE__ */ z.lazy(get_${name});`;
  });
  if (lazy.match(/^let built_/gm)?.length !== names.size) throw new Error("The ACP SDK's schemas have a new form.");
  return lazy;
}

/** `bridge/code-cache.ts` loads it. The proxy agent's optional `kerberos` is never installed beside it. */
function assertNoImports({ imports }) {
  const found = imports.find(({ kind, path }) => kind === "dynamic-import" && path !== "kerberos");
  if (found) throw new Error(`program.js cannot import() ${found.path}. Do that in one of the PARTS.`);
}

/** esbuild leaves the letters of regular expressions as they are, and one of those would double the source in memory. */
function escapeToAscii(file) {
  const escape = (letter) => `\\u${letter.charCodeAt(0).toString(16).padStart(4, "0")}`;
  writeFileSync(file, readFileSync(file, "utf8").replace(/[\u0080-\uffff]/g, escape));
}

function buildViewer() {
  const entryPoints = ["main.tsx", "viewer.css"].map((name) => ({ in: `bridge/http/page/${name}`, out: "viewer" }));
  return build({ ...common, entryPoints, outdir: "dist", format: "iife", target: "es2023" });
}

async function packageExtension(folder) {
  rmSync(folder, { recursive: true, force: true });
  const bundles = await Promise.all([buildHost(join(folder, "host")), buildWebview(join(folder, "webview"))]);
  const copies = {
    agent: "dist",
    media: "extension/media",
    "README.md": "extension/README.md",
    "LICENSE.txt": "LICENSE",
  };
  for (const [name, source] of Object.entries(copies)) {
    cpSync(source, join(folder, name), { recursive: true, filter: (path) => !path.endsWith("NOTICES.txt") });
  }
  writeFileSync(join(folder, "THIRD-PARTY-NOTICES.txt"), notices(cli, viewer, ...bundles));
  const own = JSON.parse(readFileSync("extension/manifest.json", "utf8"));
  const { version, repository } = manifest;
  const files = [...readdirSync(folder), "package.json"];
  writeFileSync(join(folder, "package.json"), JSON.stringify({ ...own, version, repository, files }, null, 2));

  const { createVSIX } = await import("@vscode/vsce");
  await createVSIX({ cwd: folder, packagePath: "dist/palyra.vsix", dependencies: false, allowMissingRepository: true });
}

function buildHost(outdir) {
  // CommonJS cannot be split, so the ACP client is an entry of its own, which main.cjs requires on first use.
  const lazyConnection = {
    name: "lazy-connection",
    setup: ({ onResolve }) =>
      onResolve({ filter: /^\.\/connection\.ts$/ }, () => ({ path: "./connection.cjs", external: true })),
  };
  return build({
    ...common,
    entryPoints: { main: "extension/main.ts", connection: "extension/agent/connection.ts" },
    outdir,
    outExtension: { ".js": ".cjs" },
    format: "cjs",
    platform: "node",
    target: "node22",
    supported: { "dynamic-import": false },
    external: ["vscode"],
    plugins: [lazyConnection],
  });
}

function buildWebview(outdir) {
  return build({
    ...common,
    entryPoints: { webview: "extension/webview/main.tsx" },
    outdir,
    format: "iife",
    target: "es2023",
    jsx: "automatic",
    jsxImportSource: "preact",
    loader: { ".ttf": "file" },
  });
}

/** The licence of each package that is in these bundles. */
function notices(...bundles) {
  const inputs = bundles.flatMap(({ metafile }) => Object.keys(metafile.inputs));
  const folders = inputs.flatMap((file) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []);
  const packages = [...new Set(folders)].filter((folder) => existsSync(join(folder, "package.json")));
  return packages
    .sort((a, b) => a.localeCompare(b))
    .map(notice)
    .join(`\n${"-".repeat(80)}\n\n`);
}

function notice(folder) {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file));
  return [`${name} ${version} (${license})\n`, ...files.map((file) => readFileSync(join(folder, file), "utf8"))].join(
    "\n",
  );
}
