// Other extensions to run beside ours. Rig.extension copies each one's source.

/** What the TUI can do and RPC cannot, and `/edit <id> [text]` for a context edit at the next boundary. */
export function controls(pi) {
  let edits = [];
  pi.registerCommand("do-reload", { handler: (_, ctx) => ctx.reload() });
  pi.registerCommand("do-tree", { handler: (id, ctx) => ctx.navigateTree(id, { summarize: false }) });
  pi.registerCommand("edit", {
    handler: (typed) => {
      const [targetId, ...words] = typed.split(" ");
      edits.push({ type: "context_edit", targetId, replacement: words.length ? { content: words.join(" ") } : null });
    },
  });
  pi.on("turn_end", (event) => ({ entries: [...event.entries, ...edits.splice(0)] }));
}

/** Announces each of Pi's compaction hooks as a notice. */
export function hookSpy(pi) {
  pi.on("session_before_compact", (_, ctx) => void ctx.ui.notify("hook: before", "info"));
  pi.on("session_compact", (_, ctx) => void ctx.ui.notify("hook: after", "info"));
}

export function ownSummarizer(pi) {
  pi.on("session_before_compact", ({ preparation: { firstKeptEntryId, tokensBefore } }) => {
    return { compaction: { summary: "FOREIGN summary", firstKeptEntryId, tokensBefore } };
  });
}

export function canceller(pi) {
  pi.on("session_before_compact", () => ({ cancel: true }));
}

/** `/skip <seconds>` moves Pi's wall clock on. Timers notice at the next event. */
export function clock(pi) {
  const now = Date.now;
  let skippedMs = 0;
  Date.now = () => now() + skippedMs;
  globalThis.Date = new Proxy(Date, { construct: (real, args) => new real(...(args.length ? args : [Date.now()])) });
  pi.registerCommand("skip", { handler: (seconds) => void (skippedMs += seconds * 1000) });
}
