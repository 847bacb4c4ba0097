/** Stops at the first chunk past `maxBytes`. A result longer than that tells the caller that the limit was passed. */
export async function readUpTo(source: AsyncIterable<Buffer>, maxBytes: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of source) {
    chunks.push(chunk);
    if ((size += chunk.length) > maxBytes) break;
  }
  return Buffer.concat(chunks);
}
