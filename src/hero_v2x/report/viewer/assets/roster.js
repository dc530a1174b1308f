// The list of agents: a switch for each one's proposals, its detector, and the age of its newest message.

import { agentRow } from "viewer/corrections.js";
import { aside, byId, element, milliseconds, named } from "viewer/dom.js";
import { agentsOf } from "viewer/palette.js";
import { methods, sequenceOf } from "viewer/replay.js";
import { state, toggle, watch } from "viewer/state.js";
import { markerIcon } from "viewer/symbols.js";

function addAgent(agent) {
  const checked = !state.hidden.has(agent.station);
  const onchange = () => toggle("hidden", agent.station);
  const detector = agent.detector !== agent.name && aside("span", named(agent.detector));
  const age = aside("span");
  const symbol = element("span", { className: "icon" });
  const label = element(
    "label",
    {},
    element("input", { type: "checkbox", checked, onchange }),
    symbol,
    named(agent.name),
    detector,
    age,
  );
  const item = element("li", {}, label);
  byId("agents").append(item);
  return () => {
    const ages = methods.map(({ agents }) => agents.age[agentRow(agents, state.frame, agent)]);
    const heard = ages.find((seconds) => seconds !== undefined);
    symbol.replaceChildren(markerIcon(agent));
    item.className = heard === undefined ? "silent" : "";
    age.textContent = agent.isEgo ? "fuses" : heard === undefined ? "not heard" : `${milliseconds(heard)} old`;
  };
}

export function addRoster() {
  let sequence, renderers;
  watch(["frame"], () => {
    // The switches stay in place within a sequence, so that they can be clicked while it plays.
    if (sequence !== sequenceOf(state.frame)) {
      sequence = sequenceOf(state.frame);
      byId("agents").replaceChildren();
      renderers = agentsOf(state.frame).map(addAgent);
    }
    for (const render of renderers) render();
  });
}
