// The switches of the layers, and what counts as a match.

import { byId, element } from "viewer/dom.js";
import { agentsOf } from "viewer/palette.js";
import { thresholds } from "viewer/replay.js";
import { state, toggle, update, watch } from "viewer/state.js";
import {
  arrows,
  ellipses,
  falseBoxes,
  fusedBoxes,
  icon,
  proposalBoxes,
  proposalMarkers,
  trueBoxes,
} from "viewer/symbols.js";

const ARROW = [
  [
    [0, 0.9],
    [0, -0.9],
  ],
];
const ELLIPSE = [{ x: 0, y: 0, major: 0.9, minor: 0.55, tilt: 2 }];

/** For each layer, in the order of its key: its caption, what it shows, and its symbol. */
export const LAYERS = {
  fused: ["Fused", "The method's objects", fusedBoxes],
  proposals: [
    "Proposals",
    "Each agent's boxes as the method fused them. A dashed one is a track that its agent has just missed",
    (pen, boxes) => [proposalBoxes, proposalMarkers].forEach((draw) => draw(pen, boxes, agentsOf(0)[0])),
  ],
  ellipses: ["Uncertainty", "Where each centre is, at 95%", (pen) => ellipses(pen, ELLIPSE)],
  corrections: ["Corrections", "How alignment moved each agent and its boxes", (pen) => arrows(pen, ARROW, "agent-1")],
  velocities: ["Velocities", "Where each object will be in 0.5 s", (pen) => arrows(pen, ARROW)],
  truth: ["Truth", "The true boxes", trueBoxes, "needs-truth"],
  errors: ["Errors", "Misses are striped, and false positives are crossed", falseBoxes, "needs-truth"],
};

export function addLayers() {
  for (const [name, [caption, title, symbol, className = ""]] of Object.entries(LAYERS)) {
    const key = element("span", { className: "icon" });
    const button = element("button", { title, className, onclick: () => toggle("layers", name) }, key, caption);
    byId("layers").append(button);
    watch(["layers"], () => {
      button.ariaPressed = state.layers.has(name);
      key.replaceChildren(icon(symbol));
    });
  }
}

export function addThresholds() {
  const minScore = byId("min-score");
  const threshold = byId("threshold");
  threshold.append(...Object.entries(thresholds).map(([name, iou]) => new Option(iou, name)));
  threshold.onchange = () => update({ threshold: threshold.value });
  minScore.oninput = () => update({ minScore: minScore.valueAsNumber });
  watch(["minScore", "threshold"], () => {
    minScore.value = byId("min-score-value").value = state.minScore.toFixed(2);
    threshold.value = state.threshold;
  });
}
