const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const tenths = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const moment = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });
const timeOfDay = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

/** @param {number} [n] */
export const count = (n = 0) => whole.format(n);

/** @param {number} n */
export const compact = (n) => short.format(n);

/** @param {number} n @param {string} noun @param {string} [nouns] */
export const plural = (n, noun, nouns = `${noun}s`) => `${count(n)} ${n === 1 ? noun : nouns}`;

/** @param {number} [n] */
export const perSecond = (n = 0) => `${(n < 10 ? tenths : whole).format(n)}/s`;

/** @param {Api.Counted} object @param {Api.Counter} counter */
export const rateOf = (object, counter) => object.message_stats?.[`${counter}_details`]?.rate ?? 0;

/** Shows n in the largest unit that it reaches. @param {number} n @param {[number, string][]} units rising */
function scaled(n, units) {
  const [size, unit] = units.findLast(([size]) => n >= size) ?? units[0];
  return `${(n / size < 10 ? tenths : whole).format(n / size)} ${unit}`;
}

/** @type {[number, string][]} */
const SIZES = ["B", "KiB", "MiB", "GiB", "TiB"].map((unit, power) => [1024 ** power, unit]);
/** @type {[number, string][]} */
const SPANS = [
  [1, "ms"],
  [1000, "s"],
  [60_000, "min"],
  [3_600_000, "h"],
  [86_400_000, "d"],
];

/** @param {number} [n] */
export const bytes = (n = 0) => scaled(n, SIZES);

/** @param {number} ms */
export const duration = (ms) => scaled(ms, SPANS);

/** @param {number} ms Unix time */
export const ago = (ms) => (Date.now() - ms < 1000 ? "just now" : `${duration(Date.now() - ms)} ago`);

/** Clients write some of these times, so one may be out of range. @param {number} ms Unix time */
export const dateTime = (ms) => (Number.isNaN(new Date(ms).getTime()) ? "unknown" : moment.format(ms));

/** @param {number} ms Unix time */
export const clock = (ms) => timeOfDay.format(ms);

/** A string as it is, and any other value as JSON. @param {Api.Value | undefined} value */
export const text = (value) => (typeof value === "string" ? value : (JSON.stringify(value) ?? ""));

/** @param {Api.Table} [table] */
export const pairs = (table) =>
  Object.entries(table ?? {})
    .map(([name, value]) => `${name}: ${text(value)}`)
    .join(", ");

/** @param {string} words @param {number} length */
export const clip = (words, length) => (words.length > length ? `${words.slice(0, length - 1)}…` : words);
