// The page's data. A table has a typed array a column, and its rows are in the order of their frames.

import { unpack } from "viewer/unpack.js";

const holder = document.getElementById("replay");
const stored = JSON.parse(holder.textContent);
holder.remove();

export const { sequences, labels, thresholds, window: scoredWindow, frame_numbers: frameNumbers } = stored;
export const frameCount = frameNumbers.length;
export const hasTruth = sequences.some(({ labelled, agents }) => labelled && agents.length);

/** Frame f has the rows from `offsets[f]` up to `offsets[f + 1]`. */
async function byFrame(packed) {
  const { frame, ...columns } = await unpack(packed);
  const offsets = new Int32Array(frameCount + 1);
  for (let i = 0; i < frame.length; i++) offsets[frame[i] + 1]++;
  for (let f = 0; f < frameCount; f++) offsets[f + 1] += offsets[f];
  return { ...columns, offsets };
}

async function loadMethod(method) {
  const [objects, sightings, agents] = await Promise.all(
    [method.objects, method.sightings, method.agents].map(byFrame),
  );
  return { ...method, objects, sightings, agents };
}

export const [frames, truth, ...methods] = await Promise.all([
  unpack(stored.frames),
  byFrame(stored.truth),
  ...stored.methods.map(loadMethod),
]);

/** The first frame of each sequence that the ego is in. */
export const sequenceStarts = [...frames.sequence.keys()].filter((f) => frames.sequence[f] !== frames.sequence[f - 1]);

export const sequenceOf = (frame) => sequences[frames.sequence[frame]];

/** The rows of `table` in this frame. */
export function rowsOf(table, frame) {
  const rows = [];
  for (let i = table.offsets[frame]; i < table.offsets[frame + 1]; i++) rows.push(i);
  return rows;
}

/** The rows of `method.sightings` that this object was fused from. */
export function supportersOf(method, frame, object) {
  const first = method.sightings.offsets[frame] + method.objects.first[object];
  return Array.from({ length: method.objects.count[object] }, (_, k) => first + k);
}
