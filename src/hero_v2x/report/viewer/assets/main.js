// Puts the page together, once replay.js has its data.

import { keepAddress, readAddress } from "viewer/address.js";
import { fit, zoom } from "viewer/camera.js";
import { byId } from "viewer/dom.js";
import { addInspector } from "viewer/inspector.js";
import { listenForKeys, ZOOM_STEP } from "viewer/keys.js";
import { addLayers, addThresholds } from "viewer/layers.js";
import { forgetTheme } from "viewer/palette.js";
import { addPanels } from "viewer/panels.js";
import { addPlayback } from "viewer/playback.js";
import { addPoses } from "viewer/poses.js";
import { hasTruth } from "viewer/replay.js";
import { addRoster } from "viewer/roster.js";
import { flush, refresh } from "viewer/state.js";
import { addTimeline } from "viewer/timeline.js";

document.body.removeAttribute("aria-busy");
document.body.classList.toggle("no-truth", !hasTruth);
addInspector();
addRoster();
addPoses();
addLayers();
addThresholds();
addPlayback();
addTimeline();
addPanels();
listenForKeys();
byId("zoom-in").onclick = () => zoom(ZOOM_STEP);
byId("zoom-out").onclick = () => zoom(1 / ZOOM_STEP);
byId("fit").onclick = fit;
matchMedia("(prefers-color-scheme: light)").onchange = () => {
  forgetTheme();
  refresh();
};
if (!readAddress()) fit();
keepAddress();
flush();
