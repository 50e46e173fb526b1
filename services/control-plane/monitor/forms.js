// Controls, and the dialogs that ask for values.

import { mayOperate } from "./api.js";
import { h, notice, show, words } from "./dom.js";

/** A click this soon after another, in milliseconds, and this near, in pixels, is the second of a double click. */
const [SOON, NEAR] = [1000, 5];
/** @type {MouseEvent | undefined} */
let acted;

/** Notes a click whose second half must do nothing, since it may land on another control by then. @param {Event} event */
function act(event) {
  acted = event instanceof MouseEvent && event.detail > 0 ? event : undefined;
}

addEventListener(
  "click",
  (event) => {
    const isNear = acted && event.detail > 0 && Math.hypot(event.x - acted.x, event.y - acted.y) <= NEAR;
    if (acted && isNear && (event.detail > 1 || event.timeStamp - acted.timeStamp < SOON)) {
      event.preventDefault();
      event.stopPropagation();
    } else acted = undefined;
  },
  { capture: true },
);

// A key that is held would press each button that gets the focus.
addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter" && !(event.target instanceof HTMLTextAreaElement)) event.preventDefault();
});

/** @param {string} label @param {HTMLElement} control @param {Child} [hint] */
export const field = (label, control, hint) =>
  h("label", { class: "field" }, h("span", {}, label, hint && h("small", {}, hint)), control);

/** @param {[string, string][]} options Values and their labels. @param {string} chosen @param {(value: string) => unknown} choose @param {string} [key] */
export function select(options, chosen, choose, key) {
  const option = (/** @type {[string, string]} */ [value, label]) =>
    h("option", { value, selected: value === chosen }, label);
  const change = (/** @type {Event} */ event) => choose(/** @type {HTMLSelectElement} */ (event.currentTarget).value);
  return h("select", { "data-key": key, change }, options.map(option));
}

/** @param {string} title @param {Child[]} children */
export function dialog(title, ...children) {
  const close = h("button", { type: "button", class: "quiet", "aria-label": "Close", click: () => box.close() }, "✕");
  /** @type {HTMLDialogElement} */
  const box = h(
    "dialog",
    { "aria-label": title, close: () => box.remove() },
    h("header", { class: "heading" }, h("h2", {}, title), close),
    children,
  );
  document.body.append(box);
  box.showModal();
  addEventListener("hashchange", () => box.close(), { once: true });
  return box;
}

/**
 * A button for operators. It takes one click at a time, and a failure opens a dialog. Without `work`, it keeps its
 * place and does nothing, so that no other button comes to lie under the pointer.
 * @param {string} label @param {(() => unknown) | false} work @param {import("./dom.js").Attributes} [attributes]
 */
export function action(label, work, attributes = {}) {
  /** @param {Event} event */
  async function click(event) {
    const button = /** @type {HTMLButtonElement} */ (event.currentTarget);
    if (!work || button.ariaBusy) return;
    act(event);
    button.ariaBusy = "true";
    try {
      await work();
    } catch (error) {
      dialog(`${label} failed`, notice("bad", words(error)));
    }
    button.ariaBusy = null;
  }
  const title = !mayOperate() && "This needs an operator's token.";
  const state = { disabled: !mayOperate(), "aria-disabled": !work && "true", title };
  return h("button", { type: "button", "data-key": label, ...state, click, ...attributes }, label);
}

/**
 * A form in a dialog. What `submit` gives is shown below it. Fields that are as they began are not passed.
 * @param {string} title @param {string} verb @param {Parameter[]} parameters
 * @param {(values: Record<string, string>) => Promise<Child>} submit
 */
export function ask(title, verb, parameters, submit) {
  const controls = parameters.map(({ type, defaultValue, required }, index) => {
    const isSecure = type === "SecureString";
    const attributes = { required, autofocus: index === 0, autocomplete: "off", spellcheck: "false" };
    const control =
      ["Array", "Object"].includes(type) || /[\r\n]/.test(defaultValue ?? "")
        ? h("textarea", attributes)
        : h("input", { ...attributes, type: isSecure ? "password" : "text" });
    control[isSecure ? "placeholder" : "defaultValue"] = defaultValue ?? "";
    return control;
  });
  const initial = controls.map((control) => control.value);
  const [result, button] = [
    h("div", { class: "stack", role: "status" }),
    h("button", { class: "primary", autofocus: !parameters.length, click: act }, verb),
  ];
  const form = h(
    "form",
    { class: "stack" },
    parameters.map(({ name, type }, index) => field(name, controls[index], type)),
    h("div", {}, button),
    result,
  );
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (button.ariaBusy) return;
    button.ariaBusy = "true";
    show(result, h("p", { class: "muted" }, "Waiting for the server…"));
    const changed = controls.flatMap((control, index) =>
      control.value === initial[index] ? [] : [[parameters[index].name, control.value]],
    );
    show(result, await submit(Object.fromEntries(changed)).catch((error) => notice("bad", words(error))));
    button.ariaBusy = null;
  });
  dialog(title, form);
  return form;
}
