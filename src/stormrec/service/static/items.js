// One item: its catalogue fields, its neighbours and its counters.

import { catalogue, get } from "./client.js";
import { card, empty, fill, finder, h, hint } from "./dom.js";
import { amount, text } from "./format.js";
import { label, scoredRows, swatch } from "./product.js";

export function items({ id }) {
  const [search, about, counters, neighbours] = [
    h("div"),
    h("div.about"),
    h("div.counters"),
    h("div.rows"),
  ];
  let item = id;
  fill(search, finder("items", "Item id", item));

  async function update() {
    if (item == null) {
      item = (await get("v1/trending", { n: 1 })).items[0]?.item;
      fill(search, finder("items", "Item id", item));
    }
    const [fields, values, { items: nearest }] =
      item == null
        ? [null, [], { items: [] }]
        : await Promise.all([
            catalogue([item]).then((known) => known.get(item)),
            countersOf(item),
            get("v1/similar", { item, n: 12, fields: true }),
          ]);
    fill(about, fields && aboutOf(item, fields));
    fill(counters, values.length ? values : empty("No item yet", "Its counters show here."));
    const alone = empty("No neighbours yet", "They come when one user has this item and another.");
    fill(neighbours, nearest.length ? scoredRows(nearest) : alone);
  }

  const node = h(
    "div.split",
    h(
      "div.side",
      card("what", "Item", null, search, about),
      card("counts", "Counters", hint("by half-life"), counters),
    ),
    card("neighbours", "Neighbours", hint("by similarity"), neighbours),
  );
  return { node, update };
}

const aboutOf = (item, fields) => [
  h("div.row", swatch(item, fields), label(item, fields)),
  h(
    "dl",
    Object.entries(fields)
      .filter(([name]) => name !== "title" && name !== "category")
      .map(([name, value]) => [h("dt", name), h("dd", text(value))]),
  ),
];

async function countersOf(item) {
  const { counters } = await get("v1/counters");
  const read = async ({ name }) => {
    const { values } = await get("v1/counter", { name, key: `item=${item}` });
    const cell = ([span, value]) =>
      h("span", h("b", amount(value)), hint(span === "inf" ? "ever" : span));
    return h("div", h("span", name), Object.entries(values).map(cell));
  };
  return Promise.all(counters.filter(({ by }) => by.join() === "item").map(read));
}
