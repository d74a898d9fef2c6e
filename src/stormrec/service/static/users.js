// The user explorer: click an item as a user, and watch their list change.

import { catalogue, get, post } from "./client.js";
import { bar, card, empty, fill, finder, h, hint, link } from "./dom.js";
import { ago, amount } from "./format.js";
import { label, row, swatch, titleOf } from "./product.js";

const visitor = () => `visitor-${Math.random().toString(36).slice(2, 7)}`;

export function users({ id, refresh }) {
  const user = id ?? visitor();
  history.replaceState(null, "", link("users", user));
  const [recent, touched, picks] = [h("div.chips"), h("div.rows"), h("div.picks")];
  let shown = []; // the ids in the list
  let before = null; // the same, at the last click
  let awaited = null; // the item clicked, until it is in the history: a topology takes a moment

  async function click(item) {
    await post("v1/events", { user, item, action: "click" });
    [before, awaited] = [shown, item];
  }

  async function update(status) {
    if (!recent.children.length || (status.users.length && recent.children.length < 2)) {
      const chip = (name) => h("a.chip", { href: link("users", name) }, name);
      fill(
        recent,
        h("a.chip.fresh", { href: "#users" }, "+ New visitor"),
        status.users.slice(0, 6).map(chip),
      );
    }
    const { items: past } = await get("v1/history", { user, n: 8 });
    const { items } = await get("v1/recommend", { user, n: 9, explain: true });
    const known = await catalogue(
      [...past, ...items].flatMap((e) => [e.item, ...(e.because_of ?? [])]),
    );
    const entry = (e) =>
      row(e.item, known.get(e.item), hint(e.disliked ? "disliked" : ago(e.timestamp)));
    const stranger = empty("No history yet", "A stranger is shown what is trending.");
    fill(touched, past.length ? past.map(entry) : stranger);

    // Other users move the list too, but it must not move under a pointer that is aiming.
    if (!awaited && shown.length && picks.matches(":hover, :has(:focus-visible)")) return;
    if (past.some((e) => e.item === awaited)) awaited = null;
    const pick = (result, rank) =>
      pickOf(result, known, items[0].score, movement(before, result.item, rank), () =>
        refresh(click(result.item)),
      );
    const nothing = empty("Nothing to recommend", "Post some events to /v1/events first.");
    gliding(picks, () => fill(picks, items.length ? items.map(pick) : nothing));
    shown = items.map((result) => result.item);
  }

  const note = hint("Clicking an item sends a real click as this user.");
  const node = h(
    "div.split",
    h(
      "div.side",
      card("who", "User", null, finder("users", "User id", user), recent),
      card("history", "History", null, touched),
    ),
    card("list", "Recommended now", note, picks),
  );
  return { node, update };
}

function movement(before, item, rank) {
  const was = before?.indexOf(item) ?? rank;
  if (was < 0) return h("span.move.new", "★ new");
  return was > rank
    ? h("span.move.up", `↑ ${was - rank}`)
    : was < rank && h("span.move", `↓ ${rank - was}`);
}

function pickOf({ item, score, because_of: leads, added }, known, best, move, onclick) {
  const titles = leads.map((id) => titleOf(id, known.get(id)));
  const why = titles.length
    ? ["Because of ", h("b", titles[0]), titles.length > 1 && ` +${titles.length - 1}`]
    : "From what everyone is looking at";
  const groups = Object.entries(added)
    .filter(([, value]) => Math.abs(value) >= 0.2)
    .sort((a, b) => b[1] - a[1])
    .map(([name, value]) =>
      h(
        `span.chip.${value > 0 ? "for" : "against"}`,
        `${name} ${value > 0 ? "+" : "−"}${Math.abs(value).toFixed(1)}`,
      ),
    );
  return h(
    "button.pick",
    { "data-item": item, onclick },
    h("span.row", swatch(item, known.get(item)), label(item, known.get(item))),
    h("span.why", { title: titles.join("\n") }, why),
    h("span.chips", groups),
    h("span.standing", bar(score / best), hint(amount(score)), move || h("span")),
  );
}

/** Each child slides from where it was before `change`, or fades in. */
function gliding(parent, change) {
  const places = () =>
    new Map([...parent.children].map((n) => [n.dataset.item, [n.offsetLeft, n.offsetTop]]));
  const old = places();
  change();
  if (matchMedia("(prefers-reduced-motion)").matches) return;
  for (const node of parent.children) {
    const [x, y] = old.get(node.dataset.item) ?? [];
    if (x === node.offsetLeft && y === node.offsetTop) continue;
    const from =
      x == null
        ? { opacity: 0 }
        : { translate: `${x - node.offsetLeft}px ${y - node.offsetTop}px` };
    node.animate([{ ...from, offset: 0 }], { duration: 450, easing: "ease-out" });
  }
}
