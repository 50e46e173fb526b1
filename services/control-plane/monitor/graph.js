// Activities and their dependencies. The activities are links, so the keyboard reaches them in order.

import { h, svg } from "./dom.js";
import { HEIGHT, layout, line, WIDTH } from "./layout.js";

/** @typedef {{status: string, detail: Child, href?: string, isChosen?: boolean, opens?: {href: string, label: string}}} Look */

const CONDITIONS = ["Succeeded", "Failed", "Completed", "Skipped"];
let fits = false;

/** @param {Outline} member */
export const isContainer = (member) =>
  ["foreach", "until", "ifcondition", "switch"].includes(member.type.toLowerCase());

/** @param {Outline} member @param {number} x @param {number} y @param {Look} look */
function node(member, x, y, { status, detail, href, isChosen, opens }) {
  const after = member.dependsOn.map(({ activity, conditions }) => `After ${activity}: ${conditions.join(" or ")}`);
  const title = [member.name, ...after].join("\n");
  const body = [h("strong", {}, member.name), h("small", {}, member.type), h("small", { class: "detail" }, detail)];
  return h(
    "div",
    { class: isChosen ? "node chosen" : "node", "data-status": status, "--x": `${x}px`, "--y": `${y - HEIGHT / 2}px` },
    href
      ? h("a", { class: "body", href, title, "data-key": `node ${member.name}` }, body)
      : h("div", { class: "body", title }, body),
    opens &&
      h(
        "a",
        { class: "opens", href: opens.href, "aria-label": `Open ${member.name}`, "data-key": `open ${member.name}` },
        opens.label,
        " ›",
      ),
  );
}

/** @param {Outline[]} members @param {(member: Outline) => Look} look */
function board(members, look) {
  const { slots, edges, width, height } = layout(members);
  const drawn = edges.map(({ conditions, path }) => {
    const { x, y } = path[path.length - 1];
    const label =
      conditions.join() !== "Succeeded" && svg("text", { x: x - 8, y: y - 7 }, conditions.join(" or ").toLowerCase());
    return svg(
      "g",
      { "data-condition": conditions.length > 1 ? "Completed" : conditions[0] },
      svg("path", { d: line(path) }),
      svg("polygon", { points: `${x},${y} ${x - 7},${y - 4} ${x - 7},${y + 4}` }),
      label,
    );
  });
  const size = {
    "--width": `${width}px`,
    "--height": `${height}px`,
    "--node-width": `${WIDTH}px`,
    "--node-height": `${HEIGHT}px`,
  };
  return h(
    "div",
    { class: "board", ...size },
    svg("svg", { width, height, "aria-hidden": "true" }, drawn),
    slots.map(({ member, x, y }) => member && node(member, x, y, look(member))),
  );
}

function zoom() {
  const [canvas, toggle] = [".canvas", "[data-key=fit]"].map((selector) => document.querySelector(selector));
  if (!(canvas instanceof HTMLElement && toggle instanceof HTMLElement)) return;
  const widths = [...canvas.querySelectorAll(".board > svg")].map((each) => Number(each.getAttribute("width")));
  const whole = Math.min(1, (canvas.clientWidth - 48) / Math.max(...widths));
  // Unasked, it shrinks only as far as it stays legible.
  canvas.style.setProperty("--zoom", String(fits || whole > 0.72 ? whole : 0.85));
  [toggle.hidden, toggle.ariaPressed] = [whole > 0.72, String(fits)];
}

addEventListener("patched", zoom);
addEventListener("resize", zoom);

/** @param {Outline[]} members Those of one container. @param {string} key @param {(member: Outline) => Look} look */
export function graph(members, key, look) {
  const branches = [...Map.groupBy(members, (member) => member.branch)];
  const canvas = h(
    "div",
    { class: "canvas scrolls", tabindex: 0, role: "group", "aria-label": "Graph", "data-key": `graph ${key}` },
    branches.map(([name, own]) => [name && h("h3", {}, name), board(own, look)]),
  );
  const click = () => {
    fits = !fits;
    zoom();
  };
  const toggle = h("button", { type: "button", class: "quiet end", "data-key": "fit", click }, "Fit to width");
  const legend = CONDITIONS.map((name) => h("span", { "data-condition": name }, `If ${name.toLowerCase()}`));
  return h("div", { class: "card" }, canvas, h("div", { class: "row legend" }, legend, toggle));
}
