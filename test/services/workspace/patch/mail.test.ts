import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { parsePatch } from "../../../../core/services/workspace/patch/parse.ts";
import { folder } from "../../../support/folder.ts";
import { bytes, lines, patch, unified } from "./patching.ts";

const SEPARATOR = "From 0123456789012345678901234567890123456789 Mon Sep 17 00:00:00 2001\n";
const PLAIN = unified("@@ -1 +1,2 @@", " a=1", "+size=4 caf\xC3\xA9");
const QUOTED = unified("@@ -1 +1,2 @@", " a=3D1", "+size=3D4 =", "caf=C3=a9");
const BASE64 = `${bytes(PLAIN).toString("base64").replace(/.{20}/g, "$&\n")}\n`;
const RESULT = "a=1\nsize=4 caf\xC3\xA9\n";

const encoded = (encoding) => `Content-Transfer-Encoding: ${encoding}`;
const mail = (header, body) =>
  lines("From: Ann <ann@example.com>", "Subject: [PATCH] Set", " the size", header, "") + body;
const QUOTED_MAIL = mail(encoded("quoted-printable"), QUOTED);

describe("a mailed patch", () => {
  for (const [kind, text] of Object.entries({
    "in quoted-printable": SEPARATOR + QUOTED_MAIL,
    "in base64": SEPARATOR + mail(encoded("base64"), BASE64),
    "saved with CRLF": QUOTED_MAIL.replaceAll("\n", "\r\n"),
    "in base64, saved with CRLF": mail(encoded("base64"), BASE64).replaceAll("\n", "\r\n"),
    "with CRLF inside its base64": mail(encoded("base64"), bytes(PLAIN.replaceAll("\n", "\r\n")).toString("base64")),
    "indented, under some prose": `Apply this:\n\n${QUOTED_MAIL.replace(/^(?=.)/gm, "  ")}`,
    "with a folded header in another case": mail("content-transfer-encoding:\n\tQuoted-Printable", QUOTED),
    "with an author named in its body": mail(encoded("quoted-printable"), `From: Bo\nSubject: Size\n\n${QUOTED}`),
    "as an attachment": mail(
      'Content-Type: multipart/mixed;\n boundary="=_b"',
      `--=_b\nContent-Type: text/html\n\n${PLAIN}--=_b\n${encoded("base64")}\n\n${BASE64}--=_b--\n`,
    ),
    "whose message only speaks of an encoding": mail(encoded("8bit"), `Mind:\n\n${encoded("base64")}\n\n${PLAIN}`),
  })) {
    it(`is applied as it was written: ${kind}`, () => assert.equal(patch("a=1\n", text), RESULT));
  }

  it("is decoded mail by mail in a series", () => {
    const second = mail("MIME-Version: 1.0", unified("@@ -1 +1 @@", "-a=1", "+a=3D"));
    const edits = parsePatch(bytes(SEPARATOR + QUOTED_MAIL + SEPARATOR + second));
    const added = edits.map(({ content }) => content.hunks[0].lines.at(-1).bytes);
    assert.deepEqual(added, ["size=4 caf\xC3\xA9\n", "a=3D\n"]);
  });

  it("is read as git attaches it", () => {
    const { root, write } = folder({ f: "a=1\n" });
    const git = (...args) =>
      execFileSync("git", ["-c", "user.name=u", "-c", "user.email=u@example.com", ...args], { cwd: root }).toString();
    git("init", "-q");
    git("add", "f");
    git("commit", "-qm", "Start");
    write("f", "a=2\n");
    git("commit", "-qam", "Change");
    assert.equal(patch("a=1\n", git("format-patch", "-1", "--attach", "--stdout")), "a=2\n");
  });

  for (const [header, message] of [
    [encoded("x-uuencode"), /Content-Transfer-Encoding "x-uuencode", which cannot be decoded/],
    [encoded("base64"), /Content-Transfer-Encoding "base64", but its body is not base64/],
    ["Content-Type: text/plain; format=flowed", /mailed as format=flowed/],
  ]) {
    it(`is refused by name where it cannot be decoded: ${header}`, () => {
      assert.throws(() => parsePatch(bytes(mail(header, PLAIN))), { kind: "unsupported", message });
    });
  }
});
