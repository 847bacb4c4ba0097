/** `prose` is a model's Markdown, with no fenced code in it. `plain` and `code` are shown just as they are. */
export type Block = { type: "prose" | "plain"; text: string } | { type: "code"; text: string; language?: string };

export interface Button {
  /** At most 40 characters. */
  label: string;
  /** At most 64 bytes. */
  value: string;
  style?: "primary" | "danger";
}

/** Something to say in a chat, on any platform. No block is blank, and there are at most five buttons. */
export interface Post {
  blocks: Block[];
  buttons?: Button[];
}
