// Linked services to test, and datasets to preview.

import { call, unlessMissing } from "./api.js";
import { empty, h, heading, notice, table } from "./dom.js";
import { action, ask } from "./forms.js";
import { items, members } from "./json.js";
import { live } from "./live.js";

/** A browser takes seconds to lay out more. */
const LONGEST_CELL = 10_000;

/** Text is shown without its quotes, and any other value as its JSON. @param {string} [json] */
function cell(json = "null") {
  if (json === "null") return h("span", { class: "muted" }, "null");
  const text = json.startsWith('"') ? JSON.parse(json) : json;
  return [text.slice(0, LONGEST_CELL), text.length > LONGEST_CELL && h("span", { class: "muted" }, "… (cut short)")];
}

/** @param {string} json */
function rows(json) {
  const records = items(json);
  const hasColumns = records.every((record) => record.startsWith("{"));
  const all = records.map((record) => (hasColumns ? members(record) : new Map([["Record", record]])));
  const columns = [...new Set(all.flatMap((row) => [...row.keys()]))];
  // A space keeps a column's own name from reading as a mark for narrow screens.
  return all.length
    ? table(
        columns.map((name) => ` ${name}`),
        all.map((row) => columns.map((name) => cell(row.get(name)))),
      )
    : notice("note", "It has no rows.");
}

/** @param {string} kind @param {string} verb @param {Definition[]} all @param {(name: string, parameters: object) => Promise<Child>} act */
function listing(kind, verb, all, act) {
  /** @param {Definition} definition */
  function open({ name, parameters }) {
    const fields = parameters.map((each) => ({ name: each, type: "", required: false }));
    const form = ask(name, verb, fields, (values) => act(name, values));
    if (!fields.length) form.requestSubmit();
  }
  const row = (/** @type {Definition} */ each) => [
    h("strong", {}, each.name),
    each.type,
    h(
      "div",
      { class: "row end" },
      action(verb, () => open(each), { "data-key": `${verb} ${each.name}`, "aria-label": `${verb}: ${each.name}` }),
    ),
  ];
  return all.length > 0 && table([kind, "~Type", ""], all.map(row));
}

/** @type {Page} */
export function stores(main, { factory }, signal) {
  /** @param {string} linkedService @param {object} parameters */
  async function test(linkedService, parameters) {
    const { failure } = await call("CatalogService/TestConnection", { factory, linkedService, parameters });
    return failure ? notice("bad", failure.message) : notice("good", "The connection works.");
  }

  /** @param {string} dataset @param {object} parameters */
  async function preview(dataset, parameters) {
    const { failure, rowsJson, warnings } = await call("CatalogService/Preview", { factory, dataset, parameters });
    return failure
      ? notice("bad", failure.message)
      : [warnings.map((warning) => notice("note", warning)), rows(rowsJson)];
  }

  main.append(heading("Stores"));
  const none = { pipelines: [], datasets: [], linkedServices: [] };
  const load = (/** @type {AbortSignal} */ asking) =>
    unlessMissing(call("CatalogService/ListDefinitions", { factory }, asking), none);
  live(main, signal, load, ({ linkedServices, datasets }) =>
    linkedServices.length
      ? [
          listing("Linked service", "Test connection", linkedServices, test),
          listing("Dataset", "Preview data", datasets, preview),
        ]
      : empty("No linked services", "A factory's linked services and datasets appear here once it is published."),
  );
}
