// Parts of a page that follow the server.

import { h, notice, patch, show, words } from "./dom.js";
import { when } from "./format.js";

/** All in milliseconds. */
const [PAUSE, LONGEST_PAUSE, HIDDEN_PAUSE] = [1000, 5000, 10_000];
/** The page says that it is out of date once a reply has taken this long. */
const LATE = 3000;
/** A request is then made anew. Each time gives it longer, so that a large reply still arrives. */
const PATIENCE = 8000;

/**
 * Keeps a part of a page up to date, and says so while it is not. It gives a function that asks at once.
 * @template T
 * @param {Element} parent @param {AbortSignal} signal
 * @param {(signal: AbortSignal) => Promise<T>} load @param {(data: T) => Child} render
 */
export function live(parent, signal, load, render) {
  const [trouble, content] = [
    h("div", { role: "alert" }),
    h("div", { class: "stack" }, h("p", { class: "muted" }, "Loading…")),
  ];
  parent.append(trouble, content);
  let [shown, answered, timer, lastTook, patience] = ["", "", 0, 0, PATIENCE];
  let asking = new AbortController();

  /** @param {string} cause */
  function warn(cause) {
    const text = shown ? `Not up to date since ${when(answered)}. ${cause}` : cause;
    if (trouble.textContent !== text) show(trouble, notice("bad", text));
    // It floats, so that no button moves under the pointer.
    trouble.classList.toggle("floats", Boolean(shown));
    content.classList.add("stale");
  }

  async function refresh(force = false) {
    clearTimeout(timer);
    asking.abort();
    asking = new AbortController();
    const [began, own] = [performance.now(), AbortSignal.any([signal, asking.signal])];
    const [deadline, late] = [AbortSignal.timeout(patience), setTimeout(warn, LATE, "Waiting for the server…")];
    try {
      const data = await load(AbortSignal.any([own, deadline]));
      if (own.aborted) return;
      const text = JSON.stringify(data);
      if (force || text !== shown) patch(content, render(data));
      [shown, answered] = [text, new Date().toISOString()];
      patience = Math.max(PATIENCE, Math.ceil(3 * (performance.now() - began)));
      show(trouble);
      content.classList.remove("stale");
    } catch (error) {
      if (own.aborted) return;
      if (deadline.aborted) patience = Math.min(2 * patience, 16 * PATIENCE);
      warn(words(error));
      if (!shown) show(content);
    } finally {
      clearTimeout(late);
    }
    // A server that is slow twice in a row is asked less often.
    const took = performance.now() - began;
    const pause = Math.min(LONGEST_PAUSE, Math.max(PAUSE, 5 * Math.min(took, lastTook)));
    [lastTook, timer] = [took, setTimeout(refresh, document.hidden ? HIDDEN_PAUSE : pause)];
  }

  document.addEventListener("visibilitychange", () => document.hidden || refresh(), { signal });
  signal.addEventListener("abort", () => clearTimeout(timer));
  refresh();
  return () => refresh(true);
}
