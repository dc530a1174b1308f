// The frame and the camera are kept in the address, so that a reload or a link returns to them.

import { seek } from "viewer/playback.js";
import { state, update, watch } from "viewer/state.js";

const SETTLE = 300; // milliseconds: browsers limit how often the address may change

/** Whether the address named a camera. */
export function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const [at, x, y, span] = ["at", "x", "y", "span"].map((name) => parseFloat(given.get(name)));
  if (Number.isInteger(at)) seek(at);
  const hasCamera = [x, y, span].every(Number.isFinite) && span >= 1 && span <= 1e5;
  if (hasCamera) update({ camera: { x, y, span } });
  return hasCamera;
}

export function keepAddress() {
  let timer;
  onhashchange = readAddress;
  watch(["frame", "camera"], () => {
    const { x, y, span } = state.camera;
    const hash = `#at=${state.frame}&x=${x.toFixed(1)}&y=${y.toFixed(1)}&span=${span.toFixed(1)}`;
    clearTimeout(timer);
    timer = setTimeout(() => history.replaceState(null, "", hash), SETTLE);
  });
}
