import { h } from "./dom.js";

export function bytes(count) {
  const step = Math.min(Math.floor(Math.log2(Math.max(count, 1)) / 10), 4);
  const size = count / 1024 ** step;
  return `${step === 0 || size >= 10 ? Math.round(size) : Number(size.toFixed(1))} ${["B", "KiB", "MiB", "GiB", "TiB"][step]}`;
}

export const megabytes = (count) => bytes(count * 1024 * 1024);

export function duration(milliseconds) {
  const seconds = milliseconds / 1000;
  if (seconds < 1) return `${Math.round(milliseconds)} ms`;
  if (seconds < 60) return `${Number(seconds.toFixed(seconds < 10 ? 1 : 0))} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${Number((seconds / 3600).toFixed(1))} h`;
}

/** Formats a duration as a stopwatch does: minutes, seconds and tenths. */
export const clock = (milliseconds) => `${Math.floor(milliseconds / 60_000)}:${(Math.floor((milliseconds % 60_000) / 100) / 10).toFixed(1).padStart(4, "0")}`;

const relative = new Intl.RelativeTimeFormat("en");
const UNITS = [["day", 86_400], ["hour", 3600], ["minute", 60]];

/** Shows a time relative to now, with the exact time as its tooltip. */
export function when(time, otherwise = "never") {
  if (!time) return otherwise;
  const date = new Date(time);
  const seconds = (date - Date.now()) / 1000;
  const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= size * 0.98) ?? [];
  const words = unit ? relative.format(Math.round(seconds / size), unit) : seconds > 5 ? "within a minute" : "just now";
  return h("time", { datetime: date.toISOString(), title: date.toLocaleString() }, words);
}

export const timeOfDay = (time) => h("time", { datetime: time, title: new Date(time).toLocaleString() }, new Date(time).toLocaleTimeString([], { hourCycle: "h23" }));

export const count = (number, one, many = `${one}s`) => `${number} ${number === 1 ? one : many}`;

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1) + (/[.?!…]$|: \S+ /.test(text) ? "" : ".");

/** Turns a name from the API, such as login_required, into words. */
export const words = (name) => name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");

/** Makes visible the characters in a guest's text that would reorder the text or hide part of it. */
export const foreign = (text) => h("bdi", text.replace(/(?!\n)[\p{Cc}\p{Bidi_Control}]/gu, "\ufffd"));
