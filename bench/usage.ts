// The processor time and memory of a running Pi. Processor time depends less than wall time on what else is running.
import { join } from "node:path";
import type { RpcPi } from "../__test__/rig/process.ts";
import { Rig } from "../__test__/rig/rig.ts";

export interface Usage {
  cpuMs: number;
  /** Resident now. */
  bytes: number;
}

export async function probedRig(hasExtension: boolean): Promise<Rig> {
  const rig = await new Rig().start();
  if (!hasExtension) rig.extensions = [];
  rig.env.NODE_OPTIONS = `--expose-gc --require ${JSON.stringify(join(import.meta.dirname, "probe.cjs"))}`;
  return rig;
}

export async function usageOf(pi: RpcPi): Promise<Usage> {
  pi.stderr = "";
  pi.child.kill("SIGUSR2");
  const [, json] = await pi.until(() => pi.stderr.match(/^usage (.*)\n/m));
  return JSON.parse(json);
}

export async function collectGarbage(pi: RpcPi): Promise<void> {
  pi.stderr = "";
  pi.child.kill("SIGURG");
  await pi.until(() => pi.stderr.includes("collected"));
}
