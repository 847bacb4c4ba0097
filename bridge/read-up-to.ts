/** Stops soon after `maxBytes`, and leaves the refusal to whoever knows the limit. */
export async function readUpTo(source: AsyncIterable<Buffer>, maxBytes: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of source) {
    chunks.push(chunk);
    if ((size += chunk.length) > maxBytes) break;
  }
  return Buffer.concat(chunks);
}
