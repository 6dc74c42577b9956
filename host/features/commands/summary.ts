// /autocompact summary: the summary and its record, as the model gets them.
import { contentText } from "@earendil-works/pi-ai";
import { type CompactionEntry, convertToLlm } from "@earendil-works/pi-coding-agent";
import type { Notice, SummaryOrigin } from "#native";
import type { Driver } from "../../driver.ts";
import type { Branch } from "../../pi/branch.ts";
import { field, isOwnCompaction, lineageOf } from "../../pi/stored.ts";
import { withRecord } from "../record/placement.ts";
import { type Records, textOfRecord } from "../record/record.ts";

export async function showSummary(driver: Driver, records: Records): Promise<Notice | undefined> {
  const { branch } = driver.session;
  const { compaction } = branch;
  if (!compaction) return undefined;
  const stored = branch.messagesAt(branch.indexOf(compaction.id, -1)).filter(({ role }) => role !== "system");
  const record = await records.current();
  const messages = withRecord(stored, compaction, textOfRecord(record));
  const texts = convertToLlm(messages).map(({ content }) => contentText(content));
  return {
    level: "info",
    text: [
      driver.native.summaryHeading(originOf(branch, compaction)),
      ...texts,
      driver.native.summaryOmissions(
        branch.conversation(0, branch.firstKept).length,
        record.omittedRows.length,
        record.clippedRows.length,
      ),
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
  const known = { when, revision, isProvisional, isRestored: false };
  const model = field(marks, "model");
  if (isOwnCompaction(compaction))
    return { ...known, author: "us", model: typeof model === "string" ? model : undefined };
  if (compaction.fromHook) return { ...known, author: "extension" };
  const chosen = earlier.findLast((entry) => entry.type === "model_change");
  return { ...known, author: "pi", model: chosen && `${chosen.provider}/${chosen.modelId}` };
}
