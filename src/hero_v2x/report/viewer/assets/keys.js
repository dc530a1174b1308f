// The keyboard. page.html lists the same keys for the user.

import { fit, pan, zoom } from "viewer/camera.js";
import { LAYERS } from "viewer/layers.js";
import { playOrPause, step, stepSequence } from "viewer/playback.js";
import { pickNext } from "viewer/selection.js";
import { state, toggle, update } from "viewer/state.js";

export const ZOOM_STEP = 1.4;

const nudge = (forward, left) => pan((forward * state.camera.span) / 10, (left * state.camera.span) / 10);

const ACTIONS = {
  " ": playOrPause,
  arrowleft: (event) => step(event.shiftKey ? -10 : -1),
  arrowright: (event) => step(event.shiftKey ? 10 : 1),
  "[": () => stepSequence(-1),
  "]": () => stepSequence(1),
  w: () => nudge(1, 0),
  a: () => nudge(0, 1),
  s: () => nudge(-1, 0),
  d: () => nudge(0, -1),
  "+": () => zoom(ZOOM_STEP),
  "=": () => zoom(ZOOM_STEP),
  "-": () => zoom(1 / ZOOM_STEP),
  0: fit,
  n: () => pickNext(1),
  p: () => pickNext(-1),
  escape: () => update({ spot: null }),
  ...Object.fromEntries(Object.keys(LAYERS).map((name, k) => [k + 1, () => toggle("layers", name)])),
};

/** Whether the control that has the focus uses this key itself. */
function isTaken({ target, key }) {
  if (key === " ") return target.matches("button, select, [type=checkbox]");
  return key.startsWith("Arrow") && target.matches("select, #min-score");
}

export function listenForKeys() {
  document.onkeydown = (event) => {
    const action = ACTIONS[event.key.toLowerCase()];
    // Many keyboards need AltGr for a bracket, which Windows reports as Ctrl and Alt.
    const isShortcut = event.metaKey || (event.ctrlKey && !event.altKey) || (event.altKey && event.key.length > 1);
    if (!action || isShortcut || isTaken(event)) return;
    if (event.key !== "Escape") event.preventDefault();
    action(event);
  };
  // After a click, Space should play, and not press the same control again.
  document.onclick = ({ detail, target }) => {
    if (detail) target.closest("button, [type=checkbox]")?.blur();
  };
}
