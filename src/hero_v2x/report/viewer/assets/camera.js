// The one camera of all panels. The ego's x is up, and its y is to the left.

import { frames, methods, truth } from "viewer/replay.js";
import { state, update } from "viewer/state.js";

// Metres of span.
const NEAREST = 4;
const FARTHEST = 4000;
// Boxes that all lie more metres away than this are in a map's coordinates, whose origin is of no interest.
const REACH = 200;

/** Between the ego frame and the pixels of a canvas of this size. */
export function projection(width, height, camera = state.camera) {
  const scale = Math.min(width, height) / camera.span;
  return {
    width,
    height,
    scale,
    toScreen: (x, y) => [width / 2 - (y - camera.y) * scale, height / 2 - (x - camera.x) * scale],
    toGround: (u, v) => [camera.x - (v - height / 2) / scale, camera.y - (u - width / 2) / scale],
  };
}

export function pan(forward, left) {
  const { x, y, span } = state.camera;
  update({ camera: { x: x + forward, y: y + left, span } });
}

/** Come nearer by `factor`, while the point `about` stays where it is on the screen. */
export function zoom(factor, about = [state.camera.x, state.camera.y]) {
  const { x, y, span } = state.camera;
  const kept = Math.min(Math.max(span / factor, NEAREST), FARTHEST) / span;
  update({ camera: { x: about[0] + (x - about[0]) * kept, y: about[1] + (y - about[1]) * kept, span: span * kept } });
}

/** Frame the ego and most of this sequence's boxes: a few far ones must not make all the others tiny. */
export function fit() {
  const sequence = frames.sequence[state.frame];
  const [first, end] = [frames.sequence.indexOf(sequence), frames.sequence.lastIndexOf(sequence) + 1];
  const table = [truth, ...methods.map((method) => method.objects)].find((t) => t.offsets[end] > t.offsets[first]);
  if (!table) return;
  const [[back, front], [right, left]] = [table.x, table.y].map((column) => {
    const sorted = column.slice(table.offsets[first], table.offsets[end]).sort();
    const [low, high] = [0.15, 0.85].map((share) => sorted[Math.floor(share * sorted.length)]);
    return low > REACH || high < -REACH ? [low, high] : [Math.min(low, 0), Math.max(high, 0)];
  });
  const { clientWidth: width, clientHeight: height } = document.querySelector("figure > canvas");
  const metresPerPixel = Math.max((front - back + 20) / height, (left - right + 20) / width);
  const span = Math.min(metresPerPixel * Math.min(width, height), FARTHEST);
  update({ camera: { x: (back + front) / 2, y: (right + left) / 2, span } });
}
