// How fast /autocompact advise is. cost.ts checks its figures.
import { readFileSync } from "node:fs";
import { parseSessionEntries } from "@earendil-works/pi-coding-agent";
import { Rig } from "../__test__/rig/rig.ts";
import { prose, SessionFile } from "../__test__/rig/sessions.ts";
import { median, ms, report, sum, timed } from "./report.ts";
import { readTraces, turnsOf } from "./traces.ts";

/** Sessions with the message sizes of the traces. */
function writeSessions(rig: Rig, folder: string, megabytes: number): string[] {
  const files = [] as string[];
  const traces = readTraces().map(turnsOf);
  for (let bytes = 0; bytes < megabytes * 1e6;) {
    const session = new SessionFile().user(prose(files.length + 1));
    for (const { output, results } of traces[files.length % traces.length]) {
      const result = sum(results.map(({ tokens }) => tokens));
      if (result) session.tools(["edit", { path: "a", text: prose(output) }, prose(result)]);
      else session.assistant(prose(output)).user("Go on");
    }
    const text = session.toText(rig.cwd);
    bytes += text.length;
    files.push(rig.write(`${folder}/${files.length}.jsonl`, text));
  }
  return files;
}

export default async function advise(): Promise<void> {
  const rig = await new Rig().start();
  const files = writeSessions(rig, "all", 100);
  writeSessions(rig, "fifth", 20);
  rig.extension((pi) => {
    let peak = 0;
    setInterval(() => (peak = Math.max(peak, process.memoryUsage.rss())), 20).unref();
    pi.registerCommand("peak", { handler: (_, ctx) => ctx.ui.notify(String(peak / 2 ** 20)) });
  });
  const parsing: number[] = [];
  const advising: number[] = [];
  const peaks: number[] = [];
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
