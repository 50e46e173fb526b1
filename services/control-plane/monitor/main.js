// Signs in, and shows the page that the address names: #/FACTORY/PAGE/ID?QUERY.

import { call, forgetToken, hasToken, keepToken, link, Refusal, session } from "./api.js";
import { h, notice, show, words } from "./dom.js";
import { field, select } from "./forms.js";
import { pipelines } from "./pipelines.js";
import { runs } from "./runs.js";
import { runtimes } from "./runtimes.js";
import { stores } from "./stores.js";
import { triggers } from "./triggers.js";

/** @type {Map<string, Page>} */
const PAGES = new Map(Object.entries({ runs, pipelines, triggers, stores, runtimes }));

const brand = () => h("div", { class: "brand" }, h("img", { src: "monitor/icon.svg", alt: "" }), "Gristmill");
const titled = (/** @type {string} */ name) => name[0].toUpperCase() + name.slice(1);

let leaving = new AbortController();
let shownPath = "";
/** @type {string[]} */
let factories = [];

/** @param {string} [trouble] */
function signIn(trouble) {
  leaving.abort();
  [session.role, shownPath, document.title] = ["", "", "Sign in · Gristmill"];
  const token = h("input", { type: "password", required: true, autocomplete: "current-password", pattern: "[ -~]+" });
  const lasts = h("input", { type: "checkbox" });
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    keepToken(token.value.trim(), lasts.checked);
    start();
  };
  const form = h(
    "form",
    { class: "card stack", submit },
    brand(),
    h("h1", {}, "Sign in"),
    trouble && h("div", { role: "alert" }, notice("bad", trouble)),
    field("Token", token),
    h("label", { class: "row" }, lasts, "Stay signed in on this browser"),
    h("button", { class: "primary" }, "Sign in"),
    h(
      "p",
      { class: "muted" },
      "The server says where its first token is when it starts. An administrator makes more with ",
      h("code", {}, "gristmill tokens create"),
      ".",
    ),
  );
  show(document.body, h("main", { class: "gate" }, form));
  token.focus();
}

/** @param {string} [trouble] */
function signOut(trouble) {
  forgetToken();
  signIn(trouble);
}

async function start() {
  try {
    const [{ info }, { names }] = await Promise.all([
      call("AccessService/GetCaller"),
      call("CatalogService/ListFactories"),
    ]);
    [session.name, session.role, factories] = [info.name, info.role.replace("TOKEN_ROLE_", "").toLowerCase(), names];
    route();
  } catch (error) {
    const isRefused = error instanceof Refusal && [401, 403].includes(error.status);
    if (isRefused) signOut("This token is wrong, has ended, or is a worker's.");
    else signIn(words(error));
  }
}

/** @param {string} part */
function decoded(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

function route() {
  const [path, search] = location.hash.slice(2).split("?");
  const [named, asked, id = ""] = path.split("/").map(decoded);
  const factory = named || (factories.includes("default") ? "default" : (factories[0] ?? "default"));
  const [name, page] = [...PAGES].find(([name]) => name === asked) ?? ["runs", runs];
  const query = new URLSearchParams(search);
  // Within one page, the page keeps what it has drawn, and so its focus.
  if (shownPath === `/${path}`) return void dispatchEvent(new CustomEvent("query", { detail: query }));
  leaving.abort();
  [leaving, shownPath, document.title] = [new AbortController(), `/${path}`, `${titled(name)} · Gristmill`];

  const main = h("main", { tabindex: -1, class: "stack" });
  const choices = [...new Set([...factories, factory])].map((each) => /** @type {[string, string]} */ ([each, each]));
  const item = (/** @type {string} */ each) =>
    h("a", { href: link(factory, each), "aria-current": each === name && "page" }, titled(each));
  const side = h(
    "aside",
    {},
    brand(),
    field(
      "Factory",
      select(choices, factory, (chosen) => location.assign(link(chosen, name))),
    ),
    h("nav", { "aria-label": "Pages" }, [...PAGES.keys()].map(item)),
    h(
      "div",
      { class: "who" },
      h("span", {}, session.name, h("small", {}, session.role)),
      h("button", { class: "quiet", click: () => signOut() }, "Sign out"),
    ),
  );
  show(document.body, h("div", { class: "shell" }, side, main));
  page(main, { factory, id, query }, leaving.signal);
  main.focus({ preventScroll: true });
}

// A factory may be published, or get its first run, while the page is open.
setInterval(async () => {
  if (!session.role || document.hidden) return;
  const listed = call("CatalogService/ListFactories", {}, AbortSignal.timeout(5000));
  const { names } = await listed.catch(() => ({ names: factories }));
  const menu = document.querySelector("aside select");
  const known = [...(menu?.children ?? [])].map((option) => option.textContent);
  menu?.append(...names.filter((name) => !known.includes(name)).map((name) => h("option", { value: name }, name)));
  factories = names;
}, 5000);

addEventListener("hashchange", () => session.role && route());
addEventListener("signedout", () => signOut("Your token has ended."));
if (hasToken()) start();
else signIn();
