// One run: its graph or its timeline, and below them the chosen activity.

import { activityPanel, LONGEST_TEXT } from "./activity.js";
import { call, followQuery, link } from "./api.js";
import { anchor, badge, empty, facts, h, heading, notice, problems, took } from "./dom.js";
import { count, statusName, when } from "./format.js";
import { action, dialog, field, select } from "./forms.js";
import { graph, isContainer } from "./graph.js";
import { live } from "./live.js";
import { timeline } from "./timeline.js";

/** @typedef {(changes: Record<string, string>) => string} Here This page's address, with a changed query. */

/** @param {Run} run @param {object} options */
async function rerun(run, options) {
  const reply = await call("RunService/Rerun", { runId: run.runId, ...options });
  if (reply.run) location.assign(link(run.factory, "runs", reply.run.runId));
  else dialog("It cannot be rerun", h("div", { class: "stack" }, problems("bad", reply.problems)));
}

/** @param {Run} run @param {() => unknown} refresh */
function summary(run, refresh) {
  const { factory, invokedBy, runId, runGroupId } = run;
  const cancel = () => call("RunService/CancelRun", { runId, detailsOf: "" }).then(refresh);
  const mayRerun = Boolean(run.runEnd) && !run.superseded;
  const hasFailed = mayRerun && statusName(run.status) !== "Succeeded";
  const actions = [
    action("Rerun", mayRerun && (() => rerun(run, { fromStart: true }))),
    action("Rerun from failure", hasFailed && (() => rerun(run, { fromFailure: true })), {
      class: hasFailed && "primary",
    }),
    action("Cancel run", !run.runEnd && cancel),
  ];
  return [
    heading(
      [anchor(link(factory, "runs"), "Runs"), h("span", { class: "muted" }, " / "), run.pipelineName],
      h("span", { role: "status" }, badge(run.status)),
      run.local ? h("span", { class: "tag" }, "gristmill run") : h("div", { class: "row end" }, actions),
    ),
    facts([
      ["Started", when(run.runStart)],
      ["Duration", took(run.runStart, run.runEnd)],
      [
        "Started by",
        invokedBy.pipelineRunId
          ? anchor(link(factory, "runs", invokedBy.pipelineRunId), invokedBy.pipelineName)
          : invokedBy.name,
      ],
      ["Rerun of", runGroupId !== runId && anchor(link(factory, "runs", runGroupId), "the first run")],
      ["Run id", h("code", {}, runId)],
    ]),
    facts([
      ...Object.entries(run.parameters).map(
        ([name, value]) =>
          /** @type {[string, Child]} */ ([name, h("code", { class: "clipped", title: value }, value || "(empty)")]),
      ),
    ]),
    run.superseded &&
      notice(
        "note",
        "This run has been rerun or retried. ",
        anchor(link(factory, "runs", "", { pipeline: run.pipelineName }), "See the later runs"),
      ),
    run.message && notice(statusName(run.status) === "Failed" ? "bad" : "note", run.message),
  ];
}

/** Those of an earlier format have none, and get one without dependencies. @param {Run} run @returns {Outline[]} */
function outlineOf(run) {
  const names = new Map(run.activityRuns.map((each) => [each.activityRunId, each.activityName]));
  const latest = new Map(run.activityRuns.map((each) => [each.activityName, each]));
  const plain = (/** @type {ActivityRun} */ each) => ({
    name: each.activityName,
    type: each.activityType,
    dependsOn: [],
    container: names.get(each.containerRunId) ?? "",
    branch: "",
    inactive: false,
  });
  return run.outline.length ? run.outline : [...latest.values()].map(plain);
}

/** The way into a container, and a choice among its iterations. @param {Run} run @param {ActivityRun} container @param {number} iteration @param {Here} here */
function within(run, container, iteration, here) {
  const trail = [];
  for (let inner = /** @type {ActivityRun | undefined} */ (container); inner; ) {
    const { activityName, containerRunId, iteration } = inner;
    inner = run.activityRuns.find((each) => each.activityRunId === containerRunId);
    trail.unshift(
      anchor(
        here({ in: containerRunId, iteration: String(iteration || ""), activity: "" }),
        inner?.activityName ?? run.pipelineName,
      ),
      " / ",
    );
    if (trail.length === 2) trail.push(activityName);
  }
  const passes = Map.groupBy(
    run.activityRuns.filter((each) => each.containerRunId === container.activityRunId),
    (each) => each.iteration,
  );
  const label = (/** @type {[number, ActivityRun[]]} */ [number, all]) => {
    const mark = all.some((each) => each.error)
      ? ": has a failure"
      : all.some((each) => !each.activityRunEnd)
        ? ": in progress"
        : "";
    return /** @type {[string, string]} */ ([String(number), `${number + 1} of ${passes.size}${mark}`]);
  };
  const choose = (/** @type {string} */ chosen) => location.assign(here({ iteration: chosen, activity: "" }));
  return [
    h("nav", { "aria-label": "Containers" }, trail),
    passes.size > 1 && field("Iteration", select([...passes].map(label), String(iteration), choose, "iteration")),
  ];
}

