// Hits, false positives and misses. Boxes claim the truth in falling score order, so leaving out
// those under a score changes no other's verdict.

import { rowsOf, truth } from "viewer/replay.js";
import { state } from "viewer/state.js";

const ROUNDING = 1e-5; // of a stored score, which must not hide a box that has exactly the least

/** At zero everything shows, since a rule of one's own may give negative scores. */
export const reachesScore = (table, i) => !state.minScore || table.score[i] >= state.minScore - ROUNDING;

/** Rows of the method's objects and of the truth. Objects that are not scored are only in `shown`. */
export function verdicts({ objects }, frame) {
  const claims = objects[state.threshold];
  const first = truth.offsets[frame];
  const shown = rowsOf(objects, frame).filter((i) => reachesScore(objects, i));
  const hits = shown.filter((i) => claims[i] >= 0);
  const claimed = new Set(hits.map((i) => first + claims[i]));
  const misses = rowsOf(truth, frame).filter((i) => !claimed.has(i));
  return { shown, hits, falses: shown.filter((i) => claims[i] < 0), misses };
}
