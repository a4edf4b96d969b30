// What the console knows of the project. Open calls follow the events one by one. Everything else is
// asked for again when an event makes it stale, so the page holds one screenful however long the history.

import { isOnline, link } from "./link.js";
import { redraw } from "./screen.js";

export const PAGE_SIZE = 50;
export const SETBACKS = ["failed", "refused", "cancelled"];
const OPEN_AT_ONCE = 40;
const PAUSE_MS = 200;
const POLL_MS = 5000; // a journal that cannot be written cannot announce it either

const emptyPage = () => ({ calls: null, hasOlder: false, error: null });

export const store = {
  project: null,
  operator: null,
  /** Whether this is the machine's own operator, who alone changes what runs on it. */
  isLocal: false,
  agents: [],
  connections: [],
  /** The open calls by id, in the order in which they came to need something. Of very many, the oldest. */
  open: new Map(),
  /** How many held calls wait behind those. */
  heldBehind: 0,
  /** The calls that happened after all, until an operator dismisses them. */
  alerts: [],
  /** `cursors` holds the last id of each page before this one. A summary has a `period` and a `filter`. */
  query: { agent: null, search: "", state: "", cleared: false, cursors: [], period: null, filter: {} },
  /** For a summary, it also has the `totals` of its `period`. */
  page: emptyPage(),
  /** The connection on screen, with its tools and log. */
  sheet: { name: null, connection: null, error: null },
  /** The settings and the state of their file, as `config.get` gives them. */
  config: null,
  /** As `profiles.list` gives them, once a view has asked. */
  profiles: null,
  /** The other machines of a shared project, and every machine name met so far. */
  others: [],
  machines: new Set(),
};

const callListeners = [];
const changeListeners = [];
const details = new Map();
let seq = null;
let openLimit = OPEN_AT_ONCE;
let [profilesAreShown, profilesAreFresh] = [false, false];

export const mayNotify = () => globalThis.Notification?.permission === "granted";
export const heldCalls = () => [...store.open.values()].filter((call) => call.state === "awaiting_approval");
export const heldCount = () => heldCalls().length + store.heldBehind;
export const lockingCalls = () => [...store.open.values()].filter((call) => call.state === "unknown");

/** `listener(call, before)` hears each change, and those missed during a cut. `before` is the call if it was open. */
export const onCall = (listener) => callListeners.push(listener);
/** `listener()` runs at once after a change, even in a background tab, where drawing is put off. */
export const onChange = (listener) => changeListeners.push(listener);

link.listen({
  greeting: () => ({
    alerts: mayNotify(),
    open_limit: openLimit,
    brief: true,
    ...(seq === null ? {} : { after: seq }),
  }),

  welcomed(status) {
    const isReturn = store.project !== null;
    const before = store.open;
    adoptOpenCalls(status);
    store.operator = status.operator;
    store.isLocal = status.local === true;
    seq = status.seq;
    adoptStatus(status);
    details.clear();
    for (const call of store.open.values()) {
      store.machines.add(call.machine);
      if (isReturn) for (const listener of callListeners) listener(call, before.get(call.id));
    }
    refreshPage();
    refreshSheet();
    checkEditors();
    refreshConfig();
  },

  event(event) {
    // The status of `hello` already includes a replayed event. Only its outcome may still be news.
    if (event.seq <= seq) {
      const hasEnded = event.call?.state === "unknown" || SETBACKS.includes(event.call?.state);
      if (hasEnded) for (const listener of callListeners) listener(event.call);
      return;
    }
    seq = event.seq;
    if (event.call) adoptCall(event.call);
    if (event.call || event.type === "cleared") refreshPage();
    else refreshSheet();
    if (event.type === "config" || event.type === "connection") refreshConfig();
    refreshStatus();
    changed();
  },

  acted: () => refreshStatus({ now: true }),

  phaseChanged() {
    if (link.phase === "signed_out") forget();
    changed();
  },
});

function changed() {
  for (const listener of changeListeners) listener();
  redraw();
}

