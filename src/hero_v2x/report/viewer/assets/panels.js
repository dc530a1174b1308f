// A panel for each method: its name and AP, this frame's counts, and the map.

import { projection } from "viewer/camera.js";
import { aside, byId, contextOf, element, named } from "viewer/dom.js";
import { listenForGestures } from "viewer/gestures.js";
import { Pen } from "viewer/pen.js";
import { methods, sequenceOf } from "viewer/replay.js";
import { drawScene } from "viewer/scene.js";
import { pick } from "viewer/selection.js";
import { refresh, state, watch } from "viewer/state.js";
import { falseBoxes, fusedBoxes, icon, missedBoxes } from "viewer/symbols.js";
import { verdicts } from "viewer/verdicts.js";

function describe({ method, tracking, alignment }) {
  const steps = [tracking && "tracking", alignment !== "none" && `${alignment} alignment`].filter(Boolean);
  return steps.join(" and ") || { ego: "no collaboration", nms: "classic late fusion" }[method];
}

function tally({ shown, hits, falses, misses }) {
  const count = (symbol, rows, word) => element("span", {}, icon(symbol), element("b", {}, `${rows.length}`), word);
  if (!sequenceOf(state.frame).labelled) return [count(fusedBoxes, shown, shown.length === 1 ? "object" : "objects")];
  return [count(fusedBoxes, hits, "found"), count(missedBoxes, misses, "missed"), count(falseBoxes, falses, "false")];
}

function addPanel(method) {
  const canvas = element("canvas", { role: "img", ariaLabel: `Bird's-eye view of ${method.name}` });
  const counts = element("div", { className: "tally" });
  const precision = element("b");
  const { fusion } = method.settings;
  const title = `${method.name}: ${fusion.geometry} geometry, ${fusion.semantics} confidence`;
  const heading = element(
    "div",
    {},
    element("h2", { title }, named(method.name)),
    aside("span", describe(fusion)),
    precision,
  );
  byId("panels").append(element("figure", {}, element("figcaption", {}, heading, counts), canvas));
  listenForGestures(canvas, (pixel) => pick(method, canvas, pixel));
  new ResizeObserver(refresh).observe(canvas);

  const render = () => {
    const { threshold } = state;
    counts.replaceChildren(...tally(verdicts(method, state.frame)));
    precision.textContent =
      threshold in method.ap ? `${threshold.toUpperCase()} ${method.ap[threshold].toFixed(3)}` : "";
  };
  render(); // The camera is fitted to the room that the caption leaves.
  watch(["frame", "minScore", "threshold"], render);
  watch(["frame", "minScore", "threshold", "camera", "layers", "hidden", "spot"], () => {
    const pen = new Pen(contextOf(canvas), projection(canvas.clientWidth, canvas.clientHeight));
    if (pen.view.scale > 0) drawScene(pen, method, verdicts(method, state.frame));
  });
}

export const addPanels = () => methods.forEach(addPanel);
