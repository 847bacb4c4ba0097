import { join } from "node:path";
import { PalyraError } from "../../../core/base/errors.ts";

const UNIT = "palyra-gateway.service";
const LABEL = "palyra.gateway";
/** On top of the drain, for interrupting what is left. */
const STOP_MARGIN_SECONDS = 15;

/** How the service manager is to run the gateway. */
export interface Launch {
  command: string[];
  env: Record<string, string>;
  drainMs: number;
}

/** A step may fail where it only undoes what might not be there. */
export interface Step {
  command: string[];
  mayFail?: boolean;
}

export interface ServiceManager {
  file: string;
  render(launch: Launch): string;
  /** After the file is written. They also replace a gateway that is running. */
  start: Step[];
  /** Before the file is removed. */
  stop: Step[];
  advice: string;
}

export interface Machine {
  platform: NodeJS.Platform;
  home: string;
  uid: number;
  env: NodeJS.ProcessEnv;
}

export function serviceManagerOf(machine: Machine): ServiceManager {
  if (machine.platform === "linux") return systemd(machine);
  if (machine.platform === "darwin") return launchd(machine);
  throw new PalyraError(
    "unsupported",
    "Installing needs systemd or launchd. Have this system start palyra gateway run.",
  );
}

function systemd({ home, env }: Machine): ServiceManager {
  const systemctl = (...args: string[]): Step => ({ command: ["systemctl", "--user", ...args] });
  return {
    file: join(env.XDG_CONFIG_HOME || join(home, ".config"), "systemd", "user", UNIT),
    render: systemdUnit,
    start: [systemctl("daemon-reload"), systemctl("enable", UNIT), systemctl("restart", UNIT)],
    stop: [systemctl("disable", "--now", UNIT)],
    advice: `Its log: journalctl --user -u ${UNIT}\nTo keep it running after you log out: loginctl enable-linger`,
  };
}

function systemdUnit({ command, env, drainMs }: Launch): string {
  // JSON's escapes are among systemd's. `%` starts a specifier everywhere, and `$` a variable in a command's arguments.
  const quoted = (text: string): string => JSON.stringify(text).replaceAll("%", "%%");
  const words = command.map((word, index) => (index === 0 ? quoted(word) : quoted(word).split("$").join("$$")));
  return `[Unit]
Description=Palyra gateway

[Service]
ExecStart=${words.join(" ")}
${Object.entries(env)
  .map(([name, value]) => `Environment=${quoted(`${name}=${value}`)}`)
  .join("\n")}
Restart=on-failure
RestartSec=5
# Only the gateway gets SIGTERM, so that its runs' commands can finish while it drains.
KillMode=mixed
TimeoutStopSec=${stopSeconds(drainMs)}

[Install]
WantedBy=default.target
`;
}

function launchd({ home, uid }: Machine): ServiceManager {
  const file = join(home, "Library", "LaunchAgents", `${LABEL}.plist`);
  const logFile = join(home, "Library", "Logs", "palyra-gateway.log");
  const unload = { command: ["launchctl", "bootout", `gui/${uid}/${LABEL}`], mayFail: true };
  return {
    file,
    render: (launch) => launchAgent(launch, logFile),
    start: [unload, { command: ["launchctl", "bootstrap", `gui/${uid}`, file] }],
    stop: [unload],
    advice: `Its log: ${logFile}`,
  };
}

function launchAgent({ command, env, drainMs }: Launch, logFile: string): string {
  const string = (text: string): string =>
    `<string>${text.replace(/[&<>]/g, (sign) => `&#${sign.charCodeAt(0)};`)}</string>`;
  const variables = Object.entries(env).map(([name, value]) => `<key>${name}</key>${string(value)}`);
  return `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key>${string(LABEL)}
  <key>ProgramArguments</key>
  <array>
    ${command.map(string).join("\n    ")}
  </array>
  <key>EnvironmentVariables</key>
  <dict>
    ${variables.join("\n    ")}
  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>ExitTimeOut</key><integer>${stopSeconds(drainMs)}</integer>
  <key>StandardErrorPath</key>${string(logFile)}
</dict>
</plist>
`;
}

function stopSeconds(drainMs: number): number {
  return Math.ceil(drainMs / 1000) + STOP_MARGIN_SECONDS;
}