/** @param {Run} run @param {URLSearchParams} query @param {Here} here */
function graphOf(run, query, here) {
  const container = run.activityRuns.find((each) => each.activityRunId === query.get("in"));
  const [id, iteration] = [container?.activityRunId ?? "", Number(query.get("iteration"))];
  const byContainer = Map.groupBy(run.activityRuns, (each) => each.containerRunId);
  const own = (byContainer.get(id) ?? []).filter((each) => each.iteration === iteration);
  const members = outlineOf(run).filter((each) => each.container === (container?.activityName ?? ""));
  const isOver = Boolean(container ? container.activityRunEnd : run.runEnd);
  const drawn = graph(members, `${id}/${iteration}`, (member) => {
    const last = own.findLast((each) => each.activityName === member.name);
    if (!last) return { status: isOver ? "Skipped" : "Waiting", detail: isOver ? "Skipped" : "Not started" };
    const inner = byContainer.get(last.activityRunId) ?? [];
    const first = inner.find((each) => each.error)?.iteration ?? 0;
    const opens = last.childRunId
      ? link(run.factory, "runs", last.childRunId)
      : isContainer(member) && here({ in: last.activityRunId, iteration: String(first), activity: "" });
    const passes = new Set(inner.map((each) => each.iteration)).size;
    return {
      status: statusName(last.status),
      detail: [
        statusName(last.status),
        " · ",
        last.reused ? "reused" : took(last.activityRunStart, last.activityRunEnd),
        last.retryAttempt > 0 && ` · ${count(last.retryAttempt + 1, "attempt")}`,
      ],
      href: here({ activity: last.activityRunId }),
      isChosen: own.some((each) => each.activityName === member.name && each.activityRunId === query.get("activity")),
      opens: opens ? { href: opens, label: passes > 1 ? `Open ${count(passes)}` : "Open" } : undefined,
    };
  });
  return [
    container && h("div", { class: "row trail" }, within(run, container, iteration, here)),
    members.length ? drawn : empty("No activities", "There is nothing to run here."),
  ];
}

/** @type {Page} */
export function run(main, place, signal) {
  /** @type {Here} */
  const here = (changes) => link(place.factory, "runs", place.id, { ...Object.fromEntries(place.query), ...changes });
  const chosen = () => place.query.get("activity") ?? "";

  /** The last reply, and the activity run whose input and output it has. @type {{run: Run, id: string} | undefined} */
  let last;

  /** An output can be large, so what has ended is not fetched again. @param {AbortSignal} asking */
  async function load(asking) {
    const id = chosen();
    const known = last?.id === id ? last.run : undefined;
    const ended = known?.activityRuns.find((each) => each.activityRunId === id && each.activityRunEnd);
    const request = { runId: place.id, detailsOf: ended ? "" : id, longestDetails: LONGEST_TEXT + 1 };
    const knownUpdate = known?.runEnd && known.lastUpdated;
    const run = (await call("RunService/GetRun", { ...request, knownUpdate }, asking)).run ?? known;
    if (!run) throw new Error("The server's answer has no run.");
    if (ended) run.activityRuns = run.activityRuns.map((each) => (each.activityRunId === id ? ended : each));
    last = { run, id };
    // A timeline's open bars grow though nothing else changes.
    return { run, now: run.runEnd || place.query.get("view") !== "timeline" ? 0 : Date.now() };
  }

  /** @param {{run: Run}} loaded */
  function render({ run }) {
    const isTimeline = place.query.get("view") === "timeline";
    const tab = (/** @type {string} */ label, /** @type {string} */ view) =>
      h(
        "a",
        { href: here({ view }), "data-key": label, "aria-current": isTimeline === Boolean(view) && "true" },
        label,
      );
    const activity = run.activityRuns.find((each) => each.activityRunId === chosen());
    const mayRerun = run.runEnd && !run.local && !run.superseded && !activity?.containerRunId;
    const again =
      activity && mayRerun && action("Rerun from here", () => rerun(run, { fromActivity: activity.activityName }));
    return [
      summary(run, refresh),
      h("nav", { class: "tabs", "aria-label": "Views" }, tab("Graph", ""), tab("Timeline", "timeline")),
      isTimeline ? timeline(run, place.query, here) : graphOf(run, place.query, here),
      activity && activityPanel(run, activity, here, again),
    ];
  }

  const refresh = live(main, signal, load, render);
  let shown = chosen();
  followQuery(place, signal, async () => {
    await refresh();
    if (chosen() !== shown) {
      main.querySelector(".panel")?.scrollIntoView({ block: "nearest" });
      /** @type {HTMLElement | null} */ (main.querySelector(".panel h2"))?.focus({ preventScroll: true });
    }
    shown = chosen();
  });
}
