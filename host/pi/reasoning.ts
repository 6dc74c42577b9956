// What becomes of a model's earlier reasoning. Pi's catalogue does not say, so the model's id must.
import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { ReasoningRule } from "#native";

const BOUND = /claude-[a-z]+-(5[.-][5-9]|[6-9])\b|claude-fable-5[.-][1-9]\b|gpt-(6\.[2-9]|[7-9])/;
const UNTIL_USER_TEXT = /claude-(3|(haiku|sonnet)-4([.-]5|-\d{8}|$))|gpt-5(\.[1-5])?(-|$)|(^|\/)o[134](-|$)/;

export function isBound(modelId: string): boolean {
  return BOUND.test(modelId);
}

/** A model that this misjudges is corrected by its own usage figures. */
export function reasoningRule({ model, content, usage }: AssistantMessage): ReasoningRule | undefined {
  if (!Array.isArray(content) || !content.some((block) => block?.type === "thinking"))
    return usage.reasoning ? "hidden" : undefined;
  return isBound(model) ? "bound" : UNTIL_USER_TEXT.test(model) ? "untilUserText" : undefined;
}
