// What follows the user docs of a release keeps working. These are 0.3.0's settings, commands, flag and tools: add, but never remove.
import { readFileSync } from "node:fs";
import { assert, onBoth, SessionFile } from "./rig/index.ts";

const SETTINGS = {
  piAutocompact: {
    enabled: true,
    modelLimits: {
      "loopback/big": "300k",
      "loopback/org/mid": "50%",
      "loopback/small": "auto",
      "loopback/tiny": "off",
    },
    defaultLimit: 150_000,
    providerLimits: { loopback: "400k" },
    globalLimit: "90%",
    prepare: true,
    rescue: true,
    status: true,
    recall: "project",
    keepUserTokens: 4000,
    keepSkillTokens: 0,
    keepNameTokens: "1k",
    instructions: "Keep all test names",
    summary: "standard",
    summaryModel: "loopback/org/mid",
  },
  idleCompaction: { enabled: true, tokenThreshold: 120_000, idleMinutes: "auto" },
};

/** In an order in which each has something to act on. */
const COMMANDS = [
  ["", /300,000 tokens \(from modelLimits/],
  ["status", /at 120,000 tokens or more/],
  ["help", /\/autocompact undo/],
  ...["auto", "on"].map((typed) => [typed, /: auto/]),
  ...["150k", "0.15m", "150000", "150,000", "150_000", "15%"].map((typed) => [typed, /: 150,000 tokens/]),
  ["off", /: off/],
  ...["default", "reset"].map((typed) => [typed, /: 300,000 tokens/]),
  ["200k --save", /Saved piAutocompact.modelLimits/],
  ["210k --save-all", /Saved piAutocompact.defaultLimit/],
  ["500k --save-provider", /Saved piAutocompact.providerLimits/],
  ["600k --save-global", /Saved piAutocompact.globalLimit/],
  ["220k", /: 220,000 tokens/],
  ["save", /Saved piAutocompact.modelLimits/],
  ["save all", /Saved piAutocompact.defaultLimit/],
  ["context", /Largest items[^]*\n1\. /],
  ["drop 1 2", /Dropped 2 results/],
  ["undrop 1", /back/],
  ["undrop", /back/],
  ["pin Never push to main", /Pinned as 1/],
  ["pins", /1\. Never push to main/],
  ["unpin 1", /Withdrew pin 1/],
  ["summary", /<summary>/],
  ["recall port", /48213/],
  ["recall --project port", /info: /],
  ["advise", /info: /],
];

const session = () => new SessionFile().user("Keep the port at 48213.").assistant("Noted.").work(10, 8000);

onBoth("each setting and command of 0.3.0 still works", async (rig, provider) => {
  const pi = await rig.settings(SETTINGS).open(session());
  await pi.compact();
  assert.equal(provider.summaries[0].model, "org/mid");
  assert.match(provider.summaries[0].text, /Keep all test names/);
  for (const [typed, answer] of COMMANDS) assert.match(await pi.command(`/autocompact ${typed}`), answer, typed);
  assert.match(await pi.command("/pi-autocompact status"), /220,000 tokens/);
  const [, id] = (await pi.command("/autocompact recall port")).match(/id=(\w+)/);
  assert.match(await pi.command(`/autocompact recall ${id} 5`), /48213/);

  await pi.edit((summary) => `${summary}\nEDITED`);
  await pi.command("/autocompact redo the port");
  await pi.command("/autocompact undo");
  const triggers = (await pi.notes()).map(({ trigger }) => trigger);
  assert.deepEqual([triggers.slice(-3), pi.warnings], [["edit", "redo", "undo"], []]);
  const { piAutocompact } = JSON.parse(readFileSync(rig.settingsPath, "utf8"));
  assert.deepEqual(Object.keys(piAutocompact), Object.keys(SETTINGS.piAutocompact));
});

onBoth("the flag and the tools of 0.3.0 still work", async (rig, provider) => {
  const pi = await rig.rpc("--autocompact", "50%", ...rig.resume(session()));
  assert.match(await pi.command("/autocompact"), /500,000 tokens/);
  const request = { customInstructions: "The port", reason: "A checkpoint", continuationPrompt: "Go on" };
  provider.script.push(
    { calls: [["request_compaction", request]] },
    { calls: [["recall_history", { query: "port", role: "user" }]] },
  );
  await pi.prompt("Work");
  assert.match(provider.turns.at(-1).messages.at(-1).text, /48213/);
  const parametersOf = (name) =>
    Object.keys(
      provider.turns[0].body.tools.find((tool) => tool.function.name === name).function.parameters.properties,
    );
  assert.deepEqual(parametersOf("request_compaction").sort(), Object.keys(request).sort());
  assert.deepEqual(parametersOf("recall_history").sort(), ["id", "offset", "path", "query", "role", "tool"]);
});
