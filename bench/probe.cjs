// Preloaded into Pi, with or without the extension. One signal prints what it has used so far, and another collects garbage.
process.on("SIGUSR2", () => {
  const { user, system } = process.cpuUsage();
  console.error(`usage ${JSON.stringify({ cpuMs: (user + system) / 1000, bytes: process.memoryUsage.rss() })}`);
});
process.on("SIGURG", () => {
  gc({ type: "major", flavor: "last-resort" });
  // Other threads give the freed pages back.
  setTimeout(() => console.error("collected"), 500);
});
