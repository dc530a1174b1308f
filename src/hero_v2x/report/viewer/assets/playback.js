// Moving through the frames, by hand or at the pace at which they were recorded.

import { byId } from "viewer/dom.js";
import { frameCount, frameNumbers, frames, sequenceOf, sequenceStarts } from "viewer/replay.js";
import { follow } from "viewer/selection.js";
import { flush, state, update, watch } from "viewer/state.js";

const SPEEDS = [0.25, 0.5, 1, 2, 4, 8];
const LONGEST_WAIT = 0.5; // seconds, over a gap in the recording and at the end of a sequence

const sequenceStart = () => sequenceStarts.findLast((start) => start <= state.frame);

export function seek(wanted) {
  const frame = Math.min(Math.max(wanted, 0), frameCount - 1);
  update({ frame, spot: follow(state.spot, state.frame, frame) });
}

export function step(count) {
  update({ playing: false });
  seek(state.frame + count);
}

export function stepSequence(count) {
  seek(sequenceStarts.at((sequenceStarts.indexOf(sequenceStart()) + count) % sequenceStarts.length));
}

export const playOrPause = () => update({ playing: !state.playing });

/** Seconds for which a frame stays. */
function duration(frame) {
  const gap = frames.time[frame + 1] - frames.time[frame];
  return gap > 0 ? Math.min(gap, LONGEST_WAIT) : LONGEST_WAIT;
}

let request;

function play(before, owed) {
  request = requestAnimationFrame((now) => {
    // A hidden tab gets no calls, and must not jump when it returns.
    owed += Math.min((now - (before ?? now)) / 1000, LONGEST_WAIT) * state.speed;
    let { frame } = state;
    for (; owed >= duration(frame); frame = (frame + 1) % frameCount) owed -= duration(frame);
    play(now, owed);
    if (frame === state.frame) return;
    seek(frame);
    flush();
  });
}

export function addPlayback() {
  const speed = byId("speed");
  const sequence = byId("sequence");
  const button = byId("play");
  speed.append(...SPEEDS.map((value) => new Option(`${value}×`, value, false, value === state.speed)));
  speed.onchange = () => update({ speed: Number(speed.value) });
  sequence.append(...sequenceStarts.map((start) => new Option(sequenceOf(start).name, start)));
  sequence.onchange = () => seek(Number(sequence.value));
  button.onclick = playOrPause;
  byId("back").onclick = () => step(-1);
  byId("forward").onclick = () => step(1);
  watch(["playing"], () => {
    button.ariaPressed = state.playing;
    cancelAnimationFrame(request);
    if (state.playing) play(null, 0);
  });
  let shownStart;
  watch(["frame"], () => {
    // Setting it for every frame would undo the choice in an open list.
    if (shownStart !== sequenceStart()) sequence.value = shownStart = sequenceStart();
    byId("position").value = `frame ${frameNumbers[state.frame]} · ${frames.time[state.frame].toFixed(1)} s`;
  });
}
