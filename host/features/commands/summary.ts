// /autocompact summary: the summary and its carry, as the model gets them.
import { contentText } from "@earendil-works/pi-ai";
import { convertToLlm, type CompactionEntry } from "@earendil-works/pi-coding-agent";
import type { Notice, SummaryOrigin } from "#native";
import type { Driver } from "../../driver.ts";
import type { Branch } from "../../pi/branch.ts";
import { field, isOwnCompaction, lineageOf } from "../../pi/stored.ts";
import type { Carry } from "../carry/carry.ts";
import { withCarry } from "../carry/placement.ts";

export async function showSummary(driver: Driver, carry: Carry): Promise<Notice | undefined> {
  const { branch } = driver.session;
  const { compaction } = branch;
  if (!compaction) return undefined;
  const stored = branch.messagesAt(branch.indexOf(compaction.id, -1)).filter(({ role }) => role !== "system");
  const { text: carried, leftOut, clipped } = await carry.current();
  const messages = withCarry(stored, compaction, carried);
  const texts = convertToLlm(messages).map(({ content }) => contentText(content));
  return {
    level: "info",
    text: [
      driver.native.summaryHeading(originOf(branch, compaction)),
      ...texts,
      driver.native.summaryOmissions(branch.conversation(0, branch.firstKept).length, leftOut.length, clipped.length),
    ].join("\n\n"),
  };
}

function originOf(branch: Branch, compaction: CompactionEntry): SummaryOrigin {
  const marks = field(compaction.details, "piAutocompact");
  const earlier = branch.entries.slice(0, branch.indexOf(compaction.id, 0));
  const original = earlier.find(({ id }) => id === field(marks, "restores"));
  if (original?.type === "compaction") return { ...originOf(branch, original), isRestored: true };

  const when = new Date(compaction.timestamp).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  const { revision, isProvisional = false } = lineageOf(compaction);
  const [known, model] = [{ when, revision, isProvisional, isRestored: false }, field(marks, "model")];
  if (isOwnCompaction(compaction))
    return { ...known, author: "us", model: typeof model === "string" ? model : undefined };
  if (compaction.fromHook) return { ...known, author: "extension" };
  const chosen = earlier.findLast((entry) => entry.type === "model_change");
  return { ...known, author: "pi", model: chosen && `${chosen.provider}/${chosen.modelId}` };
}
