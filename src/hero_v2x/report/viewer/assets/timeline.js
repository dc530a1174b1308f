// The scrubber, over a chart of each method's errors in every frame; without truth, of its objects.

import { byId, contextOf, element, named } from "viewer/dom.js";
import { colour } from "viewer/palette.js";
import { seek } from "viewer/playback.js";
import { frameCount, hasTruth, methods, sequenceStarts } from "viewer/replay.js";
import { state, watch } from "viewer/state.js";
import { markerIcon } from "viewer/symbols.js";
import { verdicts } from "viewer/verdicts.js";

// From the bottom of a bar: the verdict that is counted, its colour, and its caption.
const STACK = hasTruth
  ? [
      ["misses", "miss", "missed"],
      ["falses", "false", "false"],
    ]
  : [["shown", "muted", "objects"]];
const GAP = 3; // pixels above each method's bars

/** For each of `count` bars, the mean of each part of the stack over its frames. */
function bars(method, count) {
  return Array.from({ length: count }, (_, bar) => {
    const [first, end] = [bar, bar + 1].map((edge) => Math.floor((edge * frameCount) / count));
    const means = STACK.map(() => 0);
    for (let frame = first; frame < end; frame++) {
      const found = verdicts(method, frame);
      STACK.forEach(([part], k) => (means[k] += found[part].length / (end - first)));
    }
    return means;
  });
}

function drawChart(canvas) {
  const context = contextOf(canvas);
  const { clientWidth: width, clientHeight: height } = canvas;
  const count = Math.max(Math.min(frameCount, Math.floor(width / 2)), 1);
  const lane = height / methods.length;
  const charts = methods.map((method) => bars(method, count));
  const tallest = Math.max(1, ...charts.flat().map((parts) => parts.reduce((a, b) => a + b)));
  const edge = (bar) => Math.round((bar * width) / count);
  const spacing = width / count >= 5 ? 1 : 0;
  context.globalAlpha = 0.85;
  charts.forEach((chart, m) =>
    chart.forEach((parts, bar) => {
      let top = (m + 1) * lane;
      parts.forEach((part, k) => {
        const size = (part / tallest) * (lane - GAP);
        context.fillStyle = colour(STACK[k][1]);
        context.fillRect(edge(bar), (top -= size), edge(bar + 1) - edge(bar) - spacing, size);
      });
    }),
  );
  Object.assign(context, { globalAlpha: 1, fillStyle: colour("surface") });
  const breaks = sequenceStarts.length < width / 12 ? sequenceStarts.slice(1) : [];
  for (const start of breaks) context.fillRect(Math.round((start * width) / frameCount) - 2, 0, 3, height);
  const key = STACK.flatMap(([, fill, caption]) => [markerIcon({ colour: fill, marker: [4, Math.PI / 4] }), caption]);
  byId("timeline-key").replaceChildren(...key, ` · up to ${Math.round(tallest)} a frame`);
}

export function addTimeline() {
  const scrubber = byId("scrubber");
  byId("timeline-names").append(...methods.map(({ name }) => element("span", {}, named(name))));
  scrubber.max = frameCount - 1;
  scrubber.oninput = () => seek(scrubber.valueAsNumber);
  watch(["minScore", "threshold"], () => drawChart(byId("track").querySelector("canvas")));
  watch(["frame"], () => {
    scrubber.value = state.frame;
    byId("playhead").style.left = `${(100 * (state.frame + 0.5)) / frameCount}%`;
  });
}
