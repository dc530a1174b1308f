// What lies under the boxes: a grid that is fixed to the world, rings about the ego, and a scale.

import { frames, scoredWindow } from "viewer/replay.js";

/** The least of 1, 2, 5, 10, 20 ... metres that takes this many pixels. */
function roundLength(view, pixels) {
  const metres = pixels / view.scale;
  const decade = 10 ** Math.floor(Math.log10(metres));
  return decade * [1, 2, 5, 10].find((step) => step * decade >= metres);
}

function drawGrid(pen, frame) {
  const { view } = pen;
  const step = roundLength(view, 40);
  const reach = Math.hypot(view.width, view.height) / view.scale / 2;
  const [egoX, egoY, cos, sin] = [
    frames.x[frame],
    frames.y[frame],
    Math.cos(frames.yaw[frame]),
    Math.sin(frames.yaw[frame]),
  ];
  const fromWorld = (x, y) => [cos * (x - egoX) + sin * (y - egoY), cos * (y - egoY) - sin * (x - egoX)];
  const [x, y] = view.toGround(view.width / 2, view.height / 2);
  const [midX, midY] = [egoX + cos * x - sin * y, egoY + sin * x + cos * y].map((v) => Math.round(v / step) * step);
  const count = Math.ceil(reach / step) + 1;
  const far = count * step;
  const lines = [];
  for (let k = -count; k <= count; k++) {
    lines.push([fromWorld(midX + k * step, midY - far), fromWorld(midX + k * step, midY + far)]);
    lines.push([fromWorld(midX - far, midY + k * step), fromWorld(midX + far, midY + k * step)]);
  }
  pen.paint(lines, (line) => pen.line(...line), { stroke: "grid" });
}

export function drawGround(pen, frame) {
  drawGrid(pen, frame);
  const rings = [25, 50, 100].filter((radius) => radius * pen.view.scale > 40);
  pen.paint(rings, (radius) => pen.ellipse(0, 0, radius), { stroke: "line" });
  for (const radius of rings) pen.text(`${radius} m`, pen.view.toScreen(radius * 0.707, -radius * 0.707), "muted");
  if (scoredWindow) {
    const [back, front, right, left] = scoredWindow;
    const box = { x: (back + front) / 2, y: (right + left) / 2, length: front - back, width: left - right, yaw: 0 };
    pen.paint([box], () => pen.box(box), { stroke: "muted", alpha: 0.6 });
    pen.text(" scored window", pen.view.toScreen(front - 10 / pen.view.scale, left), "muted");
  }
}

export function drawScale(pen) {
  const { view } = pen;
  const metres = roundLength(view, 40);
  const end = 14 + metres * view.scale;
  const v = view.height - 16;
  const bar = [
    [14, v - 4],
    [14, v],
    [end, v],
    [end, v - 4],
  ].map((pixel) => view.toGround(...pixel));
  pen.paint([bar], () => pen.line(...bar), { stroke: "muted" });
  pen.text(`${Number(metres.toPrecision(1))} m`, [end + 6, v - 2], "muted");
}
