// Registers our tools, and turns them on in each session unless someone has narrowed its list.
//
// That waits for the session's start, because two tools of one name would stop Pi, and only then are all others known.

import type { ExtensionAPI, ToolDefinition } from "@earendil-works/pi-coding-agent";
import type { Session } from "../pi/session.ts";

const PIS_DEFAULT_TOOLS = ["read", "bash", "edit", "write"];

/** One for all the sessions that share this copy of the extension. */
export class Tools {
  readonly #pi: ExtensionAPI;
  readonly #ours = new Set<string>();
  readonly #waiting = new WeakSet<Session>();

  constructor(pi: ExtensionAPI) {
    this.#pi = pi;
  }

  /** Returns the names that other extensions have taken, with their paths. */
  offer(session: Session, tools: ToolDefinition[]): Map<string, string> {
    const { live } = session.seam;
    const before = live.getActiveToolNames();
    const isWanted = !isNarrowed(session);
    const taken = new Map<string, string>();
    for (const tool of tools.filter(({ name }) => !this.#ours.has(name))) {
      const other = live.getAllTools().find(({ name }) => name === tool.name);
      if (other) {
        taken.set(tool.name, other.sourceInfo.path);
      } else {
        this.#pi.registerTool(tool);
        this.#ours.add(tool.name);
      }
    }
    // Pi has turned ours on, and all that `--tools` names, also what another extension had turned off.
    const active = live.getActiveToolNames();
    const wanted = active.filter((name) => before.includes(name) || (isWanted && this.#ours.has(name)));
    if (wanted.length < active.length) live.setActiveToolsByName(wanted);
    if (!isWanted) this.#waiting.add(session);
    return taken;
  }

  /** Ours come on once, if the list that was narrowed at the start no longer is. */
  runIsStarting(session: Session): void {
    if (!this.#waiting.has(session) || isNarrowed(session)) return;
    this.#waiting.delete(session);
    const { live } = session.seam;
    live.setActiveToolsByName([...new Set([...live.getActiveToolNames(), ...this.#ours])]);
  }

  isOffered(session: Session, name: string): boolean {
    return this.#ours.has(name) && session.offers(name);
  }
}

/** Every tool is off, which some models need, or a preset has turned off some of Pi's own. */
function isNarrowed({ seam }: Session): boolean {
  const active = seam.live.getActiveToolNames();
  const builtIn = seam.live
    .getAllTools()
    .flatMap(({ name, sourceInfo }) => (sourceInfo.source === "builtin" ? name : []));
  if (active.length === 0) return builtIn.length > 0;
  const usual = (seam.settings.getDefaultTools() ?? PIS_DEFAULT_TOOLS).filter((name) => builtIn.includes(name));
  // With none of Pi's own on, it is `--no-builtin-tools`, which leaves extensions theirs.
  return builtIn.some((name) => active.includes(name)) && usual.some((name) => !active.includes(name));
}
