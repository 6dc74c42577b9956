// Our part in each of the agent's requests, before and after the other extensions'.
import type { Driver } from "../driver.ts";
import { withCapRaised } from "../pi/internals/payload.ts";
import { textOf } from "../pi/messages.ts";
import type { Message } from "../pi/rows.ts";
import { alternateTurns } from "./alternation.ts";
import { type Records, textOfRecord } from "./record/record.ts";
import { isRecord, withRecord, withRecordApart } from "./record/placement.ts";
import type { Filters } from "./filters.ts";
import { dropVoidedThinking } from "./voided-thinking.ts";

export type Filter = (messages: Message[]) => Promise<Message[]>;

/** Filters see the record too, and it reaches the model as they leave it. */
export async function shapeRequest(
  driver: Driver,
  records: Records,
  filters: Filters,
  given: Message[],
  filter: Filter,
): Promise<Message[]> {
  const record = await records.current();
  const { branch } = driver.session;
  const { compaction } = branch;
  const filtered = await filter(withRecordApart(given, branch, record.pieces));
  const messages = filtered.filter((message) => !isRecord(message, compaction));
  driver.guard(() => filters.watchContext(messages));
  // This very request may have shown that the record held too much.
  const current = driver.guard(() => driver.session.shown.isPlain) === false ? await records.current() : record;
  const shaped = driver.guard(() => {
    const left = filtered.flatMap((message) => (isRecord(message, compaction) ? textOf(message) : [])).join("");
    const request = withRecord(
      messages,
      compaction,
      left.replace(textOfRecord(record), () => textOfRecord(current)),
    );
    dropVoidedThinking(driver, request);
    alternateTurns(driver, request);
    return request;
  });
  return shaped ?? messages;
}

export async function shapePayload(
  driver: Driver,
  filters: Filters,
  given: unknown,
  filter: (payload: unknown) => Promise<unknown>,
): Promise<unknown> {
  const { session } = driver;
  const payload = driver.guard(() => session.lastRequest.isExpected && withRoomToAnswer(driver, given)) || given;
  const compare = driver.guard(() => filters.watchPayload(payload));
  const sent = await filter(payload);
  driver.guard(() => {
    compare?.(sent);
    session.lastRequest.notePayload(sent, session.ctx);
  });
  return sent;
}

function withRoomToAnswer(driver: Driver, payload: unknown): unknown {
  const { model } = driver.session.ctx;
  // A router's next model is unknown.
  if (!model || model.api === "pi-virtual") return payload;
  return withCapRaised(payload, model.maxTokens, () => driver.engine.leastOutput(driver.facts()));
}
