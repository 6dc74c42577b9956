// Preloaded into Pi, with or without the extension. On a signal it prints what the process has used so far.
process.on("SIGUSR2", () => {
  const { user, system } = process.cpuUsage();
  const bytes = process.memoryUsage.rss();
  gc({ type: "major", flavor: "last-resort" });
  // Other threads give the freed pages back.
  setTimeout(() => {
    const usage = { cpuMs: (user + system) / 1000, bytes, settledBytes: process.memoryUsage.rss() };
    console.error(`usage ${JSON.stringify(usage)}`);
  }, 100);
});
