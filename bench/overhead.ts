// What the extension costs while it has nothing to do: time per turn, start-up and memory, beside stock Pi.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { Rig, ROOT } from "../__test__/rig/rig.ts";
import { prose, SessionFile } from "../__test__/rig/sessions.ts";
import { median, ms, pairedRatio, report, timed } from "./report.ts";
import { probedRig, usageOf } from "./usage.ts";

const STARTS = 21;
const ROUNDS = 30;
const TURNS_PER_ROUND = 7;

async function rigFor(hasExtension: boolean): Promise<Rig> {
  const rig = await new Rig().start();
  if (!hasExtension) rig.extensions = [];
  rig.provider.keepsText = false;
  // A summary that never comes keeps a job in flight.
  rig.provider.summarize = () => new Promise(() => {});
  return rig;
}

/** The time from the end of each answer to the next request: all of it is Pi's and ours. */
async function perTurn(entries: number): Promise<void> {
  const session = new SessionFile().work(entries / 2, 60);
  const size = session.entries.at(-1).message.usage.totalTokens;
  const contenders = await Promise.all(
    [undefined, 900_000, size + Math.round(Math.min(size / 5, 20_000))].map(async (limit) => {
      // On a slow machine the rounds outlast Pi's patience with a silent request.
      const settings = { httpIdleTimeoutMs: 0, piAutocompact: { defaultLimit: limit } };
      const rig = (await rigFor(limit !== undefined)).settings(settings);
      rig.write("a.txt", prose(2));
      return { rig, pi: await rig.rpc(...rig.resume(session)), gaps: [] as number[] };
    }),
  );
  for (let round = 0; round <= ROUNDS; round++) {
    for (const { rig, pi, gaps } of contenders) {
      rig.provider.script = Array(TURNS_PER_ROUND).fill({ calls: [["read", { path: "a.txt" }]] });
      await pi.prompt("Work");
      const turns = rig.provider.turns.slice(-TURNS_PER_ROUND - 1);
      if (round > 0) gaps.push(median(turns.slice(1).map((turn, n) => turn.arrivedAt - turns[n].answeredAt)));
    }
  }
  const jobs = contenders.map(({ rig }) => rig.provider.summaries.length).join();
  if (jobs !== "0,0,1") throw new Error(`Expected one job, in the last contender, but saw ${jobs}`);
  const [stock, quiet, busy] = contenders.map(({ gaps }) => gaps);
  const name = `Turn ÷ stock, ${entries.toLocaleString("en")} entries`;
  const detail = `stock takes ${ms(median(stock))}`;
  report(name, pairedRatio(quiet, stock), { atMost: 1.1 }, detail);
  report(`${name}, job in flight`, pairedRatio(busy, stock), { atMost: 1.1 }, detail);
  for (const { rig } of contenders) await rig.stop();
}

/** The package as npm would install it, with this platform's addon. */
function packed(rig: Rig): string {
  const tarballs = execFileSync(process.execPath, ["npm/pack.mjs", rig.home], { cwd: ROOT, encoding: "utf8" })
    .trim()
    .split("\n");
  for (const tarball of tarballs) execFileSync("tar", ["-xzf", tarball], { cwd: rig.home });
  return join(rig.home, "package");
}

/** A cold start is the first after an install or an update, when Pi has not compiled the extension yet. */
async function startUp(isCold: boolean): Promise<void> {
  const rigs = [await probedRig(false), await probedRig(true), await probedRig(false)];
  rigs[1].extensions = [packed(rigs[1])];
  if (isCold) for (const { env } of rigs) env.JITI_FS_CACHE = "false";
  rigs[2].extensions = [rigs[2].write("empty.ts", "export default () => {};")];
  const samples = rigs.map(() => ({ wall: [] as number[], cpu: [] as number[], megabytes: [] as number[] }));
  for (let start = 0; start <= STARTS; start++) {
    for (const [n, rig] of rigs.entries()) {
      const wallMs = await timed(() => rig.rpc("--no-session"));
      const pi = rig.processes.at(-1);
      const { cpuMs } = await usageOf(pi);
      await pi.prompt("Hello");
      const { bytes } = await usageOf(pi);
      await pi.quit();
      // The first start fills Pi's cache of compiled extensions.
      if (start === 0) continue;
      samples[n].wall.push(wallMs);
      samples[n].cpu.push(cpuMs);
      samples[n].megabytes.push(bytes / 1e6);
    }
  }
  const [stock, ours, empty] = samples;
  for (const [key, name] of [
    ["cpu", "processor"],
    ["wall", "wall"],
  ] as const) {
    const detail = `stock takes ${ms(median(stock[key]))}; an empty extension ${pairedRatio(empty[key], stock[key]).toFixed(3)}`;
    report(
      `${isCold ? "Cold" : "Warm"} start-up ÷ stock, in ${name} time`,
      pairedRatio(ours[key], stock[key]),
      { atMost: isCold ? 1.6 : 1.08 },
      detail,
    );
  }
  const [stockSize, ourSize, emptySize] = samples.map(({ megabytes }) => median(megabytes));
  if (!isCold)
    report(
      "Added memory, MB",
      ourSize - stockSize,
      { atMost: 10 },
      `on ${stockSize.toFixed(0)}; an empty extension adds ${(emptySize - stockSize).toFixed(1)}`,
    );
  for (const rig of rigs) await rig.stop();
}

export default async function overhead(): Promise<void> {
  await startUp(false);
  await startUp(true);
  await perTurn(1000);
  await perTurn(10_000);
}
