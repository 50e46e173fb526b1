// The published pipelines, and one with its graph.

import { call, followQuery, link, Refusal, unlessMissing } from "./api.js";
import { anchor, badge, empty, h, heading, notice, problems, table } from "./dom.js";
import { count } from "./format.js";
import { action, ask } from "./forms.js";
import { graph, isContainer } from "./graph.js";
import { live } from "./live.js";

/** @param {Pipeline} pipeline */
const verdict = ({ problems }) =>
  problems.length ? badge("Failed", count(problems.length, "problem")) : badge("Succeeded", "Runnable");

/**
 * A request whose reply was lost may have started its run. So the tab keeps its idempotency key until
 * a reply names that run, also when the form is closed or the page is loaded again.
 * @param {string} factory @param {Pipeline} pipeline
 */
function openForm(factory, { name, parameters }) {
  const slot = `gristmill start ${JSON.stringify([factory, name])}`;
  let isOwnKey = false;
  /** @param {Child} where */
  const startedEarlier = (where) =>
    notice(
      "note",
      "Your earlier request did start ",
      where,
      ". Nothing was started now. For another run, press Start run again.",
    );

  /** @param {Record<string, string>} values */
  async function start(values) {
    const kept = sessionStorage.getItem(slot);
    // `randomUUID` is missing from a page on plain HTTP.
    const idempotencyKey = kept ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
    sessionStorage.setItem(slot, idempotencyKey);
    isOwnKey ||= !kept;
    const request = { factory, pipeline: name, parameters: values, shownParameters: parameters, idempotencyKey };
    try {
      const { run, startedEarlier: isOld, problems: found } = await call("RunService/StartRun", request);
      if (!run) return problems("bad", found);
      sessionStorage.removeItem(slot);
      const address = link(factory, "runs", run.runId);
      if (isOld && !isOwnKey) return startedEarlier(anchor(address, "a run"));
      location.assign(address);
    } catch (error) {
      if (!(error instanceof Refusal && (error.status === 0 || error.status === 409 || error.status >= 500)))
        throw error;
      if (error.status !== 409)
        return notice("bad", `${error.message} The run may have started. Press Start run again: it starts only once.`);
      sessionStorage.removeItem(slot);
      return startedEarlier([anchor(link(factory, "runs", "", { pipeline: name }), "a run"), ", with other values"]);
    }
  }
  ask(`Trigger ${name}`, "Start run", parameters, start);
}

/** @param {string} factory @param {Pipeline} pipeline @param {string | false} kind */
function triggerNow(factory, pipeline, kind) {
  const { name } = pipeline;
  const attributes = { class: kind, "data-key": `trigger ${name}`, "aria-label": `Trigger ${name} now` };
  return !pipeline.problems.length && action("Trigger now", () => openForm(factory, pipeline), attributes);
}

/** @param {Place} place @param {Pipeline} pipeline */
function one({ factory, query }, pipeline) {
  const { name, outline } = pipeline;
  const inside = (/** @type {string} */ container) => link(factory, "pipelines", name, { in: container });
  const container = outline.find((each) => each.name === query.get("in"));
  const members = outline.filter((each) => each.container === (container?.name ?? ""));
  const drawn = graph(members, container?.name ?? "", (member) => ({
    status: member.inactive ? "Inactive" : "Defined",
    detail: member.inactive
      ? "Inactive"
      : isContainer(member) && `${count(outline.filter((each) => each.container === member.name).length)} inside`,
    opens: isContainer(member) ? { href: inside(member.name), label: "Open" } : undefined,
  }));
  const runs = h(
    "a",
    { href: link(factory, "runs", "", { pipeline: name }), class: "button", "data-key": "runs" },
    "Runs",
  );
  return [
    heading(
      [anchor(link(factory, "pipelines"), "Pipelines"), h("span", { class: "muted" }, " / "), name],
      verdict(pipeline),
      h("div", { class: "row end" }, runs, triggerNow(factory, pipeline, "primary")),
    ),
    problems("bad", pipeline.problems),
    problems("note", pipeline.notes),
    container &&
      h(
        "nav",
        { "aria-label": "Containers" },
        anchor(inside(container.container), container.container || name),
        " / ",
        container.name,
      ),
    members.length ? drawn : empty("No activities", "There is nothing to run here."),
    pipeline.parameters.length > 0 &&
      table(
        ["Parameter", "Type", "Default"],
        pipeline.parameters.map((each) => [
          each.name,
          each.type,
          each.required ? "Required" : h("code", {}, each.defaultValue),
        ]),
      ),
  ];
}

/** @type {Page} */
export function pipelines(main, place, signal) {
  const { factory, id } = place;
  /** @param {Replies["CatalogService/ListPipelines"]} reply */
  function render({ pipelines }) {
    const named = pipelines.find((each) => each.name.toLowerCase() === id.toLowerCase());
    if (id)
      return named
        ? one(place, named)
        : empty("No such pipeline", anchor(link(factory, "pipelines"), "Show all pipelines"));
    if (!pipelines.length)
      return empty("No pipelines yet", "Publish a factory with ", h("code", {}, "gristmill publish FOLDER"), ".");
    const row = (/** @type {Pipeline} */ each) => [
      anchor(link(factory, "pipelines", each.name), each.name),
      verdict(each),
      count(each.outline.length),
      count(each.parameters.length),
      h("div", { class: "row end" }, triggerNow(factory, each, false)),
    ];
    return table(["Pipeline", "Validation", "~Activities", "~Parameters", ""], pipelines.map(row));
  }
  if (!id) main.append(heading("Pipelines"));
  const load = (/** @type {AbortSignal} */ asking) =>
    unlessMissing(call("CatalogService/ListPipelines", { factory }, asking), { pipelines: [] });
  followQuery(place, signal, live(main, signal, load, render));
}
