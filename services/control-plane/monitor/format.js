// Values as people read them.

/** `STATUS_IN_PROGRESS` is "In progress". @param {string} status */
export function statusName(status) {
  const name = status
    .replace(/^(NODE_)?STATUS_/, "")
    .replace("_", " ")
    .toLowerCase();
  return name.charAt(0).toUpperCase() + name.slice(1);
}

/** @param {number} milliseconds */
export function duration(milliseconds) {
  const seconds = Math.floor(milliseconds / 1000);
  if (seconds < 1) return `${Math.max(0, Math.round(milliseconds))} ms`;
  if (seconds < 60) return `${(milliseconds / 1000).toFixed(1)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  return `${Math.floor(seconds / 3600)} h ${Math.floor(seconds / 60) % 60} min`;
}

/** In the browser's time zone. @param {string} [time] */
export const when = (time) =>
  time ? new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" }) : "–";

/** @param {string | number} amount @param {string} [noun] */
export function count(amount, noun) {
  const number = BigInt(amount).toLocaleString();
  return noun ? `${number} ${noun}${number === "1" ? "" : "s"}` : number;
}

/** @param {string | number} amount */
export function bytes(amount) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, Number(amount))) / 3));
  return `${(Number(amount) / 1000 ** power).toFixed(power ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}
