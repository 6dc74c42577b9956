// The scripted session that the manual shows: an agent mends a small shop, and passes its threshold on the way.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { mockSummary } from "../__test__/rig/provider.ts";
import type { Rig } from "../__test__/rig/rig.ts";
import { prose } from "../__test__/rig/sessions.ts";

type Call = [tool: string, input: object];

interface Run {
  prompt: string;
  calls: Call[];
  answer: string;
}

export const STORY_ARGS = ["--model", "loopback/scripted-model", "--autocompact", "100k"];

/** Their sizes in tokens. */
const FILES: Record<string, number> = {
  "src/checkout.ts": 9000,
  "src/payments.ts": 11_000,
  "src/retry.ts": 4000,
  "src/refunds.ts": 8000,
  "src/routes.ts": 10_000,
  "src/server.ts": 7000,
  "docs/gateway.md": 11_000,
  "docs/api.md": 9000,
  "test/checkout.test.ts": 10_000,
  "test/payments.test.ts": 11_000,
  "test/fixtures.json": 6000,
  "logs/gateway.log": 11_000,
};

const TEST_SCRIPT = `grep -q "key: order.id" src/refunds.ts && echo "41 passed" && exit
echo "refunds: expected key order-1042, got undefined"; exit 1`;

const read = (...paths: string[]): Call[] => paths.map((path) => ["read", { path }]);
const addKey = (path: string): Call => ["edit", { path, edits: [{ oldText: "key: none", newText: "key: order.id" }] }];
const runTests: Call = ["bash", { command: "sh test.sh" }];

const RUNS: Run[] = [
  {
    prompt: "Some orders are charged twice. Find out why. Never push to main.",
    calls: read("src/checkout.ts", "src/payments.ts", "src/retry.ts", "docs/gateway.md"),
    answer: "After a timeout, retry.ts sends the charge again with no idempotency key.",
  },
  {
    prompt: "Would a lock on the order fix it?",
    calls: [],
    answer: "No. Both charges come from one request, so they would hold the same lock.",
  },
  {
    prompt: "Then add the key.",
    calls: [addKey("src/payments.ts"), runTests, ...read("src/refunds.ts"), addKey("src/refunds.ts"), runTests],
    answer: "Charges and refunds now send the order's id as their key.",
  },
  {
    prompt: "Add an endpoint for refunds. Keep the port at 48213.",
    calls: read("src/routes.ts", "src/server.ts", "docs/api.md"),
    answer: "It belongs in routes.ts, as POST /orders/:id/refund.",
  },
  {
    prompt: "Which cases do the tests miss?",
    calls: read("test/checkout.test.ts", "test/payments.test.ts", "test/fixtures.json"),
    answer: "A timeout followed by a retry, and a partial refund.",
  },
  {
    prompt: "Does the log show other customers who paid twice?",
    calls: read("logs/gateway.log"),
    answer: "Yes, three orders: 1042, 1077 and 1203.",
  },
];

/** Writes the shop and scripts the model. Returns each prompt with the answer that ends its run. */
export function setUpStory(rig: Rig): Run[] {
  rig.cwd = join(rig.home, "shop");
  mkdirSync(rig.cwd);
  rig.models({ "scripted-model": { contextWindow: 200_000 } });
  for (const [path, tokens] of Object.entries(FILES)) rig.write(path, `key: none\n${prose(tokens, path)}`);
  rig.write("test.sh", TEST_SCRIPT);
  rig.provider.script = RUNS.flatMap(({ calls, answer }) => [
    ...calls.map((call) => ({ calls: [call] })),
    { text: answer },
  ]);
  rig.provider.summarize = () => ({ text: mockSummary("Stop the shop from charging orders twice.") });
  return RUNS;
}
