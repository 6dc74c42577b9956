// Assumes: the class that Pi exports is that of the live session, and `ctx.getContextUsage` calls its method of that name.

import { AgentSession, type ExtensionContext } from "@earendil-works/pi-coding-agent";

type Method = (...args: never[]) => unknown;
type Bound<Of extends Method> = (...args: Parameters<Of>) => ReturnType<Of>;

/** The prototype's method is replaced for the length of that one call. */
export function liveSession(ctx: ExtensionContext): AgentSession {
  const callers: AgentSession[] = [];
  const undo = shadow(AgentSession.prototype, "getContextUsage", function (this: AgentSession): void {
    callers.push(this);
  });
  try {
    ctx.getContextUsage();
  } finally {
    undo();
  }
  const session = callers.find(({ sessionManager }) => sessionManager === ctx.sessionManager);
  if (!session) throw new Error("its session cannot be reached");
  return session;
}

/** Returns the function that puts back what was there, unless someone has replaced ours since. */
export function shadow(owner: object, key: string, value: unknown): () => void {
  const before = Object.getOwnPropertyDescriptor(owner, key);
  Object.defineProperty(owner, key, { value, configurable: true, writable: true });
  return () => {
    if (Reflect.get(owner, key) !== value) return;
    if (before) Object.defineProperty(owner, key, before);
    else Reflect.deleteProperty(owner, key);
  };
}

/** Changes to single objects, which are undone together. */
export class Patches {
  readonly #undos: (() => void)[] = [];

  add(undo: () => void): void {
    this.#undos.push(undo);
  }

  get areInPlace(): boolean {
    return this.#undos.length > 0;
  }

  /** Once undone, a wrapper that another extension has wrapped in turn only passes calls on. */
  wrap<Owner extends Record<Key, Method>, Key extends string>(
    owner: Owner,
    key: Key,
    around: (original: Bound<Owner[Key]>, ...args: Parameters<Owner[Key]>) => unknown,
  ): void {
    const own = Object.hasOwn(owner, key) ? owner[key] : undefined;
    // It is looked up at each call, since another extension may patch the prototype after us.
    const original: Bound<Owner[Key]> = (...args) =>
      Reflect.apply(own ?? Object.getPrototypeOf(owner)[key], owner, args);
    const wrapper = (...args: Parameters<Owner[Key]>): unknown =>
      this.areInPlace ? around(original, ...args) : original(...args);
    this.add(shadow(owner, key, wrapper));
  }

  /** Gives `owner` a stand-in for the object at `key`, in which one method differs. That object stays as it is. */
  proxy(owner: object, key: string, method: string, replacement: Method): void {
    let current: unknown = replacement;
    const proxy = new Proxy(Object(Reflect.get(owner, key)), {
      get: (target, name) => (name === method && this.areInPlace ? current : Reflect.get(target, name)),
      set: (target, name, value) => {
        if (name !== method || !this.areInPlace) return Reflect.set(target, name, value);
        current = value;
        return true;
      },
    });
    this.add(shadow(owner, key, proxy));
  }

  undo(): void {
    for (const undo of this.#undos.splice(0)) undo();
  }
}
