// One method's frame, layer by layer.

import { agentRow, hasPlace, isCorrected, placed, uncorrected } from "viewer/corrections.js";
import { drawGround, drawScale } from "viewer/ground.js";
import { agentsOf } from "viewer/palette.js";
import { boxAt } from "viewer/pen.js";
import { rowsOf, truth } from "viewer/replay.js";
import { atSpot } from "viewer/selection.js";
import { state } from "viewer/state.js";
import {
  arrows,
  ellipses,
  falseBoxes,
  fusedBoxes,
  missedBoxes,
  proposalBoxes,
  proposalMarkers,
  trueBoxes,
} from "viewer/symbols.js";
import { reachesScore } from "viewer/verdicts.js";

const LOOK_AHEAD = 0.5; // seconds that a velocity's arrow covers

const ellipseAt = (t, i) => ({ x: t.x[i], y: t.y[i], major: t.major[i], minor: t.minor[i], tilt: t.tilt[i] });
const proposalAt = (sightings, i) => ({
  ...boxAt(sightings, i),
  ...ellipseAt(sightings, i),
  carried: sightings.misses[i] > 0,
});
const boxesAt = (pen, table, rows, at = boxAt) =>
  rows.filter((i) => pen.sees(table.x[i], table.y[i], table.length[i] + table.width[i])).map((i) => at(table, i));

export function drawScene(pen, method, { shown, falses, misses }) {
  const { frame, layers } = state;
  const { objects } = method;
  const agents = agentsOf(frame);
  const proposing = layers.has("proposals") ? agents.filter(({ station }) => !state.hidden.has(station)) : [];
  const proposals = proposing.map((agent) => [proposalsOf(pen, method.sightings, agent), agent]);
  const crossed = new Set(layers.has("errors") ? falses : []);
  const plain = shown.filter((i) => !crossed.has(i));

  drawGround(pen, frame);
  if (layers.has("truth")) trueBoxes(pen, boxesAt(pen, truth, rowsOf(truth, frame)));
  if (layers.has("errors")) missedBoxes(pen, boxesAt(pen, truth, misses));
  for (const [boxes, agent] of proposals) drawProposals(pen, method.agents, boxes, agent);
  if (state.spot) drawSelection(pen, method, agents);
  if (layers.has("fused")) fusedBoxes(pen, boxesAt(pen, objects, plain));
  falseBoxes(pen, boxesAt(pen, objects, [...crossed]));
  if (layers.has("ellipses") && layers.has("fused")) ellipses(pen, boxesAt(pen, objects, shown, ellipseAt));
  if (layers.has("velocities")) drawVelocities(pen, objects, shown);
  // An object may cover its proposals exactly, so their markers go on top, to say whose they are.
  for (const [boxes, agent] of proposals) proposalMarkers(pen, boxes, agent);
  for (const agent of agents.toReversed()) drawAgent(pen, method.agents, agent);
  drawScale(pen);
}

function proposalsOf(pen, sightings, { station }) {
  const isShown = (i) => sightings.agent[i] === station && reachesScore(sightings, i);
  return boxesAt(pen, sightings, rowsOf(sightings, state.frame).filter(isShown), proposalAt);
}

function drawProposals(pen, agents, boxes, agent) {
  const row = agentRow(agents, state.frame, agent);
  proposalBoxes(pen, boxes, agent);
  if (state.layers.has("ellipses")) ellipses(pen, boxes, agent);
  if (state.layers.has("corrections") && isCorrected(agents, row)) {
    const moves = boxes.map(({ x, y }) => [uncorrected(agents, row, x, y), [x, y]]);
    arrows(pen, moves, agent.colour);
  }
}

function drawVelocities(pen, { x, y, vx, vy }, rows) {
  const moves = rows.map((i) => [
    [x[i], y[i]],
    [x[i] + LOOK_AHEAD * vx[i], y[i] + LOOK_AHEAD * vy[i]],
  ]);
  arrows(pen, moves);
}

function drawAgent(pen, agents, agent) {
  const row = agentRow(agents, state.frame, agent);
  if (!hasPlace(agents, row, agent)) return;
  const reported = [agents.x[row], agents.y[row]];
  const place = placed(agents, row);
  if (state.layers.has("corrections") && isCorrected(agents, row)) {
    pen.paint([agent], () => pen.marker(...reported, agent.marker, 6), { stroke: agent.colour, width: 1.5 });
    arrows(pen, [[reported, place]], agent.colour);
  }
  const [u, v] = pen.view.toScreen(...place);
  pen.paint([agent], () => pen.marker(...place, agent.marker, 6.5), { fill: agent.colour, stroke: "ground", width: 2 });
  // Names point away from the ego, where they are least likely to cover another.
  const [side, textAlign] = place[1] > 1 ? [-1, "right"] : [1, "left"];
  const letters = [...agent.name];
  const name = letters.length > 24 ? `${letters.slice(0, 23).join("")}…` : agent.name;
  pen.text(name, [u + side * (10 + pen.view.scale), v], agent.colour, { weight: 700, textAlign });
}

/** A ring about the spot, and a line from each agent that supports the object there. */
function drawSelection(pen, method, agents) {
  const { spot, frame } = state;
  const { sightings } = method;
  const radius = Math.hypot(spot.length, spot.width) / 2 + 7 / pen.view.scale;
  for (const i of atSpot(method).supporters) {
    const agent = agents.find(({ station }) => station === sightings.agent[i]);
    const row = agentRow(method.agents, frame, agent);
    const from = placed(method.agents, row);
    const share = radius / Math.hypot(from[0] - spot.x, from[1] - spot.y);
    const to = [spot.x + (from[0] - spot.x) * share, spot.y + (from[1] - spot.y) * share];
    const lines = share < 1 && hasPlace(method.agents, row, agent) ? [[from, to]] : [];
    pen.paint(lines, (line) => pen.line(...line), { stroke: agent.colour, width: 1.5, alpha: 0.8 });
    proposalBoxes(pen, [proposalAt(sightings, i)], agent, 1);
  }
  pen.paint([spot], () => pen.ellipse(spot.x, spot.y, radius), {
    stroke: "text",
    fill: "text",
    fillAlpha: 0.08,
    width: 1.5,
  });
}
