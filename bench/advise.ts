// Whether the replay agrees with real Pi, and how fast /autocompact advise is.
import { readFileSync } from "node:fs";
import { parseSessionEntries } from "@earendil-works/pi-coding-agent";
import { Advisor } from "#native";
import { mockSummary } from "../__test__/rig/provider.ts";
import { PRICES, Rig } from "../__test__/rig/rig.ts";
import { prose, SessionFile } from "../__test__/rig/sessions.ts";
import { readSession, type RecordedSession } from "../host/features/commands/session-files.ts";
import { drive, stagedRig, SUMMARY_TOKENS } from "./drive.ts";
import { median, ms, report, sum, timed } from "./report.ts";
import { readTraces, turnsOf, type Turn } from "./traces.ts";

const TRACE = "pi-mono-before-compaction";

/** Runs real Pi under `limit`, and returns the provider's bill and the session that Pi wrote. */
async function bill(turns: Turn[], limit?: string): Promise<{ cost: number; session: RecordedSession }> {
  const rig = await stagedRig(limit !== undefined, { piAutocompact: { defaultLimit: limit } });
  let skippedMs = 0;
  rig.provider.now = () => Date.now() + skippedMs;
  rig.provider.summarize = ({ kind, text }: { kind: string; text: string }) => {
    // The cost model has one summary per compaction, so the two halves of a split turn share its size.
    return {
      text:
        kind === "cached" || text.includes("<conversation>")
          ? mockSummary(prose(SUMMARY_TOKENS))
          : mockSummary("Go on."),
    };
  };
  const pi = await rig.rpc("--model", "loopback/org/mid");
  await drive(rig, pi, turns, {
    delayMs: () => 0,
    pause: (pauseMs) => ((skippedMs += pauseMs), pi.command(`/skip ${pauseMs}`)),
  });
  const costs = rig.provider.requests.map(({ kind, usage: { prompt = 0, cached = 0, output = 0 } = {} }) => {
    return (
      cached * PRICES.cacheRead +
      (prompt - cached) * (kind === "summary" ? PRICES.input : PRICES.cacheWrite) +
      output * PRICES.output
    );
  });
  const session = await readSession((await pi.send("get_state")).sessionFile, new AbortController().signal);
  await rig.stop();
  return { cost: sum(costs) / 1e6, session };
}

async function agreement(): Promise<void> {
  const [turns] = readTraces()
    .filter(({ name }) => name === TRACE)
    .map(turnsOf);
  const stock = await bill(turns);
  const fallback = {
    key: "loopback/org/mid",
    isLocal: false,
    window: 200_000,
    keepRecent: 20_000,
    reserve: 16_384,
    prices: [{ above: 0, ...PRICES }],
  };
  const advisor = new Advisor({
    fallback,
    summaryTokens: SUMMARY_TOKENS,
    keepUserTokens: 20_000,
    indexTokens: 2000,
    rescue: true,
    cacheWarming: false,
  });
  await advisor.add(JSON.stringify(stock.session.rows), stock.session.parents, [fallback]);
  for (const { policy, cost, rereadCost } of advisor
    .costs()
    .filter(({ policy }) => ["stock Pi", "100k", "auto"].includes(policy))) {
    const real = policy === "stock Pi" ? stock : await bill(turns, policy);
    // The scripted agent reads nothing again.
    const replayed = cost - rereadCost;
    report(
      `Error of the replay against real Pi, ${policy}`,
      Math.abs(replayed / real.cost - 1),
      { atMost: 0.05 },
      `$${replayed.toFixed(2)} against $${real.cost.toFixed(2)}`,
    );
  }
}

/** Sessions with the message sizes of the traces. */
function writeSessions(rig: Rig, folder: string, megabytes: number): string[] {
  const [files, traces] = [[] as string[], readTraces().map(turnsOf)];
  for (let bytes = 0; bytes < megabytes * 1e6;) {
    const session = new SessionFile().user(prose(files.length + 1));
    for (const { output, result } of traces[files.length % traces.length]) {
      if (result) session.tools(["edit", { path: "a", text: prose(output) }, prose(result)]);
      else session.assistant(prose(output)).user("Go on");
    }
    const text = session.toText(rig.cwd);
    bytes += text.length;
    files.push(rig.write(`${folder}/${files.length}.jsonl`, text));
  }
  return files;
}

async function speed(): Promise<void> {
  const rig = await new Rig().start();
  const files = writeSessions(rig, "all", 100);
  writeSessions(rig, "fifth", 20);
  rig.extension((pi) => {
    let peak = 0;
    setInterval(() => (peak = Math.max(peak, process.memoryUsage.rss())), 20).unref();
    pi.registerCommand("peak", { handler: (_, ctx) => ctx.ui.notify(String(peak / 2 ** 20)) });
  });
  const [parsing, advising, peaks]: number[][] = [[], [], []];
  for (const folder of ["fifth", "all", "all", "all", "all", "all"]) {
    const pi = await rig.rpc();
    const time = await timed(() => pi.command(`/autocompact advise ${folder}`));
    if (!pi.notices[0].includes("Estimated cost")) throw new Error(pi.notices[0]);
    peaks.push(Number((await pi.command("/peak")).split(" ")[1]));
    await pi.quit();
    if (folder === "fifth") continue;
    advising.push(time);
    parsing.push(await timed(() => files.forEach((file) => parseSessionEntries(readFileSync(file, "utf8")))));
  }
  report(
    "advise ÷ parsing, 100 MB",
    median(advising) / median(parsing),
    { atMost: 2 },
    `${ms(median(advising))} against ${ms(median(parsing))}`,
  );
  report(
    "Pi's peak memory, 100 MB ÷ 20 MB of sessions",
    median(peaks.slice(1)) / peaks[0],
    {},
    `${median(peaks.slice(1)).toFixed(0)} MB against ${peaks[0].toFixed(0)} MB`,
  );
  await rig.stop();
}

export default async function advise(): Promise<void> {
  await agreement();
  await speed();
}
