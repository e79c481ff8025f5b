// Numbers, sizes and times as text.

const ABSENT = "–";
const FEW_DAYS = 7;
const UNITS = ["B", "kB", "MB", "GB", "TB"];

/** @typedef {number | null | undefined} Figure */

/** @param {Figure} value */
export function number(value, digits = 4) {
  if (value == null) {
    return ABSENT;
  }
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-4 || size >= 1e15)) {
    return value.toExponential(digits - 1).replace(/\.?0+e/, "e").replace(/^-/, "−");
  }
  const rounding = size >= 10 ** digits
    ? { maximumFractionDigits: 0 }
    : { maximumSignificantDigits: digits };
  return (value || 0).toLocaleString("en", rounding).replace("-", "−");
}

/** @param {number} value */
export const signed = (value) => (value > 0 ? "+" : "") + number(value);

/** @param {Figure} value */
export const fixed = (value) => (value == null ? ABSENT : value.toFixed(3).replace("-", "−"));

/** @param {Figure} share */
export const percent = (share) => (share == null ? ABSENT : `${(100 * share).toFixed(1)}%`);

/** @type {(amount: number, noun: string, plural?: string) => string} */
export const count = (amount, noun, plural = `${noun}s`) =>
  `${number(amount)} ${amount === 1 ? noun : plural}`;

/** @param {number} size */
export function bytes(size) {
  const unit = Math.min(UNITS.length - 1, Math.floor(Math.log10(Math.max(size, 1)) / 3));
  return `${number(size / 1000 ** unit, 3)} ${UNITS[unit]}`;
}

/** @param {Figure} seconds */
export function duration(seconds) {
  if (seconds == null) {
    return ABSENT;
  }
  if (seconds < 59.5) {
    return `${number(seconds, 2)} s`;
  }
  const whole = Math.round(seconds);
  return whole < 3600
    ? `${Math.floor(whole / 60)} min ${whole % 60} s`
    : `${number(Math.floor(whole / 3600))} h ${Math.floor(whole / 60) % 60} min`;
}

/** @param {string | null} time in ISO 8601 */
export const moment = (time) =>
  time ? new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }) : ABSENT;

/** @param {string} id */
export const shortId = (id) => id.slice(0, 8);

/**
 * With the time, in UTC, if the column has times and spans so few days that they matter.
 * @param {Column} column
 * @param {number} days since 1970, as the API gives a date column's figures
 */
function date({ min, max }, days) {
  const time = new Date(Math.round(days * 86_400_000));
  if (Number.isNaN(time.getTime())) {
    return ABSENT;
  }
  const [day, clock] = time.toISOString().split(/[T.]/);
  const isTimed = min != null && max != null && max - min < FEW_DAYS &&
    !(Number.isInteger(min) && Number.isInteger(max));
  return isTimed ? `${day} ${clock}` : day;
}

/** @type {(column: Column, value: Figure) => string} */
export const cell = (column, value) =>
  (column.type === "date" && value != null ? date(column, value) : number(value));

/** @param {string} name such as "time_limit" */
export const words = (name) => name.replaceAll("_", " ");

/** @param {string} name */
export const heading = (name) => (name.charAt(0).toUpperCase() + words(name.slice(1)))
  .replace(/\b(auc|fp|fn)\b/gi, (initials) => initials.toUpperCase());

/**
 * Any JSON value, on one line.
 * @param {unknown} value
 * @returns {string}
 */
export function plain(value) {
  if (Array.isArray(value) && value.every((item) => typeof item !== "object")) {
    return value.join(", ") || "none";
  }
  return value == null ? ABSENT : typeof value === "object" ? JSON.stringify(value) : String(value);
}
