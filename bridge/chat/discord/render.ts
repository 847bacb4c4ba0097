import {
  type APIActionRowComponent,
  type APIButtonComponent,
  ButtonStyle,
  ComponentType,
  MessageFlags,
} from "@discordjs/core/http-only";
import type { Block, Button, Post } from "../../../core/schema/chat-platform.ts";

const MAX_LENGTH = 2000;
const BUTTON_STYLES = { primary: ButtonStyle.Primary, danger: ButtonStyle.Danger } as const;
/** With the colon of an address, since a backslash would show inside a link. */
const MARKUP = /[\\*_~`|<>[\]]|:(?=\S)|(?<=^[ \t]*)[-#]|(?<=^[ \t]*\d+)\./gm;

export interface Rendered {
  content: string;
  components: APIActionRowComponent<APIButtonComponent>[];
  allowed_mentions: { parse: [] };
  flags: MessageFlags;
}

export function fits(blocks: Block[]): boolean {
  return contentOf(blocks).length <= MAX_LENGTH;
}

/** An edit needs the two switches too: Discord does not remember them. */
export function render({ blocks, buttons = [] }: Post): Rendered {
  return {
    content: contentOf(blocks),
    components: buttons.length > 0 ? [{ type: ComponentType.ActionRow, components: buttons.map(button) }] : [],
    allowed_mentions: { parse: [] },
    flags: MessageFlags.SuppressEmbeds,
  };
}

function contentOf(blocks: Block[]): string {
  return blocks.map(markdownOf).join("\n\n");
}

function markdownOf(block: Block): string {
  switch (block.type) {
    case "prose":
      return withoutFences(block.text);
    case "plain":
      return block.text.replaceAll(MARKUP, "\\$&");
    case "code": {
      const language = /^[\w+.-]+$/.exec(block.language ?? "")?.[0] ?? "";
      return `\`\`\`${language}\n${withoutFences(block.text)}\n\`\`\``;
    }
  }
}

/** Discord knows no longer fence and no escape inside one, so a zero-width space breaks up three backticks. */
function withoutFences(text: string): string {
  return text.replaceAll(/``(?=`)/g, "``\u200b");
}

function button({ label, value, style }: Button): APIButtonComponent {
  const colour = style ? BUTTON_STYLES[style] : ButtonStyle.Secondary;
  return { type: ComponentType.Button, label, custom_id: value, style: colour };
}
