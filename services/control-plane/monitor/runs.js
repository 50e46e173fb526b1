// The list of runs.

import { call, followQuery, link, unlessMissing } from "./api.js";
import { anchor, badge, empty, h, heading, show, table, took } from "./dom.js";
import { statusName, when } from "./format.js";
import { field, select } from "./forms.js";
import { live } from "./live.js";
import { run } from "./run.js";

const STATUSES = ["QUEUED", "IN_PROGRESS", "SUCCEEDED", "FAILED", "CANCELING", "CANCELLED"].map(
  (name) => `STATUS_${name}`,
);
/** @type {[string, string][]} By their hours. */
const PERIODS = [
  ["", "Any time"],
  ["1", "Last hour"],
  ["24", "Last 24 hours"],
  ["168", "Last 7 days"],
  ["720", "Last 30 days"],
  ["between", "Between…"],
];

/** @type {Page} */
export function runs(main, place, signal) {
  if (place.id) return run(main, place, signal);
  const value = (/** @type {string} */ name) => place.query.get(name) ?? "";
  /** @param {Record<string, string>} changes */
  const changed = (changes) =>
    link(place.factory, "runs", "", { ...Object.fromEntries(place.query), after: "", ...changes });
  const setter = (/** @type {string} */ name) => (/** @type {string} */ chosen) =>
    location.assign(changed({ [name]: chosen }));
  const [filters, names] = [h("div", { class: "row filters" }), h("datalist", { id: "pipelines" })];

  /** @param {string} name @param {import("./dom.js").Attributes} attributes */
  function input(name, attributes) {
    /** @type {HTMLInputElement} */
    const control = h("input", {
      ...attributes,
      value: value(name),
      "data-key": name,
      change: () => setter(name)(control.value),
    });
    return control;
  }

  function showFilters() {
    const statuses = STATUSES.map((status) => /** @type {[string, string]} */ ([status, statusName(status)]));
    show(
      filters,
      field("Pipeline", input("pipeline", { type: "search", list: "pipelines", placeholder: "All pipelines" })),
      field("Status", select([["", "Any status"], ...statuses], value("status"), setter("status"), "status")),
      field("Started", select(PERIODS, value("period"), setter("period"), "period")),
      value("period") === "between" && [
        field("From", input("from", { type: "datetime-local" })),
        field("Until", input("until", { type: "datetime-local" })),
      ],
    );
  }

  /** @param {AbortSignal} asking */
  function load(asking) {
    const time = (/** @type {string} */ name) =>
      value("period") === "between" && value(name) ? new Date(value(name)) : undefined;
    const hours = Number(value("period"));
    const request = {
      factory: place.factory,
      pipeline: value("pipeline"),
      status: value("status") || undefined,
      startedFrom: hours ? new Date(Date.now() - hours * 3_600_000) : time("from"),
      startedBefore: time("until"),
      pageSize: 50,
      pageToken: value("after"),
    };
    return call("RunService/ListRuns", request, asking);
  }

  /** @param {Run} each */
  const row = (each) => [
    [
      anchor(link(place.factory, "runs", each.runId), each.pipelineName),
      each.runGroupId !== each.runId && h("span", { class: "tag" }, "rerun"),
    ],
    badge(each.status),
    when(each.runStart),
    took(each.runStart, each.runEnd),
    each.invokedBy.pipelineName || each.invokedBy.name,
    h("span", { class: "clipped muted rest", title: each.message }, each.message),
  ];

  /** @param {Replies["RunService/ListRuns"]} page */
  function render({ runs, nextPageToken }) {
    if (!runs.length && place.query.size)
      return empty("No run matches", anchor(link(place.factory, "runs"), "Show all runs"));
    if (!runs.length)
      return empty(
        "No runs yet",
        "Start one from ",
        anchor(link(place.factory, "pipelines"), "Pipelines"),
        ", or with ",
        h("code", {}, "gristmill start"),
        ".",
      );
    const pages = [
      value("after") && h("a", { href: changed({}), class: "button", "data-key": "newest" }, "Newest"),
      nextPageToken &&
        h("a", { href: changed({ after: nextPageToken }), class: "button", "data-key": "older" }, "Older"),
    ];
    return [
      table(["Pipeline", "Status", "Started", "~Duration", "~Started by", "~Message"], runs.map(row)),
      h("div", { class: "row" }, pages),
    ];
  }

  main.append(heading("Runs"), filters, names);
  showFilters();
  const refresh = live(main, signal, load, render);
  followQuery(place, signal, () => {
    // Drawing a field again would put its cursor back to the start.
    if (!(document.activeElement instanceof HTMLInputElement)) showFilters();
    refresh();
  });
  unlessMissing(call("CatalogService/ListDefinitions", { factory: place.factory }), {
    pipelines: [],
    datasets: [],
    linkedServices: [],
  }).then(
    ({ pipelines }) =>
      show(
        names,
        pipelines.map(({ name }) => h("option", { value: name })),
      ),
    () => show(names),
  );
}
