import type { Account, Platform } from "./chat-platform.ts";

export interface AgentTask {
  command: string[];
  cwd: string;
  env: NodeJS.ProcessEnv;
  prompt: string;
  signal: AbortSignal;
  /** Asks a person whether the other agent may do what it wants to. */
  permit(title: string, input: unknown): Promise<boolean>;
}

/** The ways out that need a protocol, which core does not know. `bridge` supplies them. */
export interface ProtocolAdapters {
  /** The program and arguments that start this Palyra's command line. */
  ownCommand: [string, ...string[]];
  /** Has another ACP agent do one task. Returns its answer. */
  promptAgent(task: AgentTask): Promise<string>;
  /** It connects only once it is told to listen. `signal` ends all that it is doing. */
  openChat(account: Account, signal: AbortSignal): Promise<Platform>;
}
