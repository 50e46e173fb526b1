// The integration runtimes, and their nodes.

import { call } from "./api.js";
import { badge, empty, h, heading, table } from "./dom.js";
import { count, when } from "./format.js";
import { live } from "./live.js";

/** @param {Runtime["nodes"][number]} node */
function row({ name, status, roles, version, tasks, capacity, lastContact }) {
  const named = roles.map((role) => role.replace("ROLE_", "").replace("_", "-").toLowerCase());
  const load =
    capacity > 0
      ? h(
          "span",
          { class: "row" },
          h("meter", { value: tasks, max: capacity, "aria-label": "Load", class: "wide" }),
          `${tasks} of ${capacity}`,
        )
      : "–";
  return [h("strong", {}, name), badge(status), named.join(", "), version, load, when(lastContact)];
}

/** @param {Runtime} runtime */
function section({ name, keys, queuedTasks, nodes }) {
  const advice = name
    ? ["Start one with its key: ", h("code", {}, "gristmill serve agent")]
    : "Start a source-reader, a sink-writer and a lookup service.";
  return [
    h(
      "header",
      { class: "heading" },
      h("h2", {}, name || "Default runtime"),
      name && h("span", { class: "tag" }, `self-hosted, ${count(keys, "key")}`),
      queuedTasks > 0 && badge("Queued", `${count(queuedTasks, "task")} waiting`),
    ),
    nodes.length
      ? table(["Node", "Status", "~Roles", "~Version", "Tasks", "~Last contact"], nodes.map(row))
      : empty("No nodes", advice),
  ];
}

/** @type {Page} */
export function runtimes(main, _, signal) {
  main.append(heading("Runtimes"));
  live(
    main,
    signal,
    (asking) => call("RuntimeService/ListRuntimes", {}, asking),
    ({ runtimes }) => runtimes.map(section),
  );
}
