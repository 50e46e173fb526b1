// Calls to the server. The token goes in a header and never in a cookie, so no other site can act with it.

const KEY = "gristmill token";
/** In milliseconds. The server gives a store 30 seconds to answer. */
const PATIENCE = 60_000;

export const session = { name: "", role: "" };

export const hasToken = () => sessionStorage.getItem(KEY) !== null || localStorage.getItem(KEY) !== null;
export const mayOperate = () => ["operator", "administrator"].includes(session.role);

/** @param {string} token @param {boolean} lasts Beyond this tab. */
export function keepToken(token, lasts) {
  (lasts ? localStorage : sessionStorage).setItem(KEY, token);
}

export function forgetToken() {
  sessionStorage.removeItem(KEY);
  localStorage.removeItem(KEY);
}

export class Refusal extends Error {
  /** @param {string} message @param {number} status */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** The server writes a map's entries in any order. @param {string} key @param {unknown} value */
function inOrder(key, value) {
  const isMap = key === "parameters" && value instanceof Object && !Array.isArray(value);
  return isMap ? Object.fromEntries(Object.entries(value).sort(([left], [right]) => left.localeCompare(right))) : value;
}

/**
 * @template {keyof Replies} Method
 * @param {Method} method @param {object} [request] @param {AbortSignal} [signal]
 * @returns {Promise<Replies[Method]>}
 */
export async function call(method, request = {}, signal = AbortSignal.timeout(PATIENCE)) {
  const token = sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY);
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const lost = () => Promise.reject(new Refusal("The server does not answer.", 0));
  const options = { method: "POST", headers, body: JSON.stringify(request), signal };
  const response = await fetch(`gristmill.v1.${method}`, options).catch(lost);
  const reply = await response
    .text()
    .then((text) => JSON.parse(text, inOrder))
    .catch((error) => (error instanceof SyntaxError ? undefined : lost()));
  if (response.ok && reply) return reply;
  if (response.status === 401 && session.role) dispatchEvent(new Event("signedout"));
  throw new Refusal(reply?.error?.message ?? `The server answered with status ${response.status}.`, response.status);
}

/**
 * A reply, or `otherwise` where the factory is not published and only has runs.
 * @template T @param {Promise<T>} reply @param {T} otherwise
 */
export function unlessMissing(reply, otherwise) {
  return reply.catch((error) => (error.status === 404 ? otherwise : Promise.reject(error)));
}

/**
 * The address of a page. Empty values are left out.
 * @param {string} factory @param {string} page @param {string} [id] @param {Record<string, string>} [query]
 */
export function link(factory, page, id = "", query = {}) {
  const search = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
  return `#/${[factory, page, id].map(encodeURIComponent).join("/")}${search && `?${search}`}`;
}

/**
 * Keeps `place.query` as the address has it, and calls `changed` after each change.
 * @param {Place} place @param {AbortSignal} signal @param {() => unknown} changed
 */
export function followQuery(place, signal, changed) {
  const listener = (/** @type {Event} */ event) => {
    place.query = /** @type {CustomEvent<URLSearchParams>} */ (event).detail;
    changed();
  };
  addEventListener("query", listener, { signal });
}
