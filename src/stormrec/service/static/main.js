// Shows the view that the address names, and brings it up to date every second.

import { api } from "./api.js";
import { get, Refused, useKey } from "./client.js";
import { items } from "./items.js";
import { overview } from "./overview.js";
import { users } from "./users.js";

const VIEWS = new Map(Object.entries({ overview, users, items, api }));
const [main, state, trouble, keyForm, theme] = ["view", "state", "trouble", "key", "theme"].map(
  (id) => document.getElementById(id),
);
let view;
let queue = Promise.resolve();

function navigate() {
  const [asked, query] = location.hash.slice(1).split("?");
  const name = VIEWS.has(asked) ? asked : location.pathname.endsWith("/docs") ? "api" : "overview";
  for (const tab of document.querySelectorAll("nav a")) {
    tab.ariaCurrent = tab.hash === `#${name}` ? "page" : null;
  }
  view = VIEWS.get(name)({ id: new URLSearchParams(query).get("id"), refresh });
  main.replaceChildren(view.node);
  refresh();
}

/** One at a time, so that an old answer never covers a newer. `after` may be a write under way. */
function refresh(after) {
  queue = Promise.allSettled([queue, after]).then(async ([, { reason }]) => {
    try {
      await update();
      if (reason) throw reason;
    } catch (error) {
      const message = error instanceof Refused ? error.message : "The service does not answer.";
      show(error.needsKey ? "Locked" : "Trouble", !error.needsKey && message);
      if (!(error instanceof Refused)) console.error(error);
    }
  });
  return queue;
}

async function update() {
  const current = view;
  if (current.needsNoKey) await current.update();
  const status = await get("v1/status");
  await current.update(status);
  const { store, running, trouble: stopped } = status.backend;
  const place = running == null ? (store?.split(/[\\/]/).at(-1) ?? "in memory") : "on Storm";
  const cause = status.trouble ?? stopped ?? (running === false && "No topology is running.");
  show(cause ? "Trouble" : "Live", cause, place);
}

function show(name, cause, place) {
  state.textContent = place ? `${name} · ${place}` : name;
  state.dataset.state = name;
  trouble.textContent = cause || "";
  trouble.hidden = !cause;
  keyForm.hidden = name !== "Locked";
  main.hidden = name === "Locked" && !view.needsNoKey;
}

keyForm.addEventListener("submit", async (event) => {
  event.preventDefault();
  const input = keyForm.querySelector("input");
  useKey(input.value.trim());
  await refresh();
  input.value = "";
  input.placeholder = keyForm.hidden ? "" : "That was not the admin key";
});

const root = document.documentElement;
root.style.colorScheme = localStorage.getItem("theme") ?? "";
theme.addEventListener("click", () => {
  const dark = matchMedia("(prefers-color-scheme: dark)").matches;
  const current = root.style.colorScheme || (dark ? "dark" : "light");
  localStorage.setItem("theme", (root.style.colorScheme = current === "dark" ? "light" : "dark"));
});

addEventListener("hashchange", navigate);
navigate();
for (;;) {
  await new Promise((resume) => setTimeout(resume, 1000));
  if (!document.hidden) await refresh();
}
