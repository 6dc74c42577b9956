// A session of 100,000 entries: what we add to its start, and the memory that its first recall takes.
import { globSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import type { RpcPi } from "../__test__/rig/process.ts";
import { mockSummary } from "../__test__/rig/provider.ts";
import { ROOT } from "../__test__/rig/rig.ts";
import { seeded, SessionFile } from "../__test__/rig/sessions.ts";
import { median, ms, pairedRatio, report } from "./report.ts";
import { collectGarbage, probedRig, usageOf } from "./usage.ts";

const ENTRIES = 100_000;
const STARTS = 15;
const RECALLS = 5;
const READS_PER_PROMPT = 9;
const PROMPTS_PER_COMPACTION = 20;
const MEAN_RESULT_CHARS = 2000;
const NEEDLE = "the first prompt";

/** Results are pieces of Pi's own code and manual, so that they have a real vocabulary. */
function largeSession(): { session: SessionFile; compactedBytes: number } {
  const pi = join(ROOT, "node_modules/@earendil-works/pi-coding-agent");
  const files = globSync(["dist/core/**/*.js", "dist/modes/**/*.js", "docs/*.md"], { cwd: pi }).sort();
  const corpus = files.map((file) => readFileSync(join(pi, file), "utf8")).join("");
  const session = new SessionFile();
  const { below } = seeded(1);
  const piece = (length: number, at = below(corpus.length - length)): string => corpus.slice(at, at + length);
  let bytes = 0;
  let compactedBytes = 0;
  const counted = (text: string): string => ((bytes += Buffer.byteLength(text)), text.toWellFormed());

  for (let prompt = 1; session.entries.length < ENTRIES; prompt++) {
    const before = bytes;
    const firstKeptEntryId = session.user(counted(prompt === 1 ? NEEDLE : piece(200))).lastId;
    for (let read = 0; read < READS_PER_PROMPT; read++)
      session.tools(["read", { path: files[below(files.length)] }, counted(piece(1 + below(2 * MEAN_RESULT_CHARS)))]);
    session.assistant(counted(piece(400)));
    if (prompt % PROMPTS_PER_COMPACTION !== 1) continue;
    session.compaction({ summary: mockSummary(piece(6000)), firstKeptEntryId }, 10_000);
    compactedBytes = before;
  }
  return { session, compactedBytes };
}

/** The bytes that it adds. Garbage from the start must not hide the growth. Garbage from the recall counts. */
async function firstRecall(pi: RpcPi, wantedId: string): Promise<number> {
  await collectGarbage(pi);
  const before = await usageOf(pi);
  await pi.command(`/autocompact recall "${NEEDLE}"`);
  const answer = pi.notices.join();
  if (!answer.includes(`id=${wantedId}`)) throw new Error(`Recall missed the first prompt: ${answer}`);
  const after = await usageOf(pi);
  await pi.quit();
  return after.bytes - before.bytes;
}

export default async function large(): Promise<void> {
  const { session, compactedBytes } = largeSession();
  const rigs = [await probedRig(false), await probedRig(true)];
  try {
    const resumes = rigs.map((rig) => rig.resume(session));
    const times: number[][] = [[], []];
    for (let start = 0; start < STARTS; start++) {
      for (const [n, rig] of rigs.entries()) {
        const pi = await rig.rpc(...resumes[n]);
        times[n].push((await usageOf(pi)).cpuMs);
        await pi.quit();
      }
    }
    const [stock, ours] = times;
    const megabytes = (bytes: number): string => `${(bytes / 1e6).toFixed(0)} MB`;
    const size = megabytes(statSync(rigs[0].sessionPath).size);
    report(
      `Start-up ÷ stock, in processor time, on ${size}`,
      pairedRatio(ours, stock),
      { atMost: 1.15 },
      `stock takes ${ms(median(stock))}`,
    );

    const added: number[] = [];
    for (let start = 0; start < RECALLS; start++)
      added.push(await firstRecall(await rigs[1].rpc(...resumes[1]), session.entries[1].id));
    const detail = `${megabytes(median(added))} for ${megabytes(compactedBytes)}; at worst ${megabytes(Math.max(...added))}`;
    report(
      "Memory that the first recall adds ÷ the text searched",
      median(added) / compactedBytes,
      { atMost: 2 },
      detail,
    );
  } finally {
    for (const rig of rigs) await rig.stop();
  }
}
