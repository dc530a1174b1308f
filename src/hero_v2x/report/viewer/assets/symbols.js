// How each kind of thing looks: the same on the map and in its keys. Each takes a pen and a list of boxes.

import { projection } from "viewer/camera.js";
import { contextOf, element, named } from "viewer/dom.js";
import { themed } from "viewer/palette.js";
import { Pen } from "viewer/pen.js";

/** Lines thicken a little as the camera nears. */
const weight = (pen) => Math.min(0.9 + pen.view.scale / 20, 2);

export function trueBoxes(pen, boxes) {
  pen.paint(boxes, (box) => pen.box(box), { fill: "truth" });
}

export function fusedBoxes(pen, boxes) {
  const trace = (box) => {
    pen.box(box);
    if (box.length * pen.view.scale > 16) pen.within(box, [0.6, 1], [1, 0], [0.6, -1]);
  };
  pen.paint(boxes, trace, { stroke: "fused", width: 1.15 * weight(pen) });
}

export function falseBoxes(pen, boxes) {
  const trace = (box) => {
    pen.box(box);
    pen.within(box, [1, 1], [-1, -1]);
    pen.within(box, [1, -1], [-1, 1]);
  };
  pen.paint(boxes, trace, { stroke: "false", width: 1.15 * weight(pen) });
}

export function missedBoxes(pen, boxes) {
  pen.paint(boxes, (box) => pen.box(box), { fill: "miss", alpha: 0.3 });
  const stripes = (box) => {
    const count = Math.min(Math.max(Math.round((box.length * pen.view.scale) / 5), 2), 10);
    for (let k = 0; k <= count; k++) pen.within(box, [(2 * k) / count - 1, 1], [(2 * k) / count - 1, -1]);
  };
  pen.paint(boxes, stripes, { stroke: "miss", width: weight(pen) });
}

/** A box that is `carried` is a track that its agent's newest message did not see. */
export function proposalBoxes(pen, boxes, agent, alpha = 0.75) {
  const style = { stroke: agent.colour, width: 0.75 * weight(pen), alpha };
  const seen = boxes.filter((box) => !box.carried);
  const carried = boxes.filter((box) => box.carried);
  pen.paint(seen, (box) => pen.box(box), style);
  pen.paint(carried, (box) => pen.box(box), { ...style, dash: [2, 3] });
}

export function proposalMarkers(pen, boxes, agent) {
  const radius = Math.min(0.3 * pen.view.scale, 3.5);
  if (radius > 1.2) pen.paint(boxes, (box) => pen.marker(box.x, box.y, agent.marker, radius), { fill: agent.colour });
}

/** Those of fused objects are filled, and an agent's are not. */
export function ellipses(pen, shapes, agent) {
  const trace = ({ x, y, major, minor, tilt }) => pen.ellipse(x, y, major, major * minor, tilt);
  const style = agent ? { stroke: agent.colour, alpha: 0.6 } : { stroke: "fused", fill: "fused", fillAlpha: 0.25 };
  pen.paint(shapes, trace, style);
}

/** From the first point of each pair to its second. One that is unknown, or too short to see, is left out. */
export function arrows(pen, pairs, stroke = "fused") {
  const long = pairs.filter(([[x0, y0], [x1, y1]]) => Math.hypot(x1 - x0, y1 - y0) * pen.view.scale > 3);
  pen.paint(long, (pair) => pen.arrow(...pair), { stroke, width: weight(pen) });
}

const KEY_BOX = [{ x: 0, y: 0, length: 1.9, width: 1, yaw: -Math.PI / 2 }];

/** A small picture for a key, by `draw(pen, boxes)`, 2.2 m wide. It is drawn once for each `key`. */
export function icon(draw, key = draw) {
  const picture = themed(key, () => {
    const canvas = element("canvas");
    draw(new Pen(contextOf(canvas, 22, 16), projection(22, 16, { x: 0, y: 0, span: 1.6 })), KEY_BOX);
    return element("img", { className: "icon", alt: "", src: canvas.toDataURL() });
  });
  return picture.cloneNode();
}

/** An agent's marker, or any other of this `colour` and `marker`. */
export const markerIcon = ({ colour, marker }) =>
  icon((pen, boxes) => pen.paint(boxes, () => pen.marker(0, 0, marker, 4.5), { fill: colour }), `${colour} ${marker}`);

export const agentName = (agent) => [markerIcon(agent), named(agent.name)];
