// The demo's model. It reads this project's files, and its summaries take as long as four turns.
import { globSync } from "node:fs";
import { mockSummary, type Provider } from "../__test__/rig/provider.ts";
import { ROOT } from "../__test__/rig/rig.ts";

const LABEL = "(Scripted model: no real model is called.)";
const HINT =
  "Try /autocompact, /autocompact summary, /autocompact recall prepared summary, or /model and then tiny. Ctrl+D quits.";

export function scriptModel(provider: Provider, turnMs: number): void {
  const paths = globSync(["src/**/*.rs", "host/**/*.ts", "bench/*.ts"], { cwd: ROOT }).sort();
  provider.script = paths.map((path, n) => ({
    text: n === 0 ? LABEL : "",
    calls: [["read", { path }]],
    delay: turnMs,
  }));
  provider.agent = () => ({ text: `${LABEL} I have read ${paths.length} files. ${HINT}` });
  provider.summarize = () => ({ text: mockSummary(`Read the project's source. ${LABEL}`), delay: 4 * turnMs });
}
