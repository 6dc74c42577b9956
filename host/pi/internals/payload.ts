// Assumes: every API's payload has one list of messages, and names its cap on output "max…tokens".
// So a side request needs no table of formats: Pi's adapter shows how to write one message, and where it goes.
type Fields = Record<string, unknown>;

const isFields = (value: unknown): value is Fields =>
  typeof value === "object" && value !== null && !Array.isArray(value);
const roleOf = (message: unknown): unknown => isFields(message) && message.role;

/** The agent's payload, with the message of `built` that holds `text` added to it. */
export function withMessageAdded(agents: unknown, built: unknown, text: string, needsAnswer = false): unknown {
  const answer = (list: unknown[]): unknown[] =>
    needsAnswer && roleOf(list.at(-1)) === "tool" ? [{ role: "assistant", content: "." }] : [];
  return merged(agents, built, text, (list, message) => list.toSpliced(endOf(list), 0, ...answer(list), message));
}

/** Raises the cap to `least`, within the model's own `most`. */
export function withCapRaised(payload: unknown, most: number, least: () => number): unknown {
  if (!isFields(payload)) return payload;
  const key = Object.keys(payload).find((name) => /^max.*tokens$/i.test(name)) ?? "";
  const cap = payload[key];
  if (typeof cap !== "number" || !(cap < most)) return payload;
  return { ...payload, [key]: Math.max(cap, Math.min(most, least())) };
}

function merged(
  agents: unknown,
  built: unknown,
  text: string,
  place: (list: unknown[], message: unknown) => unknown[],
): unknown {
  const quoted = JSON.stringify(text).slice(1, -1);
  let isPlaced = false;
  const merge = (ours: unknown, theirs: unknown): unknown => {
    if (Array.isArray(ours) && Array.isArray(theirs)) {
      const message: unknown = theirs.find((item) => JSON.stringify(item).includes(quoted));
      isPlaced ||= message !== undefined;
      return message === undefined ? ours : place(ours, withoutCacheMarks(message));
    }
    if (!isFields(ours) || !isFields(theirs)) return ours;
    const changes = Object.entries(theirs).flatMap(([key, value]) =>
      key === "abortSignal" ? [[key, value]] : key in ours ? [[key, merge(ours[key], value)]] : [],
    );
    return { ...ours, ...Object.fromEntries(changes) };
  };
  const payload = merge(agents, built);
  if (!isPlaced) throw new Error("the agent's last request has no list of messages");
  return payload;
}

/** The agent's payload has its marks already, and providers allow only so many. */
function withoutCacheMarks(part: unknown): unknown {
  if (Array.isArray(part)) return part.filter((block) => !(isFields(block) && block.cachePoint)).map(withoutCacheMarks);
  if (!isFields(part)) return part;
  const kept = Object.entries(part).filter(([key]) => key !== "cache_control");
  return Object.fromEntries(kept.map(([key, value]) => [key, withoutCacheMarks(value)]));
}

/** Anthropic refuses a user's message after a system update. A change of effort alone may stand anywhere. */
function endOf(messages: unknown[]): number {
  const end = messages.findLastIndex((message) => roleOf(message) !== "system") + 1;
  return messages.slice(end).every((message) => isFields(message) && message.output_config) ? messages.length : end;
}
