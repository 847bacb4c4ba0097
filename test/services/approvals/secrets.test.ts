import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { rgPath } from "@vscode/ripgrep";
import { isLikelySecret, SECRET_GLOBS } from "../../../core/base/secret-files.ts";
import { folder } from "../../support/folder.ts";

const SECRET = `
  .env .env.local .env.production .env.example.local .env.e .env.ample api/.ENV config/prod.env .envrc
  id_rsa keys/ID_ED25519 .ssh/deploy tls/server.key tls/privkey.pem tls/key.PEM app.p12
  .npmrc .netrc .pgpass .git-credentials .aws/credentials .docker/config.json .kube/config credentials.json
  .env~ .terraformrc serviceAccountKey.json config/secrets.yml terraform.tfstate proc/self/environ proc/12/task/13/environ`.match(
  /\S+/g,
);

const ORDINARY = `
  .env.example .env.sample .env.template .env.local.example web/.ENV.Example example.env env.ts environ .environment
  id_rsa.pub id_rsa_test.go .ssh/id_ed25519.pub .ssh/known_hosts .ssh/config tls/cert.pem tls/fullchain.pem
  tls/public.pem tls/public-key.pem tls/jwt.pub.key secrets.ts credentials.py credentials/index.ts keyboard.ts monkey
  config.json README.md`.match(/\S+/g);

describe("likely secrets", () => {
  it("are environment files, private keys and credential files, in any letter case", () => {
    assert.deepEqual(
      SECRET.filter((path) => !isLikelySecret(path) || !isLikelySecret(`/home/me/${path}`)),
      [],
    );
  });

  it("are not templates, public keys or source files", () => {
    assert.deepEqual(ORDINARY.filter(isLikelySecret), []);
  });

  it("are found under the other names that Windows has for a file", () => {
    const paths = ["C:\\Users\\me\\.aws\\credentials", "C:\\p\\.npmrc.", "C:\\p\\.env ", "C:\\p\\.env::$DATA"];
    assert.deepEqual(paths.map(isLikelySecret), [true, true, true, true]);
  });

  it("are exactly the files that ripgrep skips with the globs", () => {
    const dir = folder(Object.fromEntries([...SECRET, ...ORDINARY].map((path) => [path, ""])));
    const skips = SECRET_GLOBS.map((glob) => `--iglob=!${glob}`);
    const args = ["--files", "--hidden", "--no-ignore", "--no-config", "--path-separator=/", ...skips];
    const listed = execFileSync(rgPath, args, { cwd: dir.root, encoding: "utf8" });
    assert.deepEqual(listed.trim().split("\n").sort(), ORDINARY.toSorted());
  });
});
