// What a method made of an agent's pose. `agents` is that method's table, with a row an agent a frame.

import { rowsOf } from "viewer/replay.js";

/** The agent's row in this frame; undefined if the method heard nothing from it. */
export const agentRow = (agents, frame, { station }) =>
  rowsOf(agents, frame).find((i) => agents.station[i] === station);

/** Where all boxes share one frame, every agent's pose is the ego's, and does not say where it is. */
export const hasPlace = (agents, i, { isEgo }) => isEgo || Boolean(agents.true_x[i] || agents.true_y[i]);

export const isCorrected = (agents, i) => Boolean(agents.shift_x[i] || agents.shift_y[i] || agents.turn[i]);

/** Where the method takes the agent to be. */
export const placed = (agents, i) => [agents.x[i] + agents.shift_x[i], agents.y[i] + agents.shift_y[i]];

/** Where a point of that agent's was before its pose was corrected. */
export function uncorrected(agents, i, x, y) {
  const [pivotX, pivotY] = placed(agents, i);
  const dx = x - pivotX;
  const dy = y - pivotY;
  const cos = Math.cos(agents.turn[i]);
  const sin = Math.sin(agents.turn[i]);
  return [agents.x[i] + cos * dx + sin * dy, agents.y[i] + cos * dy - sin * dx];
}

/** Metres from there to the agent's true place. Only a disturbance says where that is; otherwise NaN. */
export function remainingError(agents, i) {
  const [x, y] = placed(agents, i);
  return agents.disturbed[i] ? Math.hypot(x - agents.true_x[i], y - agents.true_y[i]) : NaN;
}
