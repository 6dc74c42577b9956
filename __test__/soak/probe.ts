// Loaded beside the extension during a soak: /memory reports what the process holds after a collection.
export default function probe(pi) {
  pi.registerCommand("memory", {
    handler: async (_, ctx) => {
      globalThis.gc();
      await new Promise((resolve) => setTimeout(resolve, 50));
      globalThis.gc();
      const { heapUsed, heapTotal, rss } = process.memoryUsage();
      ctx.ui.notify(JSON.stringify({ heap: heapUsed / 2 ** 20, native: (rss - heapTotal) / 2 ** 20 }), "info");
    },
  });
}
