// Answers a lookup from the session's past, and knows what is still in the context.
import type { ImageContent, TextContent } from "@earendil-works/pi-ai";
import type { Lookup, PastEntry, Recalled } from "#native";
import type { Driver } from "../../driver.ts";
import { imagesIn, PastReader } from "../../pi/past.ts";
import type { Filters } from "../carry/filters.ts";
import { PastIndex } from "./past-index.ts";

const MOST_IMAGES = 10;

export class Search {
  readonly #driver: Driver;
  readonly #filters: Filters;
  readonly #index: PastIndex;

  constructor(driver: Driver, filters: Filters) {
    this.#driver = driver;
    this.#filters = filters;
    this.#index = new PastIndex(driver.session.branch, driver.native);
  }

  lookUp(lookup: Lookup): Promise<Recalled> {
    this.#driver.session.branch.sync(this.#driver.session.ctx.sessionManager);
    return this.#index.lookUp(lookup, this.#context());
  }

  /** What the model can still see, as it was written. */
  #context(): PastEntry[] {
    const { branch } = this.#driver.session;
    const [reader, start] = [new PastReader(branch), branch.firstKept];
    return branch.entries.slice(start).flatMap((entry, offset) => {
      const isReplaced = entry.type === "compaction" && entry !== branch.compaction;
      const past = reader.read(start + offset);
      return past && !isReplaced && this.#filters.seenAs(entry.id) === undefined ? past : [];
    });
  }

  imagesOf(id: string | undefined): (ImageContent | TextContent)[] {
    const { branch, ctx, settings } = this.#driver.session;
    const images = branch.messagesAt(branch.indexOf(id, -1)).flatMap(imagesIn);
    const room = ctx.model?.input.includes("image") && !settings.getBlockImages() ? MOST_IMAGES : 0;
    const note = { type: "text", text: `\n${images.length - room} of its images cannot be shown here.` } as const;
    return images.length > room ? [...images.slice(0, room), note] : images;
  }
}
