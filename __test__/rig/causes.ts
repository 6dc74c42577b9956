// The ways in which a compaction comes about on the 64k model, for tests that must hold for each.
import { SessionFile } from "./sessions.ts";

export const TASK = "Find the needle in ledger 7.";
export const BY_NO_MODEL = /no model wrote/i;

/** The task, and then `count` reads of 2k. Pi's trigger is at 47,616, and 31 reads fill the window. */
export function taskWith(count, model = "small") {
  return new SessionFile(model).work(count, 2000, TASK);
}

/** Each has the `limit` to set, and what the user does `first`. */
export const CAUSES = {
  "our threshold": { limit: { defaultLimit: "40k" } },
  "Pi's trigger": { limit: {} },
  "/compact": { limit: {}, first: (pi) => pi.attempt("compact") },
};

/** Opens `session` with the cause's settings beside `piAutocompact`, and sets the cause off if the user must. */
export async function bringAbout(rig, { limit, first }, session, piAutocompact = {}, settings = {}) {
  const pi = await rig.settings({ ...settings, piAutocompact: { ...limit, ...piAutocompact } }).open(session);
  await first?.(pi);
  return pi;
}
