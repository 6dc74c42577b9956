// Assumes: a settings manager keeps its storage in `storage`, whose `withLock` holds the lock that every Pi respects.
import type { SettingsManager } from "@earendil-works/pi-coding-agent";

interface Storage {
  withLock(scope: "global", change: () => undefined): void;
}

/** Pi locks only a file that exists, and throws ELOCKED after 200 ms. Its own write is not atomic, so `work` writes. */
export function withSettingsLock(settings: SettingsManager, work: () => void): void {
  (Reflect.get(settings, "storage") as Storage).withLock("global", () => void work());
}
