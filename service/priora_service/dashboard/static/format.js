// Numbers and times as people read them. The page is in English, so they are too.
const LOCALE = "en";
const SECONDS = { year: 31_536_000, month: 2_592_000, day: 86_400, hour: 3_600, minute: 60 };

const number = (options) => new Intl.NumberFormat(LOCALE, options).format;

export const count = number({});
export const compact = number({ notation: "compact", maximumFractionDigits: 1 });
export const percent = number({ style: "percent" });
export const figure = number({ minimumSignificantDigits: 3, maximumSignificantDigits: 3 });
export const fixed = (value, digits = 2) => value.toFixed(digits).replace("-", "−");
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const nameOf = (item) => item.title || item.item_id;

export const date = (time, options = { dateStyle: "medium", timeStyle: "short" }) =>
  new Date(time).toLocaleString(LOCALE, { hourCycle: "h23", ...options });

export function relative(time) {
  const seconds = (new Date(time) - Date.now()) / 1000;
  if (Math.abs(seconds) < 60) return seconds > 5 ? "within a minute" : "just now";
  // "45 days ago" says more than "1 month ago".
  const unit = Object.keys(SECONDS).find((name) => Math.abs(seconds) >= 2 * SECONDS[name]) ?? "minute";
  return new Intl.RelativeTimeFormat(LOCALE).format(Math.trunc(seconds / SECONDS[unit]), unit);
}

export const duration = (seconds) =>
  seconds < 90 ? `${seconds.toFixed(1)} s` : `${Math.round(seconds / 60)} min`;
