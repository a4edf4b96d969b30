// The websocket to the gateway: logging in, requests, events, and coming back after a cut.

import { parse } from "./exact.js";
import { recall, remember } from "./saved.js";
import { endToken } from "./signout.js";

const RETRY_MS = [250, 500, 1000, 2000];
const SIGN_OUT_MS = 1000;
const SILENCE_MS = 20000; // a request with no sign of life for this long means a dead link

export class GatewayError extends Error {
  constructor({ message, data }) {
    super(message);
    this.reason = data?.reason;
    this.call = data?.call;
    this.message_code = data?.message_code;
  }
}

const cutError = () => new GatewayError({ message: "", data: { reason: "disconnected" } });

class Link {
  /** `connecting`, `online`, `offline`, `signed_out` or `passphrase`. */
  phase = "connecting";
  /** Why the last login failed, if it did. */
  refusal = null;

  #listener;
  #socket = null;
  #offered = null;
  /** Every `hello` needs it. It is never stored: an agent could read the browser's files. */
  #passphrase = undefined;
  /** The token that the passphrase last went with. */
  #admitted = null;
  #pending = new Map();
  #early = null;
  #lastId = 0;
  #failures = 0;
  #retry = null;
  #watchdog = null;

  /** `listener` has `greeting()`, `welcomed(status)`, `event(event)`, `acted()` and `phaseChanged()`. */
  listen(listener) {
    this.#listener = listener;
  }

  /** Logs in with a `code` or a `token`, or else with the token that this browser keeps. */
  signIn(credential = null) {
    [this.#offered, this.refusal] = [credential, null];
    this.connect();
  }

  givePassphrase(passphrase) {
    this.#passphrase = passphrase;
    this.signIn(this.#offered);
  }

  /** For what needs another passphrase than the one that was given. */
  askPassphrase() {
    this.#refused({ reason: "passphrase_required" });
  }

  /** After an action, whatever came of it. */
  acted() {
    this.#listener.acted();
  }

  async signOut() {
    const ending = endToken(recall("token")).then(() => null);
    remember("token", null);
    const late = new Promise((resolve) => setTimeout(resolve, SIGN_OUT_MS, "token_left"));
    this.#offered = null;
    this.refusal = await Promise.race([ending, late]);
    this.connect();
    await ending;
    if (this.refusal !== "token_left") return;
    this.refusal = null;
    this.#listener.phaseChanged();
  }

  connect() {
    this.#drop();
    const credential = this.#credential();
    // Another tab may have signed out, or out and in again.
    if (!credential || (this.#admitted && !this.#offered && credential.token !== this.#admitted)) {
      [this.#passphrase, this.#admitted] = [undefined, null];
    }
    if (!credential) return this.#enter("signed_out");
    const socket = new WebSocket(`${location.protocol === "https:" ? "wss" : "ws"}://${location.host}/operator`);
    this.#socket = socket;
    socket.onopen = () => this.#greet(socket, credential);
    socket.onmessage = ({ data }) => this.#receive(data);
    socket.onclose = () => this.#lost();
    this.#watch();
    if (this.phase !== "offline") this.#enter("connecting");
  }

  /** A request is sent once. If the link is cut first, the caller is told, and nothing is repeated. */
  request(method, params = {}) {
    return this.phase === "online" ? this.#send(method, params) : Promise.reject(cutError());
  }

  #credential() {
    const token = recall("token");
    return this.#offered ?? (token ? { token } : null);
  }

  #send(method, params) {
    const id = ++this.#lastId;
    this.#socket.send(JSON.stringify({ jsonrpc: "2.0", id, method, params }));
    if (!this.#pending.size) this.#watch();
    return new Promise((resolve, reject) => this.#pending.set(id, { resolve, reject }));
  }

  async #greet(socket, credential) {
    this.#early = [];
    let status;
    try {
      const greeting = { ...this.#listener.greeting(), console: true, passphrase: this.#passphrase };
      status = await this.#send("hello", { ...credential, ...greeting });
    } catch (error) {
      if (socket === this.#socket) this.#refused(error, credential);
      return;
    }
    const replaced = recall("token");
    this.#admitted = status.token ?? credential.token;
    remember("token", this.#admitted);
    [this.#offered, this.refusal, this.#failures, this.phase] = [null, null, 0, "online"];
    if (replaced && replaced !== this.#admitted) endToken(replaced); // or no sign-out ever would
    this.#listener.welcomed(status);
    for (const event of this.#early) this.#listener.event(event);
    this.#early = null;
    this.#listener.phaseChanged();
  }

  #refused({ reason }, credential) {
    if (reason === "passphrase_required" || reason === "wrong_passphrase") {
      this.#drop();
      [this.#passphrase, this.#admitted] = [undefined, null];
      this.refusal = reason === "wrong_passphrase" ? reason : null;
      this.#enter("passphrase");
    } else if (reason === "unauthorized") {
      // A stale link must not sign out a browser whose own token is still good.
      if (this.#offered) this.refusal = credential.code ? "stale_code" : "wrong_token";
      else this.refusal ??= "revoked";
      if (credential.token === recall("token")) remember("token", null);
      this.#offered = null;
      this.connect();
    } else {
      this.#lost();
    }
  }

  #receive(text) {
    let message;
    try {
      message = parse(text);
    } catch {
      return this.#lost(); // carrying on would show a project with a piece missing
    }
    const waiter = this.#pending.get(message.id);
    this.#pending.delete(message.id);
    if (this.#pending.size) this.#watch();
    else clearTimeout(this.#watchdog);
    if (message.method === "event") {
      if (this.#early) this.#early.push(message.params);
      else this.#listener.event(message.params);
    } else if (message.error) {
      waiter?.reject(new GatewayError(message.error));
    } else {
      waiter?.resolve(message.result);
    }
  }

  #watch() {
    clearTimeout(this.#watchdog);
    this.#watchdog = setTimeout(() => this.#lost(), SILENCE_MS);
  }

  #lost() {
    this.#drop();
    this.#retry = setTimeout(() => this.connect(), RETRY_MS[this.#failures++] ?? RETRY_MS.at(-1));
    this.#enter("offline");
  }

  #drop() {
    clearTimeout(this.#retry);
    clearTimeout(this.#watchdog);
    if (this.#socket) {
      Object.assign(this.#socket, { onopen: null, onmessage: null, onclose: null }).close();
      this.#socket = null;
    }
    for (const { reject } of this.#pending.values()) reject(cutError());
    this.#pending.clear();
  }

  #enter(phase) {
    this.phase = phase;
    this.#listener.phaseChanged();
  }
}

export const link = new Link();
export const isOnline = () => link.phase === "online";
