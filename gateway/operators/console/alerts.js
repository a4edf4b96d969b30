// Calling the operator back: a sound, a notification, and the count in the tab's title.

import { isDoneAfterAll, reasonText } from "./call.js";
import { aside, hasToast, toast } from "./controls.js";
import { removes } from "./evidence.js";
import { spellOut } from "./hidden.js";
import { jobAtRisk } from "./jobs.js";
import { sentence, t } from "./language.js";
import { link } from "./link.js";
import { recall } from "./saved.js";
import { redraw } from "./screen.js";
import { SETBACKS, heldCalls, heldCount, lockingCalls, mayNotify, onCall, onChange, store } from "./store.js";

const FALLING = [587, 466, 392];
const TUNES = { held: [660, 880], unknown: FALLING, done_after_all: FALLING }; // hertz
const QUIET_MS = 1500; // a burst of calls rings once
const REMEMBERED = 1000;
const UPDATE_MS = 250;
/** The notifications that follow what waits, by tag. */
const WAITING = {
  held: () => waitingText("alert.held", heldCalls(), heldCount()),
  unknown: () => waitingText("alert.unknown", lockingCalls(), lockingCalls().length),
};

const announced = new Set();
const inDoubt = new Set();
const shown = new Map();
const lastRung = new Map();
let audio = null;
let updating = null;
let setback = null;
let setbacks = 0;
let announcement = "";

export const soundIsOn = () => recall("sound") !== "off";
/** The last alert, for screen readers. */
export const lastAnnouncement = () => announcement;
export const notificationState = () => globalThis.Notification?.permission ?? "unsupported";

export async function askToNotify() {
  await Notification.requestPermission();
  redraw();
}

/** Says whether it could. */
export function ring(kind) {
  if (!soundIsOn() || !globalThis.AudioContext) return false;
  audio ??= new AudioContext();
  // Before any click on the page a browser keeps sound back, and would play it all at the first one.
  if (audio.state !== "running" && !navigator.userActivation?.hasBeenActive) return false;
  audio.resume();
  TUNES[kind].forEach((frequency, index) => {
    const start = audio.currentTime + index * 0.15;
    const volume = new GainNode(audio, { gain: 0 });
    volume.gain.setValueAtTime(0, start).linearRampToValueAtTime(0.18, start + 0.02);
    volume.gain.exponentialRampToValueAtTime(0.001, start + 0.45);
    const tone = new OscillatorNode(audio, { frequency });
    tone.connect(volume).connect(audio.destination);
    tone.start(start);
    tone.stop(start + 0.5);
  });
  return true;
}

/** One with the same `tag` takes its place. */
function notify(tag, text, { renotify = false, silent = true } = {}) {
  if (!mayNotify()) return;
  const options = { body: spellOut(text), tag: `${store.project.id}.${tag}`, renotify, silent };
  try {
    const notification = new Notification(`Écluse · ${store.project.id}`, options);
    notification.onclick = () => focus();
    notification.onclose = () => shown.get(tag)?.notification === notification && shown.delete(tag);
    if (tag in WAITING) shown.set(tag, { notification, text });
  } catch {
    // Phones grant the permission but refuse the constructor. The sound and the title remain.
  }
}

function alert(kind, text, tag = kind) {
  announcement = text;
  if (performance.now() - (lastRung.get(kind) ?? -Infinity) < QUIET_MS) return shown.has(tag) || notify(tag, text);
  lastRung.set(kind, performance.now());
  // Where the page may not make a sound yet, the notification makes the system's.
  const rang = ring(kind);
  notify(tag, text, { renotify: true, silent: rang || !soundIsOn() });
}

/** Names the newest of the calls that wait, and counts the others. */
function waitingText(key, calls, count) {
  if (!calls.length) return null;
  const { agent, tool } = calls.at(-1);
  return [t(key, { agent, tool }), count > 1 && t("alert.others", { count: count - 1 })].filter(Boolean).join("\n");
}

