// Statistics, and the lines that the benchmark prints.

export const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** Each time is divided by the baseline measured beside it, so that a change in the machine's speed cancels out. */
export const pairedRatio = (times: number[], baselines: number[]): number =>
  median(times.map((time, n) => time / baselines[n]));

export async function timed(work: () => unknown): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export const ms = (value: number): string => `${value.toFixed(value < 10 ? 2 : 0)} ms`;

export function report(
  name: string,
  value: number,
  target: { atMost?: number; atLeast?: number },
  detail: string,
): void {
  const { atMost = Infinity, atLeast = -Infinity } = target;
  const bound = target.atMost !== undefined ? `≤ ${atMost}` : target.atLeast !== undefined ? `≥ ${atLeast}` : "";
  const verdict = bound && (value <= atMost && value >= atLeast ? "ok" : "MISSED");
  const figure = Number.isInteger(value) ? String(value) : value.toFixed(Math.abs(value) < 10 ? 3 : 1);
  console.log(`  ${name.padEnd(56)}${figure.padStart(8)}  ${bound.padEnd(8)}${verdict.padEnd(7)}${detail}`);
}
