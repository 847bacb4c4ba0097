import assert from "node:assert/strict";
import { shellProgram } from "../../core/base/processes/shell-program.ts";
import { foundOnPath, gitBash } from "../../core/base/processes/windows.ts";
import { retryIfBusy } from "../../core/base/whole-files.ts";
import { withoutKeys } from "../../core/platform/environment.ts";
import { Settings } from "../../core/schema/settings/settings.ts";
import { pathMatcher } from "../../core/services/policy/path-patterns.ts";
import { folder } from "../support/folder.ts";

const diskOf =
  (...files) =>
  (path) =>
    files.includes(path);

describe("on Windows", () => {
  const BASH = "C:\\Program Files\\Git\\bin\\bash.exe";

  it("finds Git Bash through Path, from either of git's folders, and never WSL's", () => {
    for (const own of ["C:\\Program Files\\Git\\cmd", "C:\\Program Files\\Git\\mingw64\\bin"]) {
      const disk = diskOf("C:\\Windows\\System32\\bash.exe", `${own}\\git.exe`, BASH);
      assert.equal(gitBash({ Path: `C:\\Windows\\System32;"${own}"` }, disk), BASH);
      assert.equal(gitBash({ Path: "C:\\Windows\\System32" }, disk), undefined);
    }
  });

  it("runs commands in PowerShell where there is no git", () => {
    const shell = shellProgram({ Path: "" }, "win32");
    const utf8 = "try { [Console]::OutputEncoding = [Text.UTF8Encoding]::new($false) } catch {}";
    assert.deepEqual(
      [shell.name, shell.invocation("dir")],
      ["PowerShell", ["powershell.exe", ["-NoProfile", "-NonInteractive", "-Command", `${utf8}\ndir`]]],
    );
  });

  it("puts nothing before a PowerShell statement that must come first", () => {
    for (const command of ["# Paths\nUsing namespace System.IO\n[Path]::GetTempPath()", " param($n = 1) $n"]) {
      assert.equal(shellProgram({ Path: "" }, "win32").invocation(command)[1].at(-1), command);
    }
  });

  it("takes a program from PATH, and never from the working folder", () => {
    const disk = diskOf("git.exe", "tools\\git.exe", "D:\\Git\\git.exe");
    const env = { Path: ";.;tools;D:\\Git" };
    for (const name of ["git", "git.exe"]) {
      assert.deepEqual(foundOnPath([name, ["status"]], env, disk), ["D:\\Git\\git.exe", ["status"]]);
    }
    assert.deepEqual(foundOnPath(["E:\\rg.exe", []], env, disk), ["E:\\rg.exe", []]);
  });

  it("reports a missing program by the exit code of a POSIX shell", () => {
    assert.deepEqual(foundOnPath(["git", ["status"]], { SystemRoot: "D:\\Win" }, diskOf("git.exe")), [
      "D:\\Win\\System32\\cmd.exe",
      ["/d", "/c", "exit", "127"],
    ]);
  });

  it("withholds a model's key from commands, however its name is spelled", () => {
    const env = { OpenAI_Api_Key: "key", Path: "C:\\" };
    assert.deepEqual(withoutKeys(env, Settings.parse({}), "win32"), { Path: "C:\\" });
    assert.deepEqual(withoutKeys(env, Settings.parse({}), "linux"), env);
  });

  it("waits for a file that another program has open, and for nothing else", () => {
    const failing =
      (...codes) =>
      () => {
        if (codes.length > 0) throw Object.assign(new Error("Refused."), { code: codes.shift() });
      };
    assert.throws(() => retryIfBusy(failing("EPERM", "EBUSY", "ENOSPC"), "win32"), { code: "ENOSPC" });
    assert.doesNotThrow(() => retryIfBusy(failing("EPERM", "EBUSY"), "win32"));
    assert.throws(() => retryIfBusy(failing("EPERM"), "linux"), { code: "EPERM" });
  });
});

describe("on macOS", () => {
  it("denies a new file under any spelling of a denied folder", () => {
    const { root, path } = folder();
    const isDenied = pathMatcher("caf\u00e9/keys/**", root, "deny", "darwin");
    assert.deepEqual(
      ["CAF\u00c9/Keys/new.txt", "cafe\u0301/keys/new.txt", "cafe/keys/new.txt"].map((name) => isDenied(path(name))),
      [true, true, false],
    );
    assert.equal(pathMatcher("caf\u00e9/**", root, "allow", "darwin")(path("cafe\u0301/new.txt")), false);
  });
});