function forget() {
  Object.assign(store, { project: null, open: new Map(), heldBehind: 0, page: emptyPage() });
  Object.assign(store, { config: null, profiles: null, alerts: [] });
  store.sheet = { name: null, connection: null, error: null };
  store.query.cursors = [];
  details.clear();
  seq = null;
}

function adoptOpenCalls({ open_calls, open_counts }) {
  store.open = new Map(open_calls.toReversed().map((call) => [call.id, call]));
  store.heldBehind = Math.max(0, (open_counts?.awaiting_approval ?? 0) - heldCalls().length);
}

function adoptStatus({ project, agents, connections, machines = [], alerts = [] }) {
  Object.assign(store, {
    project,
    agents,
    connections,
    alerts,
    others: machines.filter(({ name }) => name !== project.machine),
  });
  for (const { name } of machines) store.machines.add(name);
  for (const { machine } of [project, ...connections]) if (machine) store.machines.add(machine);
  if (store.query.agent !== null && !agents.some(({ name }) => name === store.query.agent)) {
    setQuery({ agent: null });
  }
}

function adoptCall(call) {
  const before = store.open.get(call.id);
  outdate(call.id);
  if (call.effect === "read" && call.state === "succeeded") {
    for (const lost of lockingCalls()) if (lost.agent === call.agent) outdate(lost.id); // its `reads_since`
  }
  for (const id of details.keys()) {
    const other = store.open.get(id);
    if (other?.twin && other.tool === call.tool) outdate(id); // what became of its twin
  }
  if (!call.open || before?.state !== call.state) store.open.delete(call.id);
  const waitsBehind = call.state === "awaiting_approval" && store.heldBehind > 0 && !before;
  if (call.open && !waitsBehind) store.open.set(call.id, call);
  store.machines.add(call.machine);
  for (const listener of callListeners) listener(call, before);
  store.page.calls &&= store.page.calls.map((listed) => (listed.id === call.id ? call : listed));
}

/** Runs `load` one at a time, resting longer the longer it takes, so that a console never crowds the gateway. */
export function paced(load) {
  let [running, wanted, wake] = [false, false, null];
  return async ({ now = false } = {}) => {
    wanted = true;
    if (now) wake?.();
    if (running) return;
    running = true;
    while (wanted && isOnline()) {
      wanted = false;
      const start = performance.now();
      await load();
      changed();
      await new Promise((resolve) => {
        wake = resolve;
        setTimeout(resolve, Math.min(POLL_MS, PAUSE_MS + 3 * (performance.now() - start)));
      });
    }
    running = false;
  };
}

/** A cut is said once, in the banner, and not again by everything that was loading. */
export const unlessCut = (error) => (error.reason === "disconnected" ? null : error);

export const refreshStatus = paced(async () => {
  const params = store.heldBehind ? { open_limit: openLimit, brief: true } : { open_calls: false };
  const status = await link.request("status", params).catch(() => null);
  if (!status) return;
  adoptStatus(status);
  if (!store.heldBehind || !status.open_calls) return;
  if (status.seq >= seq) adoptOpenCalls(status);
  else refreshStatus(); // an event has overtaken it
});

/** The gateway looks at editors only while someone is watching. An event tells of any change. */
function checkEditors() {
  if (!document.hidden) link.request("connections.check").catch(() => null);
}

/** Keeps some held calls ready beyond the `shown` ones. */
export function showHeld(shown) {
  openLimit = shown + OPEN_AT_ONCE;
  refreshStatus({ now: true });
}

/** A search or a state looks through the whole history. */
export const isFiltered = ({ search, state }) => Boolean(search.trim() || state);

function filtersOf(query) {
  const { period, filter, state, cleared, search } = query;
  if (period) return { ...period, ...filter, effect: "mutating", include_cleared: true };
  const text = search.trim();
  const states = state === "running" ? ["queued", "running"] : state; // both read "Running"
  return { include_cleared: cleared || isFiltered(query), state: states || undefined, search: text || undefined };
}

