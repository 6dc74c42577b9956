/** For what throws on a bad setting or entry. Pi reports that itself when it next meets it. */
export function orDefault<T>(read: () => T, fallback: T): T {
  try {
    return read();
  } catch {
    return fallback;
  }
}