/** A notification never goes on naming a call that was seen to. */
function updateNotifications() {
  updating = null;
  for (const [tag, { notification, text }] of shown) {
    const now = WAITING[tag]();
    if (now === text) continue;
    if (now) {
      notify(tag, now);
    } else {
      notification.close();
      shown.delete(tag);
    }
  }
}

/** True only the first time: later events about the same call, such as a survey, are no news. */
function isNews(kind, call) {
  const key = `${kind} ${call.id}`;
  if (announced.has(key)) return false;
  announced.add(key);
  if (announced.size > REMEMBERED) announced.delete(announced.values().next().value);
  return true;
}

onCall((call) => {
  if (call.alert && call.did_harm && isNews("removal", call)) {
    alert("done_after_all", t("console.harm", { agent: call.agent, seen: sentence(call.evidence, "headline") }), `harm.${call.id}`);
  }
  if (call.alert && jobAtRisk(call) && isNews("at_risk", call)) {
    alert("done_after_all", t("jobs.notify", { agent: call.agent, tool: call.tool }), `at_risk.${call.id}`);
  }
  if (!call.alert || !isDoneAfterAll(call) || !isNews("done_after_all", call)) return;
  alert("done_after_all", t("console.done_after_all_alert", { tool: call.tool }), `done_after_all.${call.id}`);
});

onCall((call, before) => {
  const known = before ?? store.page.calls?.find(({ id }) => id === call.id);
  if (call.state === known?.state) return;
  if (call.state === "awaiting_approval" && call.open) {
    alert("held", WAITING.held() ?? t("alert.held", { agent: call.agent, tool: call.tool }));
  } else if (call.state === "unknown" && !call.inspection && isNews("unknown", call)) {
    const text = () => t(call.locks ? "alert.unknown" : "alert.unknown_no_lock", { tool: call.tool });
    if (call.open) return alert("unknown", WAITING.unknown() ?? text());
    alert("unknown", text(), call.id);
    inDoubt.add(call.id);
    toast(text, { tone: "doubt", holds: () => inDoubt.has(call.id) }); // no banner will speak for it
  }
});

onCall((call) => (call.inspection || call.late_success) && inDoubt.delete(call.id));

function setbackText(call) {
  const { tool, state, evidence } = call;
  if (evidence?.verdict === "changed") return t("alert.failed_after", { tool, seen: sentence(evidence, "headline") });
  return [t(`alert.allowed_${state}`, { tool }), reasonText(call)].filter(Boolean).join(" ");
}

// An allowed call's card left the page, as it does for a success. And "Failed" reads as if nothing had happened.
onCall((call) => {
  if (call.restores || !SETBACKS.includes(call.state)) return;
  if (call.decision !== "approved" && !removes(call)) return;
  const wasShown = setback?.id === call.id;
  if (wasShown) setback = call; // its evidence follows its outcome
  if (removes(call) ? !isNews("harm", call) : !isNews("setback", call)) return;
  if (!wasShown) setbacks = hasToast("setback") ? setbacks + 1 : 0;
  // What was removed stays in sight when a milder setback follows.
  if (!hasToast("setback") || removes(call) || !removes(setback)) setback = call;
  const text = () =>
    [setbackText(setback), setbacks && t("alert.other_setbacks", { count: setbacks })].filter(Boolean).join(" ");
  toast(text, { tone: "bad", detail: () => aside(setback, "detail"), id: "setback" });
});

export function showTitle() {
  const waiting = heldCount() + lockingCalls().length + store.alerts.length;
  const words = [link.phase === "offline" && t("link.offline"), store.project?.id, "Écluse"].filter(Boolean);
  const title = spellOut(`${waiting ? `(${waiting}) ` : ""}${words.join(" · ")}`);
  if (document.title !== title) document.title = title;
}

onChange(() => {
  showTitle();
  if (!heldCount()) lastRung.delete("held");
  if (shown.size) updating ??= setTimeout(updateNotifications, UPDATE_MS);
});

// The gateway leaves desktop notifications to a console that can show them, so it must hear of a change.
navigator.permissions
  ?.query({ name: "notifications" })
  .then((permission) => (permission.onchange = () => store.project && link.connect()))
  .catch(() => {});