/** Those of a page of calls. Ids go by time, and `before` leaves out the very id that it is given. */
async function checkpointsOf(calls, agent) {
  const ids = [...new Set(calls.map(({ checkpoint }) => checkpoint).filter(Boolean))].sort();
  if (!ids.length) return [];
  const params = { agent, before: `${ids.at(-1)}0`, limit: ids.length + store.agents.length };
  return (await link.request("checkpoints.list", params)).checkpoints;
}

const refreshPage = paced(async () => {
  const query = store.query;
  const { period } = query;
  const agent = query.agent ?? undefined;
  const params = { ...filtersOf(query), agent, before: query.cursors.at(-1), limit: PAGE_SIZE + 1, brief: true };
  try {
    const { calls } = await link.request("calls.list", params);
    const totals = period && (await link.request("activity.summary", { ...period, agent }));
    const checkpoints = period || isFiltered(query) ? null : await checkpointsOf(calls, agent);
    if (query !== store.query) return;
    for (const call of calls) store.machines.add(call.machine);
    store.page = { calls: calls.slice(0, PAGE_SIZE), hasOlder: calls.length > PAGE_SIZE, error: null, totals, period, checkpoints };
    if (!calls.length && query.cursors.length) setQuery({});
  } catch (error) {
    store.page.error = unlessCut(error);
  }
});

async function loadSheet() {
  const sheet = store.sheet;
  if (sheet.name === null) return;
  try {
    sheet.connection = await link.request("connections.get", { connection: sheet.name });
    sheet.error = null;
  } catch (error) {
    sheet.error = unlessCut(error);
  }
}

export const refreshSheet = paced(loadSheet);

async function loadConfig() {
  [profilesAreFresh, profilesAreShown] = [profilesAreShown, false];
  const asked = [link.request("config.get"), profilesAreFresh ? link.request("profiles.list") : store.profiles];
  const [config, profiles] = await Promise.all(asked).catch(() => []);
  if (config?.version) Object.assign(store, { config, profiles });
}

const refreshConfig = paced(loadConfig);

/** Their tools may be thousands, so they are kept fresh only while each drawing asks for them. */
export function wantProfiles() {
  profilesAreShown = true;
  if (!profilesAreFresh) refreshConfig({ now: true });
}

/** After a save, so that a form never falls back on the values from before it. */
export async function catchUpWithSettings() {
  const status = link.request("status", { open_calls: false }).then(adoptStatus, () => null);
  await Promise.all([status, loadSheet(), loadConfig()]);
}

export function setQuery(change) {
  const wasSummary = Boolean(store.query.period);
  store.query = { ...store.query, cursors: [], ...change };
  if (wasSummary !== Boolean(store.query.period)) store.page = emptyPage();
  refreshPage({ now: true });
}

export function showConnection(name) {
  store.sheet = { name, connection: null, error: null };
  refreshSheet({ now: true });
}

/** A call's details are asked for again when it is next drawn. Names and pictures change with no new version. */
export function outdate(id) {
  if (details.has(id)) details.get(id).stamp = null;
}

/** The `call` with its payloads, or the `error` that kept it away; neither while it loads. */
export function detailsOf(call) {
  const stamp = [call.version, call.state, call.reason, call.hold, call.has_late_answer].join();
  const known = details.get(call.id);
  if (known?.stamp === stamp || known?.loading || !isOnline()) return known ?? {};
  const entry = { stamp, call: known?.call, loading: true };
  details.set(call.id, entry);
  link
    .request("calls.get", { id: call.id })
    .then(
      (full) => (entry.call = full),
      (error) => (entry.error = unlessCut(error)),
    )
    .then(() => {
      entry.loading = false;
      redraw();
    });
  return entry;
}

setInterval(() => {
  // Payloads can be large, so only those of cards on the page are kept.
  const shown = new Set([...document.querySelectorAll("[data-detailed]")].map((node) => node.dataset.detailed));
  for (const [id, entry] of details) if (!shown.has(id) || (entry.error && isOnline())) details.delete(id);
  refreshStatus();
  refreshSheet();
  checkEditors();
  refreshConfig();
}, POLL_MS);

// The operator may be back from editing the file.
addEventListener("focus", () => refreshConfig({ now: true }));
