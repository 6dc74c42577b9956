// What a real llama-server evaluates for forty reads on a 32k window, with default settings, beside stock Pi.
import { LlamaServer, missingServer } from "../__test__/rig/llama.ts";
import { Rig } from "../__test__/rig/rig.ts";
import { prose } from "../__test__/rig/sessions.ts";
import { report, timed } from "./report.ts";

const WINDOW = 32_768;
const READS = 40;
const READ_TOKENS = 2000;
const SUMMARY_TOKENS = 500;

interface Run {
  evaluated: number;
  wallMs: number;
  compactions: number;
  failures: number;
}

async function run(hasExtension: boolean): Promise<Run> {
  const rig = await new Rig().start();
  try {
    if (!hasExtension) rig.extensions = [];
    const { provider } = rig;
    const server = await new LlamaServer().start(rig, WINDOW);
    const { summarize } = provider;
    provider.summarize = (...args) => ({ text: `${summarize(...args).text}\n${prose(SUMMARY_TOKENS, "-")}` });
    await server.scriptReads(rig, READS, READ_TOKENS);
    const pi = await rig.rpc();
    const wallMs = await timed(() => pi.prompt("Read the files.", { patienceMs: 900_000 }));
    if ((await pi.answer()) !== "All read.") throw new Error(`Pi stopped after ${provider.turns.length} requests`);
    const { read, written } = await server.evaluatedTokens();
    const failures = provider.requests.filter(({ error }) => error).length;
    return { evaluated: read + written, wallMs, compactions: (await pi.compactions()).length, failures };
  } finally {
    await rig.stop();
  }
}

export default async function local(): Promise<void> {
  const reason = missingServer();
  if (reason) return console.log(`  Skipped: ${reason}.`);
  const stock = await run(false);
  const ours = await run(true);
  const seconds = ({ wallMs }: Run): string => `${(wallMs / 1000).toFixed(1)} s`;
  report(
    "Tokens evaluated ÷ stock Pi",
    ours.evaluated / stock.evaluated,
    { atMost: 0.35 },
    `${ours.evaluated} against ${stock.evaluated}`,
  );
  report("Wall time ÷ stock Pi", ours.wallMs / stock.wallMs, {}, `${seconds(ours)} against ${seconds(stock)}`);
  report("Compactions", ours.compactions, { atMost: 10 }, `stock: ${stock.compactions}`);
  report("Requests that the server refused", ours.failures, { atMost: 0 }, `stock: ${stock.failures}`);
}
