import assert from "node:assert/strict";
import { MaskedStream, Masker } from "../../../core/base/masking/masker.ts";
import { withoutCredentials } from "../../../core/platform/environment.ts";
import { Settings } from "../../../core/schema/settings/settings.ts";

const TOKEN = "ghp_0123456789abcdefghij";
const KEY_LINE = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC";
const PRIVATE_KEY = `-----BEGIN PRIVATE KEY-----\n${KEY_LINE}\n-----END PRIVATE KEY-----`;
const COMMON = ["1", "true", "postgres", "development", "lm-studio", "12345678", "/home/me/key.json"];
const masker = new Masker([TOKEN, `${TOKEN}-longer`, 'a"b/c 1234', PRIVATE_KEY, ...COMMON]);

/** `#` stands for the mask. */
const MASKED = {
  [`${TOKEN}${TOKEN} ${TOKEN}-longer.`]: "## #.",
  'a"b/c 1234, a\\"b/c 1234, a%22b%2Fc%201234': "#, #, #",
  [PRIVATE_KEY.replaceAll("\n", "\r\n")]: "-----BEGIN PRIVATE KEY-----\r\n#\r\n-----END PRIVATE KEY-----",
  "origin\thttps://me:TOKEN@host/a.git (fetch)": "origin\thttps://me:#@host/a.git (fetch)",
  "redis://:123abc@cache:6379": "redis://:#@cache:6379",
  "smtp://me@example.com:p@ssw0rd@mail": "smtp://me@example.com:#@mail",
  "postgres://me:ab/cd+e==@db/x": "postgres://me:#@db/x",
  "postgres://me:pa$$w0rd%40@db,mysql://you:sécret@db": "postgres://me:#@db,mysql://you:#@db",
  '{"url":"https:\\/\\/me:hunter2@host","by":"a@b"}': '{"url":"https:\\/\\/me:#@host","by":"a@b"}',
  "https://0123456789abcdef0123456789@host/a.git": "https://#@host/a.git",
  "jdbc:postgresql://db/x?user=me&password=hunter2&ssl=true": "jdbc:postgresql://db/x?user=me&password=#&ssl=true",
};
const UNCHANGED = [
  ...COMMON,
  ..."${PASSWORD} $PASSWORD $dbPassword {password} {{pw}} #{pw} %s %(pw)s %PW% <password> *** $(cat) password PASS xxxx your_token me"
    .split(" ")
    .map((placeholder) => `postgres://me:${placeholder}@db/x`),
  "http://localhost:5173/@vite/client http://host:8080/users/a@b.c http://localhost:$PORT/pkg@1",
  "ssh://git@host:22/a.git git+ssh://git@host:owner/repo@v1 docker://node:20@sha256:abc",
  "file://C:/app/node_modules/.pnpm/zod@4/index.js https://unpkg.com/zod@4",
  '`?password=${encodeURIComponent(pw)}` "&password=" + pw /:\\/\\/(.*):(.*)@/',
];

function streamed(pieces) {
  const stream = new MaskedStream(masker);
  return pieces.map((piece) => stream.write(piece)).join("") + stream.end();
}

describe("masking", () => {
  const cases = [...Object.entries(MASKED), ...UNCHANGED.map((text) => [text, undefined])];
  for (const [text, masked] of cases) {
    it(`${masked ? "masks" : "keeps"} ${JSON.stringify(text)}, however it is split`, () => {
      const expected = masked?.replaceAll("#", "[masked secret]") ?? text;
      assert.equal(masker.mask(text), expected);
      assert.equal(masker.mask(expected), expected);
      assert.equal(streamed(text.split("")), expected);
      for (let at = 0; at < text.length; at++) assert.equal(streamed([text.slice(0, at), text.slice(at)]), expected);
    });
  }

  it("holds back only what may begin a secret", () => {
    const shown = (text) => new MaskedStream(masker).write(text);
    const whole = ["Wait...", "50%\r", "On http://localhost:3000", "See https://host:8080/x", "https://me:x y", "gh\n"];
    assert.deepEqual(whole.map(shown), whole);
    assert.deepEqual(["It is ghp_01", "At https://me:hun"].map(shown), ["It is ", "At https://me:"]);
  });

  it("masks a secret that colour codes split", () => {
    assert.equal(streamed([`\x1b[31mghp\x1b[m${TOKEN.slice(3)}\n`]), "[masked secret]\n");
  });
});

describe("an environment without credentials", () => {
  const named = (names) => Object.fromEntries(names.split(/\s+/).map((name) => [name, "1"]));

  it("lacks those that a name or a value gives away, and keeps the settings beside them", () => {
    const credentials = {
      ...named(`GITHUB_TOKEN GH_TOKEN_WORK AWS_SECRET_ACCESS_KEY AWS_ACCESS_KEY_ID PGPASSWORD MYSQL_PWD DB_PASS SENTRY_DSN
        SSHPASS DB_PW API_KEYS GITHUB_TOKEN2 OSS_ACCESSKEY WALLET_MNEMONIC OTEL_EXPORTER_OTLP_HEADERS
        npm_config__authToken stripe_key SECRET_KEY_BASE GOOGLE_APPLICATION_CREDENTIALS SLACK_WEBHOOK_URL SSH_AUTH_SOCK`),
      DATABASE_URL: "postgres://me:hunter2@db/x",
      WORK: TOKEN,
      MAVEN_OPTS: "-Xmx1g -Dhttp.proxyPassword=hunter2",
      GIT_CONFIG_PARAMETERS: "'http.extraheader'='Authorization: Bearer hunter2'",
      BUNDLE_GEMS__EXAMPLE__COM: "me:hunter2",
      SIGNER: PRIVATE_KEY,
    };
    const kept = {
      ...named(`PATH PWD OLDPWD GIT_AUTHOR_NAME GIT_CONFIG_KEY_0 MAX_TOKENS TOKENIZERS_PARALLELISM KEYTIMEOUT AUTH_MODE
        PASSWORD_STORE_DIR NEXT_PUBLIC_API_KEY CACHE_KEY MONKEY BYPASS NPM_TOKEN`),
      JAVA_TOOL_OPTIONS: "-Djavax.net.ssl.trustStorePassword=changeit",
      REDIS_URL: "redis://localhost:6379",
      https_proxy: "http://me:hunter2@proxy:3128",
    };
    const settings = Settings.parse({ shell: { pass_env: ["NPM_TOKEN"] } });
    assert.deepEqual(withoutCredentials({ ...credentials, ...kept }, settings), kept);
  });
});
