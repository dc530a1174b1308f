// Mouse, pen and touch on a panel: drag to pan, scroll or pinch to zoom, and click to select.

import { pan, projection, zoom } from "viewer/camera.js";

const CLICK_TRAVEL = 6; // pixels that a pointer may move and still click
const PIXELS_A_LINE = 33;

export function listenForGestures(canvas, click) {
  const pointers = new Map();
  const view = () => projection(canvas.clientWidth, canvas.clientHeight);
  const pixelOf = (event) => [event.offsetX, event.offsetY];
  let travel = 0;

  /** The middle of the pointers, and how far apart they are. */
  function grip() {
    const [[u0, v0], [u1, v1] = [u0, v0]] = pointers.values();
    return { u: (u0 + u1) / 2, v: (v0 + v1) / 2, spread: Math.hypot(u1 - u0, v1 - v0) };
  }

  canvas.onpointerdown = (event) => {
    if (event.button) return;
    canvas.setPointerCapture(event.pointerId);
    travel = pointers.size ? Infinity : 0;
    pointers.set(event.pointerId, pixelOf(event));
  };
  canvas.onpointermove = (event) => {
    if (!pointers.has(event.pointerId)) return;
    const before = grip();
    pointers.set(event.pointerId, pixelOf(event));
    const { u, v, spread } = grip();
    const { scale } = view();
    travel += Math.hypot(u - before.u, v - before.v);
    canvas.classList.toggle("dragged", travel > CLICK_TRAVEL);
    pan((v - before.v) / scale, (u - before.u) / scale);
    if (spread && before.spread) zoom(spread / before.spread, view().toGround(u, v));
  };
  canvas.onpointerup = canvas.onpointercancel = (event) => {
    const isClick = pointers.delete(event.pointerId) && event.type === "pointerup" && travel <= CLICK_TRAVEL;
    canvas.classList.remove("dragged");
    if (isClick) click(pixelOf(event));
  };
  canvas.onwheel = (event) => {
    event.preventDefault();
    // A touchpad's pinch comes as small steps of the wheel with Ctrl.
    const pixels = event.deltaY * (event.deltaMode ? PIXELS_A_LINE : 1) * (event.ctrlKey ? 4 : 1);
    zoom(Math.exp(-pixels / 400), view().toGround(...pixelOf(event)));
  };
}
