// The request_compaction tool.
import { defineTool, type ExtensionContext, type ToolDefinition } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import type { Driver } from "../driver.ts";
import { REQUEST_TOOL } from "../pi/stored.ts";
import { renderToolCall } from "../pi/views.ts";

export function requestTool(driverOf: (ctx: ExtensionContext) => Driver): ToolDefinition {
  const reasonsGiven = new WeakMap<Driver, string[]>();
  return defineTool({
    name: REQUEST_TOOL,
    label: "Request compaction",
    description:
      "Compact the context after this turn, then optionally continue. " +
      "Call it only when the user, a skill or a prompt template asks, never on a hunch.",
    parameters: Type.Object({
      customInstructions: Type.Optional(Type.String({ description: "Focus for the summary" })),
      reason: Type.Optional(Type.String({ description: "Why, for the record" })),
      continuationPrompt: Type.Optional(
        Type.String({
          description:
            "The remaining plan, self-contained, sent afterwards. Restate the next actions; do not copy the original prompt",
        }),
      ),
    }),
    async execute(_id, { customInstructions, reason, continuationPrompt }, _signal, _onUpdate, ctx) {
      const driver = driverOf(ctx);
      const reasons = (driver.step?.isRequested && reasonsGiven.get(driver)) || [];
      reasonsGiven.set(driver, reasons);
      if (reason?.trim() && !reasons.includes(reason.trim())) reasons.push(reason.trim());
      driver.send({
        kind: "requested",
        instructions: customInstructions ?? undefined,
        continuation: continuationPrompt ?? undefined,
      });
      return {
        content: [
          { type: "text", text: "Compaction was requested. Once it has happened, a note beside the summary says so." },
        ],
        details: { reason: reasons.join("; ") || undefined, customInstructions, continuationPrompt },
        terminate: true,
      };
    },
    renderCall: ({ reason }, theme) => renderToolCall(theme, REQUEST_TOOL, String(reason ?? "")),
  });
}
