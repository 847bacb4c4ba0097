import { execFile, execFileSync, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterTest } from "../support/cleanup.ts";
import { folder } from "../support/folder.ts";

/** An address for documentation, which only the tests' own network has. */
export const REGISTRY_HOST = "192.0.2.10";
export const REGISTRY = `http://${REGISTRY_HOST}`;

const digest = (algorithm, bytes, encoding = "hex") => createHash(algorithm).update(bytes).digest(encoding);

function tarball(files) {
  const tops = new Set(Object.keys(files).map((name) => name.split("/")[0]));
  return execFileSync("tar", ["-cz", ...tops], { cwd: folder(files).root });
}

/** Without entries for folders, which Go refuses. */
function zip(files) {
  const { root, path } = folder(files);
  const script = "import sys, zipfile\nwith zipfile.ZipFile('out', 'w') as z: [z.write(n) for n in sys.argv[1:]]";
  execFileSync("python3", ["-c", script, ...Object.keys(files)], { cwd: root });
  return readFileSync(path("out"));
}

function npmPackage(manifest, archive) {
  const { name, version } = manifest;
  const path = `/npm/${name}/-/${name.split("/").at(-1)}-${version}.tgz`;
  const dist = {
    tarball: REGISTRY + path,
    shasum: digest("sha1", archive),
    integrity: `sha512-${digest("sha512", archive, "base64")}`,
  };
  const versions = { [version]: { ...manifest, dist } };
  const time = { [version]: "2020-01-01T00:00:00Z" };
  return {
    [`/npm/${name}`]: JSON.stringify({ name, "dist-tags": { latest: version }, versions, time }),
    [path]: archive,
  };
}

/** What the registry serves for a package of `modules`, and for those that it depends on. */
export function installedPackage(modules, name) {
  if (!existsSync(join(modules, name))) return {};
  const manifest = JSON.parse(readFileSync(join(modules, name, "package.json"), "utf8"));
  const args = ["--create", "--use-compress-program=gzip -1", "--hard-dereference", "--transform=s,^\\.,package,", "."];
  const archive = execFileSync("tar", args, { cwd: join(modules, name), maxBuffer: 2 ** 26 });
  const needed = Object.keys({ ...manifest.dependencies, ...manifest.optionalDependencies });
  return Object.assign(npmPackage(manifest, archive), ...needed.map((each) => installedPackage(modules, each)));
}

/** By path, what the registry serves for a library of this name, whose `answer` is 42, in each language. */
export function library(name) {
  const manifest = { name, version: "1.0.0", license: "MIT" };
  const npm = tarball({ "package/package.json": JSON.stringify(manifest), "package/index.js": "exports.answer = 42;" });
  const wheel = zip({
    [`${name}.py`]: "answer = 42\n",
    [`${name}-1.0.0.dist-info/METADATA`]: `Metadata-Version: 2.1\nName: ${name}\nVersion: 1.0.0\n`,
    [`${name}-1.0.0.dist-info/WHEEL`]: "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    [`${name}-1.0.0.dist-info/RECORD`]: "",
  });
  const wheelName = `${name}-1.0.0-py3-none-any.whl`;
  const crate = tarball({
    [`${name}-1.0.0/Cargo.toml`]: `[package]\nname = "${name}"\nversion = "1.0.0"\nedition = "2021"\n`,
    [`${name}-1.0.0/src/lib.rs`]: "pub const ANSWER: u8 = 42;\n",
  });
  const cksum = digest("sha256", crate);
  const [module, goMod] = [`example.test/${name}`, `module example.test/${name}\n`];
  return {
    ...npmPackage(manifest, npm),
    [`/pypi/${name}/`]: `<!DOCTYPE html><a href="${REGISTRY}/files/${wheelName}">${wheelName}</a>`,
    [`/files/${wheelName}`]: wheel,
    "/cargo/config.json": JSON.stringify({ dl: `${REGISTRY}/crates` }),
    [`/cargo/${name.slice(0, 2)}/${name.slice(2, 4)}/${name}`]: JSON.stringify({
      name,
      vers: "1.0.0",
      deps: [],
      cksum,
      features: {},
    }),
    [`/crates/${name}/1.0.0/download`]: crate,
    [`/go/${module}/@v/list`]: "v1.0.0\n",
    [`/go/${module}/@v/v1.0.0.info`]: '{"Version":"v1.0.0"}',
    [`/go/${module}/@v/v1.0.0.mod`]: goMod,
    [`/go/${module}/@v/v1.0.0.zip`]: zip({
      [`${module}@v1.0.0/go.mod`]: goMod,
      [`${module}@v1.0.0/a.go`]: `package ${name}\nconst Answer = 42\n`,
    }),
  };
}

/**
 * A network namespace with no way out, in which `REGISTRY` serves `files`, and the scripted model has its usual port.
 * Programs that are started `under` it are inside.
 */
export async function privateNetwork(files, model) {
  const modelPort = new URL(model.url).port;
  const requested = [];
  const registry = createServer((request, response) => {
    const path = decodeURIComponent(new URL(request.url, REGISTRY).pathname);
    requested.push(path);
    const type = path.startsWith("/pypi/") ? "text/html" : "application/octet-stream";
    response.writeHead(path in files ? 200 : 404, { "content-type": type }).end(files[path]);
  });
  const sockets = folder();
  await once(registry.listen(sockets.path("registry")), "listening");
  afterTest(() => registry.close().closeAllConnections());

  const script = `ip link set lo up && ip address add ${REGISTRY_HOST} dev lo || exit
    socat TCP-LISTEN:80,bind=${REGISTRY_HOST},fork,backlog=128 UNIX-CONNECT:registry &
    socat TCP-LISTEN:${modelPort},bind=127.0.0.1,fork UNIX-CONNECT:model &
    until [ "$(ss -Hlt | wc -l)" = 2 ] && [ -S model ]; do sleep 0.02; done; echo; read _`;
  const inside = `unshare --map-current-user --net --keep-caps sh -c "$0"`;
  const relay = `socat UNIX-LISTEN:model,fork TCP:127.0.0.1:${modelPort}`;
  const holder = spawn("sh", ["-c", `${relay} & exec ${inside}`, script], {
    cwd: sockets.root,
    env: { PATH: `${process.env.PATH}:/usr/sbin:/sbin` },
    stdio: ["pipe", "pipe", "inherit"],
    detached: true,
  });
  afterTest(() => void process.kill(-Number(holder.pid), "SIGKILL"));
  const failed = once(holder, "exit").then(() => Promise.reject(new Error("The network namespace has ended.")));
  await Promise.race([once(holder.stdout, "data"), failed]);
  const under = ["nsenter", "--target", String(holder.pid), "--user", "--net", "--preserve-credentials"];
  /** Runs a script there as the user would, outside any sandbox. */
  const run = async (command, options) =>
    (await promisify(execFile)(under[0], [...under.slice(1), "bash", "-ec", command], options)).stdout;
  return { under, run, requested };
}
