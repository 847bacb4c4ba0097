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
export interface Outlets {
  /** Has another ACP agent do one task. Returns its answer. */
  promptAgent(task: AgentTask): Promise<string>;
}
