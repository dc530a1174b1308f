// Shapes in the ego frame, traced onto a canvas. Points become pixels here, since canvas's own
// transforms have too few digits for map coordinates.

import { colour, font } from "viewer/palette.js";

export class Pen {
  constructor(context, view) {
    this.context = context;
    this.view = view;
  }

  /** `trace` each of `items`, and paint it. Colours are names from the style sheet. */
  paint(items, trace, { stroke, fill, width = 1, dash = [], alpha = 1, fillAlpha = 1 }) {
    const { context } = this;
    Object.assign(context, { lineWidth: width, lineJoin: "round" });
    if (stroke) context.strokeStyle = colour(stroke);
    if (fill) context.fillStyle = colour(fill);
    context.setLineDash(dash);
    for (const item of items) {
      context.beginPath();
      trace(item);
      context.globalAlpha = alpha * fillAlpha;
      if (fill) context.fill();
      context.globalAlpha = alpha;
      if (stroke) context.stroke();
    }
    context.globalAlpha = 1;
  }

  /** Whether anything within `reach` metres of this point is on the canvas. */
  sees(x, y, reach) {
    const { width, height, scale, toScreen } = this.view;
    const [u, v] = toScreen(x, y);
    const margin = reach * scale + 10;
    return u > -margin && u < width + margin && v > -margin && v < height + margin;
  }

  line(...points) {
    points.forEach(([x, y], k) => this.context[k ? "lineTo" : "moveTo"](...this.view.toScreen(x, y)));
  }

  /** A line through points of a box, where (1, 1) is its front left corner. */
  within({ x, y, length, width, yaw }, ...points) {
    const cos = Math.cos(yaw) / 2;
    const sin = Math.sin(yaw) / 2;
    this.line(
      ...points.map(([a, b]) => [x + a * length * cos - b * width * sin, y + a * length * sin + b * width * cos]),
    );
  }

  box(box) {
    this.within(box, [1, 1], [1, -1], [-1, -1], [-1, 1]);
    this.context.closePath();
  }

  ellipse(x, y, major, minor = major, tilt = 0) {
    const { scale, toScreen } = this.view;
    this.context.ellipse(...toScreen(x, y), minor * scale, major * scale, -tilt, 0, 2 * Math.PI);
  }

  /** A regular polygon, whose `radius` is in pixels. */
  marker(x, y, [sides, turn], radius) {
    const [u, v] = this.view.toScreen(x, y);
    const reach = radius * (1 + 3 / sides ** 2); // about the same area for each shape
    for (let k = 0; k < sides; k++) {
      const angle = turn + (2 * Math.PI * k) / sides;
      this.context.lineTo(u + reach * Math.sin(angle), v - reach * Math.cos(angle));
    }
    this.context.closePath();
  }

  arrow([x0, y0], [x1, y1]) {
    const head = Math.min(6 / this.view.scale, Math.hypot(x1 - x0, y1 - y0) / 2);
    const barb = (turn) => {
      const angle = Math.atan2(y0 - y1, x0 - x1) + turn;
      return [x1 + head * Math.cos(angle), y1 + head * Math.sin(angle)];
    };
    this.line([x0, y0], [x1, y1]);
    this.line(barb(0.5), [x1, y1], barb(-0.5));
  }

  /** Text beside a pixel, with a halo that keeps it legible over boxes. */
  text(text, [u, v], ink, { weight = 400, textAlign = "left" } = {}) {
    const { context } = this;
    context.setLineDash([]);
    Object.assign(context, { font: font(weight), textAlign, textBaseline: "middle", lineWidth: 4 });
    Object.assign(context, { strokeStyle: colour("ground"), fillStyle: colour(ink) });
    context.strokeText(text, u, v);
    context.fillText(text, u, v);
  }
}

/** Row `i` of any table of boxes. */
export const boxAt = (table, i) => ({
  x: table.x[i],
  y: table.y[i],
  length: table.length[i],
  width: table.width[i],
  yaw: table.yaw[i],
});
