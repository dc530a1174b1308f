// One method's frame, layer by layer.

import { agentRow, isCorrected, placed, uncorrected } from "viewer/corrections.js";
import { drawGround, drawScale } from "viewer/ground.js";
import { agentsOf } from "viewer/palette.js";
import { boxAt } from "viewer/pen.js";
import { rowsOf, truth } from "viewer/replay.js";
import { atSpot } from "viewer/selection.js";
import { state } from "viewer/state.js";
import { arrows, ellipses, falseBoxes, fusedBoxes, missedBoxes, proposalBoxes, trueBoxes } from "viewer/symbols.js";
import { reachesScore } from "viewer/verdicts.js";

const LOOK_AHEAD = 0.5; // seconds that a velocity's arrow covers

const ellipseAt = (t, i) => ({ x: t.x[i], y: t.y[i], major: t.major[i], minor: t.minor[i], tilt: t.tilt[i] });
const proposalAt = (sightings, i) => ({ ...boxAt(sightings, i), carried: sightings.misses[i] > 0 });
const boxesAt = (pen, table, rows, at = boxAt) =>
  rows.filter((i) => pen.sees(table.x[i], table.y[i], table.length[i] + table.width[i])).map((i) => at(table, i));

export function drawScene(pen, method, { shown, falses, misses }) {
  const { frame, layers } = state, { objects, sightings } = method;
  const agents = agentsOf(frame), marked = new Set(layers.has("errors") ? falses : []);
  const proposals = rowsOf(sightings, frame).filter((i) => reachesScore(sightings, i));
  drawGround(pen, frame);
  if (layers.has("truth")) trueBoxes(pen, boxesAt(pen, truth, rowsOf(truth, frame)));
  if (layers.has("errors")) missedBoxes(pen, boxesAt(pen, truth, misses));
  for (const agent of agents) {
    if (layers.has("proposals") && !state.hidden.has(agent.station)) drawProposals(pen, method, agent, proposals);
  }
  if (layers.has("fused")) fusedBoxes(pen, boxesAt(pen, objects, shown.filter((i) => !marked.has(i))));
  falseBoxes(pen, boxesAt(pen, objects, [...marked]));
  if (layers.has("ellipses") && layers.has("fused")) ellipses(pen, boxesAt(pen, objects, shown, ellipseAt));
  if (layers.has("velocities")) drawVelocities(pen, objects, shown);
  for (const agent of agents.toReversed()) drawAgent(pen, method.agents, agent);
  if (state.spot) drawSelection(pen, method, agents);
  drawScale(pen);
}

function drawProposals(pen, { sightings, agents }, agent, rows) {
  const own = rows.filter((i) => sightings.agent[i] === agent.station), row = agentRow(agents, state.frame, agent);
  const boxes = boxesAt(pen, sightings, own, proposalAt);
  proposalBoxes(pen, boxes, agent);
  if (state.layers.has("ellipses")) ellipses(pen, boxesAt(pen, sightings, own, ellipseAt), agent);
  if (state.layers.has("corrections") && isCorrected(agents, row)) {
    const moves = boxes.map(({ x, y }) => [uncorrected(agents, row, x, y), [x, y]]);
    arrows(pen, moves.filter(([from, to]) => pixelsApart(pen, from, to) > 3), agent.colour);
  }
}

function drawVelocities(pen, { x, y, vx, vy }, rows) {
  const moves = rows.map((i) => [[x[i], y[i]], [x[i] + LOOK_AHEAD * vx[i], y[i] + LOOK_AHEAD * vy[i]]]);
  arrows(pen, moves.filter(([from, to]) => pixelsApart(pen, from, to) > 3));
}

function drawAgent(pen, agents, agent) {
  const row = agentRow(agents, state.frame, agent);
  // Where all boxes share one frame, every agent's pose is the ego's, and says nothing.
  if (row === undefined || (!agent.isEgo && !agents.true_x[row] && !agents.true_y[row])) return;
  const reported = [agents.x[row], agents.y[row]], place = placed(agents, row);
  if (state.layers.has("corrections") && isCorrected(agents, row)) {
    pen.paint([agent], () => pen.marker(...reported, agent.marker, 6), { stroke: agent.colour, width: 1.5 });
    arrows(pen, [[reported, place]], agent.colour);
  }
  const [u, v] = pen.view.toScreen(...place);
  pen.paint([agent], () => pen.marker(...place, agent.marker, 6.5), { fill: agent.colour, stroke: "ground", width: 2 });
  pen.text(agent.name.length > 24 ? `${agent.name.slice(0, 23)}…` : agent.name, [u + 10 + pen.view.scale, v], agent.colour, 700);
}

/** A ring about the spot, and a line from each agent that supports the object there. */
function drawSelection(pen, method, agents) {
  const { spot, frame } = state, { sightings } = method;
  const radius = Math.hypot(spot.length, spot.width) / 2 + 7 / pen.view.scale;
  for (const i of atSpot(method).supporters) {
    const agent = agents.find(({ station }) => station === sightings.agent[i]);
    const from = placed(method.agents, agentRow(method.agents, frame, agent));
    const share = radius / Math.hypot(from[0] - spot.x, from[1] - spot.y);
    const to = [spot.x + (from[0] - spot.x) * share, spot.y + (from[1] - spot.y) * share];
    if (share < 1) pen.paint([i], () => pen.line(from, to), { stroke: agent.colour, width: 1.5, alpha: 0.8 });
    proposalBoxes(pen, [proposalAt(sightings, i)], agent, 1);
  }
  pen.paint([spot], () => pen.ellipse(spot.x, spot.y, radius), { stroke: "text", fill: "text", fillAlpha: 0.08, width: 1.5 });
}

const pixelsApart = (pen, [x0, y0], [x1, y1]) => Math.hypot(x1 - x0, y1 - y0) * pen.view.scale;
