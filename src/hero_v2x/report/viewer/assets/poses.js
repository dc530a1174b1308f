// For each method that aligns or distrusts, a table of what it made of each collaborator in this frame.

import { agentRow, remainingError } from "viewer/corrections.js";
import { aside, byId, degrees, element, headings, milliseconds, named, tableRow } from "viewer/dom.js";
import { agentsOf } from "viewer/palette.js";
import { methods } from "viewer/replay.js";
import { state, watch } from "viewer/state.js";
import { agentName } from "viewer/symbols.js";

const COLUMNS = {
  agent: "",
  shift: "How far the agent was moved, in metres",
  turn: "How far its boxes were turned about it",
  error: "Metres from its true place afterward, where a disturbance says what that is",
  shared: "Objects that it shares with others in this frame. With none, the correction is only carried over",
  trust: "The weight that the agent is given, from 1 down to 0, at which it is left out",
};

function figures(agents, i) {
  const lengths = [Math.hypot(agents.shift_x[i], agents.shift_y[i]), remainingError(agents, i)];
  const [shift, error] = lengths.map((metres) => (metres >= 0 ? metres.toFixed(2) : "–"));
  return [shift, degrees(agents.turn[i]), error, `${agents.matches[i]}`, agents.trust[i].toFixed(2)];
}

function remarks(agents, i, { name }) {
  return [
    agents.trust[i] === 0 && aside("p", named(name), " is not trusted, and is left out."),
    agents.doubted[i] && aside("p", named(name), " is less accurate than it declares."),
    Math.abs(agents.clock[i]) >= 0.005 &&
      aside("p", named(name), `'s boxes were moved on by ${milliseconds(agents.clock[i])}.`),
  ];
}

function section({ name, agents }) {
  const collaborators = agentsOf(state.frame).filter((agent) => !agent.isEgo);
  const rows = collaborators.map((agent) => [agent, agentRow(agents, state.frame, agent)]);
  // A silent agent keeps its row, so that the table holds still while it plays.
  const cells = (i) => (i === undefined ? Array(Object.keys(COLUMNS).length - 1).fill("–") : figures(agents, i));
  const body = rows.map(([agent, i]) => tableRow("", [agentName(agent), ...cells(i)]));
  return element(
    "section",
    { hidden: !rows.length },
    element("h2", {}, "Pose corrections · ", named(name)),
    element("table", {}, headings(COLUMNS), body),
    rows.flatMap(([agent, i]) => remarks(agents, i, agent)),
  );
}

export function addPoses() {
  const judges = methods.filter(({ settings: { fusion } }) => fusion.alignment !== "none" || fusion.distrust);
  watch(["frame"], () => byId("corrections").replaceChildren(...judges.map(section)));
}
