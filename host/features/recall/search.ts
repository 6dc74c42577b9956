// Answers a lookup from the session's past, and knows what is still in the context.
import type { ImageContent, TextContent } from "@earendil-works/pi-ai";
import type { Lookup, Recalled } from "#native";
import type { Driver } from "../../driver.ts";
import { projectSessions } from "../../pi/internals/folder.ts";
import { imagesIn } from "../../pi/messages.ts";
import { sightOf } from "../past/store.ts";
import type { Stores } from "../past/stores.ts";
import { namesOtherSession, ProjectSearch, type Source } from "./project.ts";

const MOST_IMAGES = 10;
const HELD_BACK = " Some of the history is held back, since another extension hid it from you or never saw it.";

/** The user sees their own session unfiltered. */
export type Reader = "model" | "user";

export type Reach = "session" | "project";

export class Search {
  readonly #driver: Driver;
  readonly #stores: Stores;

  constructor(driver: Driver, stores: Stores) {
    this.#driver = driver;
    this.#stores = stores;
  }

  async lookUp(lookup: Lookup, reader: Reader, reach: Reach, signal: AbortSignal): Promise<Recalled> {
    const { branch, shown, ctx } = this.#driver.session;
    branch.sync(ctx.sessionManager);
    const project = this.#project(reader, signal);
    const { text, body, ...rest } = await this.#answer(lookup, reader, reach, project);
    const held = reader === "model" && (shown.heldBack() > 0 || project.isHoldingBack) ? HELD_BACK : "";
    const note = project.note && `\n\n${project.note}`;
    return { ...rest, text: text + held + note, body: body + note, remarks: (rest.remarks + note).trim() };
  }

  async #answer(lookup: Lookup, reader: Reader, reach: Reach, project: ProjectSearch): Promise<Recalled> {
    const { branch, shown } = this.#driver.session;
    if (namesOtherSession(lookup) && (reach === "project" || reader === "user")) return project.open(lookup);
    const store = reader === "user" ? this.#stores.unfiltered : this.#stores.shown;
    const words = `${lookup.id ?? ""} ${lookup.query ?? ""}`.match(/[\w-]+/g) ?? [];
    const namesOwnEntry = words.some((word) => this.#driver.session.ctx.sessionManager.getEntry(word));
    // The user is told of each hit whether the model sees it, so their search leaves nothing out.
    const sight = reader === "model" ? sightOf(branch) : undefined;
    if (reach === "session" || namesOwnEntry) return store.use((past) => past.recall(lookup, sight));
    const isGone = (id: string): boolean => branch.isDropped(id) || branch.indexOf(id, 0) < branch.firstKept;
    const own: Source = { view: shown, present: (past, { id }) => (isGone(id) ? past : undefined) };
    const query = lookup.query?.trim() || lookup.id;
    const sieve = await project.sift({ ...lookup, query }, reader === "model" ? own : undefined);
    return store.use((past) => sieve.answer(past, sight));
  }

  #project(reader: Reader, signal: AbortSignal): ProjectSearch {
    const { native, session } = this.#driver;
    const { ctx, branch, shown } = session;
    return new ProjectSearch({
      native,
      folder: projectSessions(ctx),
      cwd: ctx.cwd,
      ownFile: ctx.sessionManager.getSessionFile(),
      ownEntry: (id) => branch.entries[branch.indexOf(id, -1)],
      hasFilter: reader === "model" ? shown.hasFilter : undefined,
      signal,
    });
  }

  imagesOf(id: string | undefined): (ImageContent | TextContent)[] {
    const { branch, shown, ctx, settings } = this.#driver.session;
    const images = shown.undroppedAt(branch.indexOf(id, -1)).flatMap(imagesIn);
    const room = ctx.model?.input.includes("image") && !settings.getBlockImages() ? MOST_IMAGES : 0;
    const note = { type: "text", text: `\n${images.length - room} of its images cannot be shown here.` } as const;
    return images.length > room ? [...images.slice(0, room), note] : images;
  }
}
