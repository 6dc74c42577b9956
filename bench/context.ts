// How long /autocompact context takes to answer in real Pi, with 10,000 entries.
import { pause, prose, SessionFile } from "../__test__/rig/index.ts";
import { Rig } from "../__test__/rig/rig.ts";
import { median, ms, report, timed } from "./report.ts";

const ENTRIES = 10_000;
const STARTS = 5;

function longSession(tokens: number): SessionFile {
  const session = new SessionFile();
  for (let n = 0; session.entries.length < ENTRIES; n++) {
    if (n % 20 === 0) session.user(`Step ${n}`);
    session.tools(["read", { path: `src/part${n}.ts` }, prose(tokens, `part${n}`)]);
  }
  return session.assistant("Done.");
}

async function measure(name: string, session: SessionFile): Promise<void> {
  const rig = await new Rig().start();
  const first: number[] = [];
  const again: number[] = [];
  const baseline: number[] = [];
  try {
    rig.settings({ idleCompaction: false });
    while (first.length < STARTS) {
      const pi = await rig.rpc(...rig.resume(session));
      const open = async (): Promise<void> => {
        if (!(await pi.command("/autocompact context")).includes("Largest items")) throw new Error("Nothing was shown");
      };
      first.push(await timed(open));
      again.push(await timed(open));
      baseline.push(await timed(() => pi.send("get_session_stats")));
      await pi.quit();
    }
  } finally {
    await rig.stop();
  }
  const detail = `${ms(median(again))} the second time; Pi's own session statistics take ${ms(median(baseline))}`;
  report(name, median(first), { atMost: 200 }, detail);
}

/** From Enter until the screen shows the last run. It includes tmux's time to report that. */
async function measureBrowser(name: string, session: SessionFile): Promise<void> {
  const rig = await new Rig().start();
  const times: number[] = [];
  try {
    rig.settings({ idleCompaction: false });
    while (times.length < STARTS) {
      const terminal = await rig.tui(...rig.resume(session));
      await terminal.see(/The cache is cold|Done\./);
      await terminal.type("/autocompact context");
      await pause(1000);
      times.push(await timed(() => (terminal.press("Enter"), terminal.see(/▸ Step[^]*pin prompt/))));
      terminal.close();
    }
  } finally {
    await rig.stop();
  }
  report(name, median(times), { atMost: 200 }, "");
}

export default async function context(): Promise<void> {
  await measure("10,000 entries in the context, ms", longSession(150));
  const compacted = longSession(500);
  const firstKeptEntryId = compacted.entries.at(-101).id;
  compacted.add({ type: "compaction", summary: prose(2000), firstKeptEntryId, tokensBefore: 1 });
  await measure("All but 100 compacted, straight after a resume, ms", compacted);
  await measureBrowser("The browser, all in the context, ms", longSession(150));
  await measureBrowser("The browser, all but 100 compacted, ms", compacted);
}
