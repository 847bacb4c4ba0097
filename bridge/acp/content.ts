import type { ContentBlock } from "@agentclientprotocol/sdk";
import { PalyraError } from "../../core/base/errors.ts";
import type { PromptPart } from "../../core/schema/events.ts";
import type { PromptInput } from "../../core/schema/run-request.ts";

export function toPrompt(blocks: ContentBlock[]): PromptInput {
  return blocks.map((block): PromptInput[number] => {
    if (block.type === "text") return { type: "text", text: block.text };
    if (block.type === "resource_link") return { type: "link", uri: block.uri, name: block.name };
    if (block.type === "resource" && "text" in block.resource) {
      return { type: "resource", uri: block.resource.uri, text: block.resource.text };
    }
    if (block.type === "image") return { type: "image", data: block.data };
    if (block.type === "resource" && "blob" in block.resource && block.resource.mimeType?.startsWith("image/")) {
      return { type: "image", data: block.resource.blob };
    }
    const kind = block.type === "resource" ? "binary" : block.type;
    throw new PalyraError(
      "invalid",
      `Palyra reads text and images, not ${kind} attachments. Send the prompt without it.`,
    );
  });
}

export function toContentBlock(part: PromptPart): ContentBlock {
  if (part.type === "text") return part;
  if (part.type === "image") return { type: "image", mimeType: part.mime_type, data: part.data };
  if (part.type === "link") return { type: "resource_link", uri: part.uri, name: part.name };
  return { type: "resource", resource: { uri: part.uri, text: part.text } };
}
