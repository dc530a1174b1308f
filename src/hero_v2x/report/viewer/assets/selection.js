// The selection is a spot on the ground: the box that was picked. Each method says what it has there.

import { projection } from "viewer/camera.js";
import { boxAt } from "viewer/pen.js";
import { frames, methods, rowsOf, supportersOf, truth } from "viewer/replay.js";
import { state, update } from "viewer/state.js";
import { reachesScore, verdicts } from "viewer/verdicts.js";

const SAME_PLACE = 0.6; // metres beyond the spot's edge at which a box's centre still counts as there
const STRIDE = 2; // metres beyond its edge that an untracked box is followed, from one frame to the next
const SLIP = 10; // pixels by which a click may miss

/** Metres from a point to a box; zero inside. */
function gap({ x, y, length, width, yaw }, pointX, pointY) {
  const dx = pointX - x;
  const dy = pointY - y;
  const cos = Math.cos(yaw);
  const sin = Math.sin(yaw);
  const along = Math.abs(cos * dx + sin * dy) - length / 2;
  const across = Math.abs(cos * dy - sin * dx) - width / 2;
  return Math.hypot(Math.max(along, 0), Math.max(across, 0));
}

function nearestFirst(table, rows, { x, y }) {
  const distance = (i) => Math.hypot(table.x[i] - x, table.y[i] - y);
  return rows.sort((a, b) => distance(a) - distance(b));
}

/** The rows whose centres are within `reach` of the spot. */
function near(table, frame, spot, reach = SAME_PLACE) {
  return nearestFirst(
    table,
    rowsOf(table, frame).filter((i) => gap(spot, table.x[i], table.y[i]) <= reach),
    spot,
  );
}

const spotAt = (table, i) => ({ ...boxAt(table, i), table, track: table.track?.[i] ?? -1 });

/** The method's object at the spot and its supporters, the other proposals there, and the true box. */
export function atSpot(method) {
  const { frame, spot } = state;
  const { objects, sightings } = method;
  const there = near(objects, frame, spot);
  const object = there.find((i) => reachesScore(objects, i)) ?? there[0];
  const supporters = object === undefined ? [] : supportersOf(method, frame, object);
  const others = near(sightings, frame, spot).filter((i) => !supporters.includes(i));
  return { object, supporters, others, trueBox: near(truth, frame, spot)[0] };
}

/** Select what is drawn at this pixel of the method's canvas: an object, or else a true box or a proposal. */
export function pick(method, canvas, pixel) {
  const { frame, layers } = state;
  const { objects, sightings } = method,
    { shown, falses, misses } = verdicts(method, frame);
  const view = projection(canvas.clientWidth, canvas.clientHeight);
  const [x, y] = view.toGround(...pixel);
  const isDrawn = (i) => layers.has("proposals") && reachesScore(sightings, i) && !state.hidden.has(sightings.agent[i]);
  const drawn = [
    [objects, layers.has("fused") ? shown : layers.has("errors") ? falses : []],
    [truth, layers.has("truth") ? rowsOf(truth, frame) : layers.has("errors") ? misses : []],
    [sightings, rowsOf(sightings, frame).filter(isDrawn)],
  ];
  for (const reach of [0, SLIP / view.scale]) {
    for (const [table, rows] of drawn) {
      const [row] = nearestFirst(
        table,
        rows.filter((i) => gap(boxAt(table, i), x, y) <= reach),
        { x, y },
      );
      if (row !== undefined) return update({ spot: spotAt(table, row) });
    }
  }
  update({ spot: null });
}

/** Select the object so many places on among the last method's, by falling score, and look at it. */
export function pickNext(step) {
  const method = methods.at(-1);
  const { shown } = verdicts(method, state.frame);
  if (!shown.length) return;
  const place = state.spot ? shown.indexOf(atSpot(method).object) : -1;
  const spot = spotAt(method.objects, shown.at(place < 0 ? Math.min(step, 0) : (place + step) % shown.length));
  update({ spot, camera: { ...state.camera, x: spot.x, y: spot.y } });
}

/** The spot in another frame: by its track where it has one, and otherwise step by step. Null once it is lost. */
export function follow(spot, from, to) {
  if (!spot || frames.sequence[from] !== frames.sequence[to]) return null;
  const { table } = spot;
  if (spot.track >= 0) {
    const row = rowsOf(table, to).find((i) => table.track[i] === spot.track);
    return row === undefined ? null : spotAt(table, row);
  }
  for (let frame = from; spot && frame !== to;) {
    const [row] = near(table, (frame += Math.sign(to - from)), spot, STRIDE);
    spot = row === undefined ? null : spotAt(table, row);
  }
  return spot;
}
