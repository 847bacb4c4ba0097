import assert from "node:assert/strict";
import { withoutCredentialValues } from "../../../core/base/masking/settings-text.ts";

describe("a tool's settings without credentials", () => {
  const cases = [
    ["\uFEFF_auth = S3CRET\r\nfund=false\r\n", '\uFEFF_auth = ""\r\nfund=false\r\n'],
    ["//r.example/a-path/:_authToken=S3CRET\n  fund=false", "  fund=false"],
    ["//r.example/:_password = 'S3CRET' ; mine", '//r.example/:_password = "" ; mine'],
    ["; //r.example/:_authToken=S3CRET\n", "\n"],
    ["# the old token was 0123456789abcdef\nfund=false", "\nfund=false"],
    ["_authToken=${NPM_TOKEN:-S3CRET}", '_authToken=""'],
    ['"//r.example/:_authToken" "S3CRET"', '"//r.example/:_authToken" ""'],
    ['"//r.example/:_authToken" S3CRET', '"//r.example/:_authToken" ""'],
    ["_authToken S3CRET", '_authToken ""'],
    ["a:\n  npmAuthIdent: me:S3CRET\n  b: c", 'a:\n  npmAuthIdent: ""\n  b: c'],
    ["npmAuthToken: >-\r\n  S3CRET\r\n  S3CRET\r\nb: c", 'npmAuthToken: ""\r\nb: c'],
    ["npmAuthToken:\n  S3CRET\nb: c", 'npmAuthToken: ""\nb: c'],
    ["npmAuthToken: S3\n  CRET\nb: c", 'npmAuthToken: ""\nb: c'],
    ["a: { npmAuthToken: S3CRET, b: c }", 'a: { npmAuthToken: "", b: c }'],
    ['own = { index = "i", token = "S3,CRET" }', 'own = { index = "i", token = "" }'],
    ['registries.own.token = """\nS3CRET\n"""\nb = 1', 'registries.own.token = ""\nb = 1'],
    ["index-url = https://me:S3/CR@ET@h.example/simple", "index-url = https://h.example/simple"],
    [
      "urls =\n  https://S3CRET@h.example/\n  https://me:test@i.example/",
      "urls =\n  https://h.example/\n  https://i.example/",
    ],
    ["GOPROXY=https://me:S3CRET@h.example,direct", "GOPROXY=https://h.example,direct"],
    ['url = "https://h.example/?token=S3CRET&a=b"', 'url = "https://h.example/?token=&a=b"'],
    ["registry=https://npm.fury.io/S3CRETS3CRETS3CRET/me/", "registry=https://npm.fury.io/-/me/"],
    ['key="-----BEGIN PRIVATE KEY-----\nS3CRET\n-----END PRIVATE KEY-----"', 'key=""'],
    ["export GH=ghp_0123456789abcdefghij", "export GH=-"],
  ];
  for (const [given, expected] of cases) {
    it(`cleans ${JSON.stringify(given)}`, () => assert.equal(withoutCredentialValues(given), expected));
  }

  it("changes nothing else", () => {
    const text = `@own:registry=https://h.example/@own/\r
      always-auth=true
      # Set the token in your shell.
      //h.example/:_authToken=\${NPM_TOKEN}
      npmAuthToken: "\${NPM_TOKEN:-}"
      index-url = https://me:\${PASSWORD}@h.example/
      credential-provider = "cargo:token"
      index = "ssh://git@h.example/index.git"`;
    assert.equal(withoutCredentialValues(text), text);
  });
});
