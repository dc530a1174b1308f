// Why the selected object came out as it did, for each method.

import { aside, byId, element, headings, milliseconds, named, tableRow } from "viewer/dom.js";
import { agentsOf } from "viewer/palette.js";
import { labels, methods, sequenceOf, truth } from "viewer/replay.js";
import { atSpot } from "viewer/selection.js";
import { state, update, watch } from "viewer/state.js";
import { agentName, falseBoxes, fusedBoxes, icon, missedBoxes } from "viewer/symbols.js";
import { reachesScore, verdicts } from "viewer/verdicts.js";

const BLENDS = ["refined", "product-of-experts", "mean-box"];
const COLUMNS = {
  agent: "",
  score: "The detector's score, and below it the fused confidence",
  "α+": "Evidence that the object exists",
  "α−": "Evidence that it does not",
  "± m": "The longer semi-axis of the centre's 95% ellipse",
  age: "Time since it was detected",
};

const agentAt = (station) => agentsOf(state.frame).find((agent) => agent.station === station);

function evidence(alpha) {
  return alpha >= 999.5 ? `${(alpha / 1000).toFixed(alpha < 9950 ? 1 : 0)}k` : alpha.toFixed(alpha < 9.95 ? 1 : 0);
}

function figures(table, i) {
  const alphas = [table.alpha_pos[i], table.alpha_neg[i]].map(evidence);
  return [table.score[i].toFixed(2), ...alphas, table.major[i].toFixed(2), milliseconds(table.age[i])];
}

function evidenceTable({ objects, sightings }, { object, supporters, others }) {
  const row = (className, i) => tableRow(className, [agentName(agentAt(sightings.agent[i])), ...figures(sightings, i)]);
  return element(
    "table",
    {},
    headings(COLUMNS),
    supporters.map((i) => row(sightings.agent[i] === objects.source[object] ? "supporter winner" : "supporter", i)),
    object !== undefined && tableRow("fused", ["fused", ...figures(objects, object)]),
    object !== undefined &&
      others.length > 0 &&
      element("tr", {}, element("th", { colSpan: 6 }, "Also here, but not part of it")),
    others.map((i) => row("unused", i)),
  );
}

function verdict(method, { object, trueBox }) {
  const { shown, hits, falses, misses } = verdicts(method, state.frame);
  const say = (symbol, words) => [icon(symbol), element("span", {}, words)];
  const missed = misses.includes(trueBox) ? say(missedBoxes, "missed") : [];
  if (hits.includes(object)) return say(fusedBoxes, "found");
  if (falses.includes(object)) return [...say(falseBoxes, "false"), ...missed];
  return shown.includes(object) && sequenceOf(state.frame).labelled ? element("span", {}, "not scored") : missed;
}

function facts({ objects }, object, trueBox) {
  const speed = Math.hypot(objects.vx[object], objects.vy[object]);
  const claim = objects[state.threshold][object];
  const nearest = claim >= 0 ? truth.offsets[state.frame] + claim : trueBox;
  const error = Math.hypot(objects.x[object] - truth.x[nearest], objects.y[object] - truth.y[nearest]);
  const parts = [
    objects.is_ego[object] && "the ego vehicle itself",
    labels[objects.label[object]] && named(labels[objects.label[object]]),
    `${objects.length[object].toFixed(1)} × ${objects.width[object].toFixed(1)} m`,
    speed >= 0 && `${speed.toFixed(1)} m/s`,
    objects.track[object] >= 0 && `track ${objects.track[object]}`,
    error >= 0 && `${error.toFixed(2)} m off`,
    !reachesScore(objects, object) && "hidden: under the least score",
  ];
  return aside(
    "p",
    parts.filter(Boolean).flatMap((part, k) => [k && " · ", part]),
  );
}

function geometry({ objects, settings }, object) {
  const rule = settings.fusion.geometry;
  const blended = objects.count[object] > 1 && BLENDS.includes(rule);
  const winner = element("b", {}, named(agentAt(objects.source[object]).name));
  return element(
    "p",
    { className: "geometry" },
    blended ? "Geometry blended, led by " : "Geometry from ",
    winner,
    aside("span", ` (${rule})`),
  );
}

function card(method) {
  const found = atSpot(method);
  const { object, others, trueBox } = found;
  const heading = element("h3", {}, named(method.name), verdict(method, found));
  if (object === undefined) {
    const why = others.length ? "No object came of these proposals." : "The method has no proposal here.";
    return element("article", {}, heading, aside("p", why), others.length > 0 && evidenceTable(method, found));
  }
  return element(
    "article",
    {},
    heading,
    facts(method, object, trueBox),
    evidenceTable(method, found),
    geometry(method, object),
  );
}

export function addInspector() {
  const clear = element("button", { onclick: () => update({ spot: null }) }, "Clear");
  const heading = element("h2", {}, "Selection", clear);
  const cards = element("div");
  byId("inspector").append(heading, cards);
  watch(["spot", "minScore", "threshold"], () => {
    clear.hidden = !state.spot;
    const hint = aside("p", "Click a box to see who saw it, with how much evidence, and whose geometry won.");
    cards.replaceChildren(...(state.spot ? methods.map(card) : [hint]));
  });
}
