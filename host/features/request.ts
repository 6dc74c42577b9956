// Our part in each of the agent's requests, before and after the other extensions'.
import type { Driver } from "../driver.ts";
import type { Message } from "../pi/rows.ts";
import { alternateTurns } from "./alternation.ts";
import type { Carry } from "./carry/carry.ts";
import type { Filters } from "./filters.ts";
import { dropVoidedThinking } from "./voided-thinking.ts";

export type Filter = (messages: Message[]) => Promise<Message[]>;

/** The filters see the carry too. If they show that it held too much, the request gets a new one. */
export async function shapeRequest(
  driver: Driver,
  carry: Carry,
  filters: Filters,
  given: Message[],
  filter: Filter,
): Promise<Message[]> {
  const carried = await carry.text();
  const messages = await filter(carry.withinSummary(given, "", carried));
  return (await finish(driver, carry, filters, messages, carried)) ?? messages;
}

async function finish(
  driver: Driver,
  carry: Carry,
  filters: Filters,
  filtered: Message[],
  carried: string,
): Promise<Message[] | undefined> {
  driver.guard(() => filters.watchContext(filtered));
  const text = driver.guard(() => driver.session.shown.isGuarded) ? await carry.text() : carried;
  return driver.guard(() => {
    const messages = carry.afterForeignSummary(carry.withinSummary(filtered, carried, text), text);
    dropVoidedThinking(driver, messages);
    alternateTurns(driver, messages);
    return messages;
  });
}
