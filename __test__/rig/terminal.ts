// Pi's real TUI, in a tmux server of its own.
import { execFileSync, spawnSync } from "node:child_process";
import { until } from "./process.ts";

export class Terminal {
  #isClosed = false;

  constructor(socket, command, { cwd, env }, [columns, rows] = [130, 60]) {
    this.socket = socket;
    const size = ["-x", String(columns), "-y", String(rows)];
    const options = ["set", "-g", "remain-on-exit", "on", ";", "set", "-s", "escape-time", "0", ";"];
    // With TMUX set, Pi adds a hint about keys to the chat at a moment that no test can foresee.
    const session = ["new", "-d", ...size, "env", "-u", "TMUX", ...command];
    execFileSync("tmux", ["-u", "-f", "/dev/null", "-S", socket, ...options, ...session], { cwd, env });
  }

  /** Pi draws its footer before it takes input, and sets the title once its extensions have started. */
  async started() {
    await until(
      () => this.#tmux("display", "-p", "#{pane_title}").startsWith("π"),
      () => this.screen(),
    );
    await this.see(/[%?]\/\d/);
  }

  #tmux(...args) {
    return execFileSync("tmux", ["-u", "-S", this.socket, ...args], { encoding: "utf8" });
  }

  screen(...flags) {
    return this.#tmux("capture-pane", "-p", ...flags);
  }

  see(pattern) {
    return until(
      () => this.screen().match(pattern),
      () => `${pattern}\n${this.screen()}`,
    );
  }

  /** Resolves once Pi has drawn its editor's border at the new width. */
  async resize(columns) {
    this.#tmux("resize-window", "-x", String(columns));
    // tmux crops the screen at once, and may tell the program a moment later.
    const tty = this.#tmux("display", "-p", "#{pane_tty}").trim();
    await until(() =>
      execFileSync("sh", ["-c", 'stty size < "$0"', tty], { encoding: "utf8" }).endsWith(` ${columns}\n`),
    );
    return this.see(new RegExp(`^─{${columns}}\\n.*\\n─{${columns}}$`, "m"));
  }

  /** How Pi ended, unless it is running or left in good order. */
  get crash() {
    if (this.#isClosed) return undefined;
    // tmux can miss the end of a child. It looks again when another one ends.
    this.#tmux("run-shell", "true");
    const [status, signal] = this.#tmux("display", "-p", "#{pane_dead_status},#{pane_dead_signal}").trim().split(",");
    return signal ? `signal ${signal}` : Number(status) ? `status ${status}` : undefined;
  }

  press(...keys) {
    this.#tmux("send-keys", ...keys);
  }

  async type(text) {
    this.press("-l", text);
    await until(
      () => this.screen().includes(text.trim()),
      () => this.screen(),
    );
  }

  async submit(text) {
    await this.type(text);
    this.press("Enter");
  }

  close() {
    this.#isClosed = true;
    spawnSync("tmux", ["-S", this.socket, "kill-server"]);
  }
}
