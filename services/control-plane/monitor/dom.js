// Elements. All text enters the page as text nodes, and never as markup.

import { duration, statusName } from "./format.js";

/** @typedef {Record<string, string | number | boolean | undefined | ((event: Event) => unknown)>} Attributes */

/** @param {Child} child @returns {(Node | string)[]} */
function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (child === false || child === null || child === undefined) return [];
  return [typeof child === "number" ? String(child) : child];
}

/** Each element's listeners by their events, which `patch` renews. @type {WeakMap<EventTarget, Attributes>} */
const listeners = new WeakMap();

/** @param {Event} event */
function dispatch(event) {
  const listener = event.currentTarget && listeners.get(event.currentTarget)?.[event.type];
  if (typeof listener === "function") listener(event);
}

/** @param {Element} element @param {Attributes} attributes */
function listen(element, attributes) {
  listeners.set(element, attributes);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, dispatch);
  }
}

/**
 * A function listens for the event of its name, and a name that starts with `--` is a CSS variable.
 * @template {HTMLElement | SVGElement} E
 * @param {E} element @param {Attributes} attributes @param {Child} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") listen(element, attributes);
    else if (name.startsWith("--")) element.style.setProperty(name, String(value));
    else if (value !== false && value !== undefined) element.setAttribute(name, String(value));
  }
  for (const node of nodes(children)) element.append(node);
  return element;
}

/** @template {keyof HTMLElementTagNameMap} Tag @param {Tag} tag @param {Attributes} [attributes] @param {Child[]} children */
export function h(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/** @param {keyof SVGElementTagNameMap} tag @param {Attributes} attributes @param {Child[]} children */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Replaces what an element holds. Those with a `data-key` keep their focus and their scrolling.
 * @param {Element} element @param {Child[]} children
 */
export function show(element, ...children) {
  const keyed = () => [...element.querySelectorAll("[data-key]")].filter((each) => each instanceof HTMLElement);
  const state = (/** @type {HTMLElement} */ each) => ({
    left: each.scrollLeft,
    top: each.scrollTop,
    focused: each === document.activeElement,
  });
  const before = new Map(keyed().map((each) => [each.dataset.key, state(each)]));
  element.replaceChildren(...nodes(children));
  for (const each of keyed()) {
    const old = before.get(each.dataset.key);
    if (old?.left || old?.top) each.scrollTo(old.left, old.top);
    if (old?.focused) each.focus({ preventScroll: true });
  }
}

/** Nodes with the same signature stand for the same thing. A row is known by its first key. @param {Node} node */
function signature(node) {
  if (!(node instanceof Element)) return node.nodeName;
  const keyed = node.matches("tr, li") ? node.querySelector("[data-key]") : node;
  return `${node.nodeName} ${keyed?.getAttribute("data-key") ?? node.classList[0]}`;
}

/** @param {Node} old @param {Node} fresh */
function update(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (["style", "aria-busy"].includes(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  if (old instanceof HTMLElement && fresh instanceof HTMLElement) {
    // The page's policy forbids setting `style` as an attribute.
    for (const name of fresh.style) old.style.setProperty(name, fresh.style.getPropertyValue(name));
  }
  const [own, chosen] = [listeners.get(fresh), fresh instanceof HTMLSelectElement && fresh.value];
  if (own) listen(old, own);
  else listeners.delete(old);
  updateChildren(old, [...fresh.childNodes]);
  if (old instanceof HTMLSelectElement && chosen !== false && !old.matches(":is(:open)")) old.value = chosen;
}

/** No node that stays is moved, since that would drop a selection in it. @param {Element} parent @param {Node[]} wanted */
function updateChildren(parent, wanted) {
  const old = [...parent.childNodes];
  const places = Map.groupBy([...old.keys()].reverse(), (place) => signature(old[place]));
  let next = 0;
  for (const fresh of wanted) {
    const candidates = places.get(signature(fresh)) ?? [];
    let place = candidates.pop();
    while (place !== undefined && place < next) place = candidates.pop();
    if (place === undefined) parent.insertBefore(fresh, old[next] ?? null);
    else {
      while (next < place) old[next++].remove();
      update(old[next++], fresh);
    }
  }
  for (const gone of old.slice(next)) gone.remove();
}

/**
 * Changes only what differs from `children`, so that a selection, an open menu and a pressed button stay.
 * An element among `children` may thus never be shown: a listener finds its own in `event.currentTarget`.
 * @param {Element} element @param {Child[]} children
 */
export function patch(element, ...children) {
  updateChildren(element, [...h("div", {}, children).childNodes]);
  dispatchEvent(new Event("patched"));
}

/** @param {unknown} error */
export const words = (error) => (error instanceof Error ? error.message : String(error));

/** @param {"bad" | "note" | "good"} kind @param {Child[]} children */
export const notice = (kind, ...children) => h("div", { class: `notice ${kind}` }, children);

/** @param {"bad" | "note"} kind @param {Problem[]} all */
export const problems = (kind, all) =>
  all.map((one) => notice(kind, h("p", {}, one.message), h("code", {}, `${one.file} at ${one.path}`)));

/** @param {string} status As the API or people write it. @param {string} [label] */
export function badge(status, label = statusName(status)) {
  return h("span", { class: "badge", "data-status": statusName(status) }, label);
}

/** How long something took, or has taken so far. @param {string} start @param {string} [end] */
export function took(start, end) {
  return h(
    "span",
    { "data-since": end ? undefined : start },
    duration((end ? Date.parse(end) : Date.now()) - Date.parse(start)),
  );
}

setInterval(() => {
  for (const each of document.querySelectorAll("[data-since]:not(.stale *)")) {
    each.textContent = duration(Date.now() - Date.parse(each.getAttribute("data-since") ?? ""));
  }
}, 1000);

/** A header that starts with `~` is left out on a narrow screen. @param {string[]} headers @param {Child[][]} rows */
export function table(headers, rows) {
  const wide = (/** @type {number} */ column) => headers[column].startsWith("~") && "wide";
  const head = h(
    "tr",
    {},
    headers.map((header, column) => h("th", { scope: "col", class: wide(column) }, header.replace(/^~/, ""))),
  );
  const body = rows.map((row) =>
    h(
      "tr",
      {},
      row.map((cell, column) => h("td", { class: wide(column) }, cell)),
    ),
  );
  return h(
    "div",
    { class: "card scrolls", "data-key": headers.join() },
    h("table", {}, h("thead", {}, head), h("tbody", {}, body)),
  );
}

/** @param {[string, Child][]} pairs Those without a value are left out. */
export function facts(pairs) {
  const pair = (/** @type {[string, Child]} */ [name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value));
  return h("dl", { class: "facts" }, pairs.filter(([, value]) => value).map(pair));
}

/** @param {string} href @param {Child[]} children */
export const anchor = (href, ...children) => h("a", { href, "data-key": href }, children);

/** @param {Child} title @param {Child[]} beside */
export const heading = (title, ...beside) => h("header", { class: "heading" }, h("h1", {}, title), beside);

/** @param {string} title @param {Child[]} advice */
export const empty = (title, ...advice) => h("div", { class: "card empty" }, h("h2", {}, title), h("p", {}, advice));
