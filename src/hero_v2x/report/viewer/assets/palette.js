// Colours from the style sheet, and each agent's colour and shape.

import { sequenceOf } from "viewer/replay.js";

const AGENT_COLOURS = 7;
// Sides and turn of each agent's marker. Five shapes and seven colours make 35 pairs.
const MARKERS = [
  [16, 0],
  [3, 0],
  [4, Math.PI / 4],
  [4, 0],
  [3, Math.PI],
];

const known = new Map();

/** What `make` gives, kept under `key` until the page turns light or dark. */
export function themed(key, make) {
  if (!known.has(key)) known.set(key, make());
  return known.get(key);
}

export const forgetTheme = () => known.clear();

export const colour = (name) => themed(name, () => getComputedStyle(document.body).getPropertyValue(`--${name}`));

export const font = (weight) => `${weight} 11px Inter, system-ui, sans-serif`;

/** The agents of this frame's sequence, the ego first. */
export function agentsOf(frame) {
  return sequenceOf(frame).agents.map((agent, place) => ({
    ...agent,
    isEgo: place === 0,
    colour: `agent-${place % AGENT_COLOURS}`,
    marker: MARKERS[place % MARKERS.length],
  }));
}
