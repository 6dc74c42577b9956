// Describes Pi's models to Rust.
import { join } from "node:path";
import type { Api, Model as PiAiModel } from "@earendil-works/pi-ai";
import {
  DEFAULT_COMPACTION_SETTINGS,
  type ExtensionContext,
  getAgentDir,
  readStoredCredential,
  type SettingsManager,
} from "@earendil-works/pi-coding-agent";
import type { Model } from "#native";
import type { Branch } from "./branch.ts";
import { isLocal } from "./local.ts";
import { orDefault } from "./or-default.ts";
import { replyOf } from "./rows.ts";
import { stampOf } from "./settings.ts";
import { field } from "./stored.ts";

export type PiModel = PiAiModel<Api>;

/** Minutes, by PI_CACHE_RETENTION, for models that declare none. */
const DOCUMENTED_CACHES: { id: RegExp; short?: number; long: number }[] = [
  { id: /claude/i, short: 5, long: 60 },
  { id: /gpt-(5\.([6-9]|\d\d)|[6-9])(?!\d)/i, short: 30, long: 30 },
  { id: /gpt-5\.5(?!\d)/i, short: 30, long: 1440 },
  // "A few hours to a few days".
  { id: /^deepseek-/, short: 120, long: 120 },
  { id: /gpt-(4\.1|5)/i, long: 1440 },
];

/** What auth.json said when it last changed. Models are described at every event. */
let credentials = { stamp: "", retentions: new Map<string, unknown>() };
const typed = new WeakMap<SettingsManager, ReturnType<SettingsManager["getGlobalSettings"]>[]>();

export function keyOf(model: PiModel | undefined): string {
  return model ? `${model.provider}/${model.id}` : "";
}

export function findModel(ctx: ExtensionContext, key: string): PiModel | undefined {
  if (key === keyOf(ctx.model)) return ctx.model;
  const [provider = "", ...id] = key.split("/");
  return ctx.modelRegistry.find(provider, id.join("/"));
}

/** For a request that nobody typed. Copilot bills any other as a premium request. */
export function unpromptedHeaders(model: PiModel | undefined): Record<string, string> {
  return model?.provider === "github-copilot" ? { "X-Initiator": "agent" } : {};
}

export function isOnSubscription({ modelRegistry }: ExtensionContext, model: PiModel): boolean {
  return modelRegistry.isUsingOAuth(model) && !!modelRegistry.getProvider(model.provider)?.auth.oauth?.isSubscription;
}

/** A virtual model has the window and prices of the model that answered last. */
export function physicalModel(ctx: ExtensionContext, branch: Branch, model: PiModel | undefined): PiModel | undefined {
  if (model?.api !== "pi-virtual") return model;
  for (let index = branch.entries.length - 1; index >= 0; index--) {
    const [message] = branch.messagesAt(index);
    const reply = message?.role === "assistant" ? replyOf(message) : undefined;
    if (reply) return findModel(ctx, reply.model) ?? model;
  }
  return model;
}

export function describeModel(settings: SettingsManager, model: PiModel | undefined, physical = model): Model {
  const { keepRecentTokens, reserveTokens } = compactionSettings(settings, model);
  const cost = physical?.cost;
  const tiers = cost ? [{ ...cost, inputTokensAbove: 0 }, ...(cost.tiers ?? [])] : [];
  const retention = retentionOf(physical?.provider ?? "");
  const lifetime = physical?.promptCache?.[retention];
  const documented = DOCUMENTED_CACHES.find(({ id }) => id.test(physical?.id ?? ""))?.[retention];
  // Pi bills a one-hour write at twice the input, whatever the catalogue says.
  const isDear =
    retention === "long" && ["anthropic-messages", "bedrock-converse-stream"].includes(physical?.api ?? "");
  return {
    key: keyOf(model),
    window: physical?.contextWindow || Infinity,
    keepRecent: keepRecentTokens,
    reserve: reserveTokens,
    defaultKeepRecent: defaultOf(settings, model, "keepRecentTokens", keepRecentTokens),
    defaultReserve: defaultOf(settings, model, "reserveTokens", reserveTokens),
    prices: tiers.map(({ inputTokensAbove, input = 0, output = 0, cacheRead = 0, cacheWrite = 0 }) => {
      return {
        above: inputTokensAbove,
        input,
        output,
        cacheRead,
        cacheWrite: isDear && cacheWrite > 0 ? 2 * input : cacheWrite,
      };
    }),
    cacheLifetimeMs: lifetime ? lifetime * 1000 : undefined,
    documentedCacheMs: documented && documented * 60_000,
    isLocal: physical !== undefined && isLocal(physical),
    isRouter: model?.api === "pi-virtual",
  };
}

/** A credential's `env` comes before the process's. */
function retentionOf(provider: string): "short" | "long" {
  const stamp = stampOf(join(getAgentDir(), "auth.json")) + getAgentDir();
  if (credentials.stamp !== stamp) credentials = { stamp, retentions: new Map() };
  const { retentions } = credentials;
  if (!retentions.has(provider))
    retentions.set(provider, field(field(readStoredCredential(provider), "env"), "PI_CACHE_RETENTION"));
  return (retentions.get(provider) || process.env.PI_CACHE_RETENTION) === "long" ? "long" : "short";
}

/** Pi's default for `key`, unless the user has set it, for this model or for all. */
function defaultOf(
  settings: SettingsManager,
  model: PiModel | undefined,
  key: "keepRecentTokens" | "reserveTokens",
  value: number,
): number | undefined {
  // Pi's getters copy all the settings, and this runs at every event.
  const scopes = typed.get(settings) ?? [settings.getGlobalSettings(), settings.getProjectSettings()];
  typed.set(settings, scopes);
  const isSet = scopes.some(
    ({ compaction }) => (compaction?.modelOverrides?.[keyOf(model)]?.[key] ?? compaction?.[key]) !== undefined,
  );
  return isSet || value !== DEFAULT_COMPACTION_SETTINGS[key] ? undefined : value;
}

function compactionSettings(settings: SettingsManager, model: PiModel | undefined): typeof DEFAULT_COMPACTION_SETTINGS {
  return orDefault(() => settings.getCompactionSettings(model), DEFAULT_COMPACTION_SETTINGS);
}
