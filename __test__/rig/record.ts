// Reads what stands in place of the compacted history, from the request.
import assert from "node:assert/strict";
import { SessionFile } from "./sessions.ts";

export const recordOf = ({ turns }) => turns.at(-1).messages[1].text;

export const conversationIn = (text) =>
  text.match(/<earlier-conversation>\n.*\n([^]*)<\/earlier-conversation>/)?.[1] ?? "";

/** Works until all that came before has left the context. Gives the summary and the record, which a resume must not change. */
export async function afterCompaction(rig, pi, prompt = "Read the remaining files of the billing module.") {
  rig.reads(4, 7000);
  await pi.prompt(prompt);
  await pi.compact();
  await pi.prompt("Hello");
  const record = recordOf(rig.provider);
  await (await rig.open((await pi.send("get_state")).sessionFile)).prompt("Again");
  assert.equal(recordOf(rig.provider), record);
  return record;
}

export const RULE = "Keep the port at 48213.";

/** Compacted in stock Pi, before we were installed. */
export function compactedBeforeUs(model) {
  const session = new SessionFile(model).work(1, 8000, RULE).user("Go on");
  const firstKeptEntryId = session.lastId;
  return session.assistant("Yes.").compaction({ summary: "Earlier.", firstKeptEntryId }, 2500);
}

/** What `recall_history` answers to a query, or to all its parameters. */
export async function recalled(pi, provider, query) {
  provider.script.push({ calls: [["recall_history", typeof query === "string" ? { query } : query]] });
  await pi.prompt("Look it up");
  return provider.turns.at(-1).messages.at(-1).text;
}
