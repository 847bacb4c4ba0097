/** What a request proves itself with. That is all that request logic knows of auth profiles. */
export interface Credential {
  /** Where it is kept, for messages. */
  source: string;
  /** A key, which does not change. */
  value?: string;
  tokens?: TokenSource;
  /** Why it cannot be used, and the way out. */
  problem?: string;
}

/** Tokens that run out. */
export interface TokenSource {
  /** Whether they can only be OAuth bearer tokens. What a command prints may as well be an API key. */
  bearerOnly: boolean;
  /** A token to use now. `refused` is one that the server has just turned down. */
  get(signal: AbortSignal, refused?: string): Promise<string>;
}
