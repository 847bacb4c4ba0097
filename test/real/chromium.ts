import { chromium } from "playwright-core";
import { onPath } from "./on-path.ts";

/** Chromium's headless shell, which starts much sooner than the whole browser. It looks up no names. */
export function launchChromium() {
  return chromium.launch({
    executablePath: onPath("chromium-headless-shell"),
    args: ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
    ignoreDefaultArgs: ["--hide-scrollbars"],
  });
}
