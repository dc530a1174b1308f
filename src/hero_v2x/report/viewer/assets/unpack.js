// The inverse of packing.py.

async function unpackColumn({ width, data }) {
  const packed = await fetch(`data:;base64,${data}`);
  const inflated = new Response(packed.body.pipeThrough(new DecompressionStream("deflate")));
  const planes = new Uint8Array(await inflated.arrayBuffer());
  const count = planes.length / width;
  const bytes = new Uint8Array(planes.length);
  for (let plane = 0; plane < width; plane++) {
    for (let i = 0, from = plane * count; i < count; i++) bytes[i * width + plane] = planes[from + i];
  }
  return width === 4 ? new Float32Array(bytes.buffer) : new Float64Array(bytes.buffer);
}

/** A typed array for each column. */
export async function unpack(table) {
  const columns = Object.entries(table).map(async ([name, column]) => [name, await unpackColumn(column)]);
  return Object.fromEntries(await Promise.all(columns));
}
