// The /autocompact command.
import type { RegisteredCommand } from "@earendil-works/pi-coding-agent";
import type { Notice } from "#native";
import { readIdleSettings } from "./lifecycle.ts";
import type { Recall } from "./recall.ts";
import type { Session } from "./session.ts";
import { reply } from "./views.ts";

export function command(session: Session, recall: Recall): Omit<RegisteredCommand, "name" | "sourceInfo"> {
  let advising: AbortController | undefined;

  async function toggleAdvice(path: string | undefined): Promise<Notice | undefined> {
    // RPC clients have no Escape key.
    if (advising) return void advising.abort();
    const controller = (advising = new AbortController());
    try {
      const { advise } = await import("./advise.ts");
      return await advise(session, path, controller);
    } finally {
      advising = undefined;
    }
  }

  async function run(typed: string): Promise<Notice | undefined> {
    readIdleSettings(session);
    const parsed = session.guard(() => session.engine.command(session.facts(), typed));
    session.send({ kind: "tick" });
    switch (parsed?.kind) {
      case undefined:
        return undefined;
      case "done":
        return parsed.notice;
      case "advise":
        return toggleAdvice(parsed.path);
      case "recall": {
        const { headline, body, isError } = await recall.lookUp({ query: parsed.query });
        return { level: isError ? "warning" : "info", text: headline === body ? body : `${headline}:\n\n${body}` };
      }
    }
  }

  return {
    description: "Set when the context is compacted, or show its state",
    getArgumentCompletions: (typed) => session.native.completions(typed),
    handler: async (typed, ctx) => {
      if (!session.isOpen)
        return reply(ctx, { level: "warning", text: "pi-autocompact has stopped. Run /reload to start it again." });
      const notice = await run(typed);
      if (notice && session.isOpen) reply(ctx, notice);
    },
  };
}
