import { imageSize } from "image-size";
import { PalyraError, unlessItFails } from "../../base/errors.ts";
import { Image } from "../../schema/model.ts";

// The strictest limits among the model APIs.
const MAX_BASE64_LENGTH = 5 * 1024 * 1024;
const MAX_SIDE_PIXELS = 8000;

/** Refuses an image that a model API would, before it is stored. Its type is read from its bytes, as clients guess. */
export function checkImage(data: string): Image {
  if (data.length > MAX_BASE64_LENGTH) throw refusal("is over the limit of 3.75 MiB. Scale it down or compress it");
  const bytes = Buffer.from(data, "base64");
  const { type, width, height } = measure(bytes);
  const mimeType = Image.shape.mime_type.safeParse(`image/${type === "jpg" ? "jpeg" : type}`).data;
  if (!mimeType) throw refusal("is not a PNG, JPEG, GIF or WebP file");
  if (Math.max(width, height) > MAX_SIDE_PIXELS) {
    throw refusal(`is ${width} x ${height} pixels, and no side may be over ${MAX_SIDE_PIXELS}. Scale it down`);
  }
  return { mime_type: mimeType, data: bytes.toString("base64") };
}

function measure(bytes: Buffer): ReturnType<typeof imageSize> {
  return unlessItFails(() => imageSize(bytes)) ?? { width: 0, height: 0 };
}

function refusal(reason: string): PalyraError {
  return new PalyraError("invalid", `The image ${reason}.`);
}
