// What the user has chosen. Every part of the page is drawn from this alone.

export const state = {
  frame: 0,
  playing: false,
  speed: 1,
  /** The middle of every panel in the ego frame, and the metres across its shorter side. */
  camera: { x: 0, y: 0, span: 100 },
  layers: new Set(["fused", "proposals", "truth", "errors", "corrections"]),
  /** Stations whose proposals are not drawn. */
  hidden: new Set(),
  /** Detectors in this field mostly cut off here. */
  minScore: 0.2,
  threshold: "ap50",
  /** The box that was picked, or null; see selection.js. */
  spot: null,
};

const watchers = [];
let pending = false;

/** Call `render` before the next paint, whenever one of the `keys` of the state has changed. */
export function watch(keys, render) {
  watchers.push({ keys, render, stale: true });
  update({});
}

/** Render everything again, as after a change of size or of colours. */
export function refresh() {
  update(state);
}

export function update(changes) {
  Object.assign(state, changes);
  for (const watcher of watchers) watcher.stale ||= watcher.keys.some((key) => key in changes);
  if (!pending) requestAnimationFrame(flush);
  pending = true;
}

/** Add `item` to the set `state[key]`, or take it out. */
export function toggle(key, item) {
  if (!state[key].delete(item)) state[key].add(item);
  update({ [key]: state[key] });
}

export function flush() {
  pending = false;
  for (const watcher of watchers.filter((each) => each.stale)) {
    watcher.stale = false;
    watcher.render();
  }
}
