import { get } from "./client.js";
import { bar, card, empty, fill, h, hint } from "./dom.js";
import { ago, bytes, compact, duration, percent, whole } from "./format.js";
import { plot } from "./plot.js";
import { scoredRows } from "./product.js";

const TRENDS = {
  Hour: { half_life: "1h" },
  Day: { half_life: "1d" },
  Week: { half_life: "7d" },
  Rising: { rising: true },
};

export function overview({ refresh }) {
  const [tiles, stages, trending, rejects] = ["tiles", "meters", "rows", "log"].map((name) =>
    h(`div.${name}`),
  );
  const [throughput, freshness, choices] = [h("div.plot"), h("div.plot"), h("div.choices")];
  let trend = "Hour";

  const choice = (name) => {
    const onclick = () => refresh((trend = name));
    return h("button", { "aria-pressed": String(name === trend), onclick }, name);
  };

  async function update(status) {
    fill(tiles, tilesOf(status));
    plot(throughput, status.samples, ["events", "requests"], compact, 10);
    plot(freshness, status.samples, ["delay"], duration, 0.002);
    fill(stages, metersOf(status.load));
    fill(rejects, logOf(status));
    fill(choices, Object.keys(TRENDS).map(choice));
    const { items } = await get("v1/trending", { n: 7, fields: true, ...TRENDS[trend] });
    const nothing = empty("Nothing is trending", "Post events to /v1/events, and they show here.");
    fill(trending, items.length ? scoredRows(items) : nothing);
  }

  const node = h(
    "div.overview",
    tiles,
    card("half", "Throughput", legend({ events: "events/s", requests: "requests/s" }), throughput),
    card("half", "Freshness", legend({ delay: "from event to result" }), freshness),
    card("stages", "Stages", hint("share of a core"), stages),
    card("trending", "Trending", choices, trending),
    card("rejects", "Recent rejects", null, rejects),
  );
  return { node, update };
}

const legend = (names) =>
  h(
    "div.legend",
    Object.entries(names).map(([key, name]) => h(`span.${key}`, name)),
  );

function tilesOf({ backend, samples, memory, rejected }) {
  const lately = (key) => {
    const values = samples
      .slice(-5)
      .map((sample) => sample[key])
      .filter((v) => v != null);
    return values.length ? values.reduce((sum, value) => sum + value) / values.length : null;
  };
  const tile = (name, value, note) => h("div.card", h("h2", name), h("b", value), hint(note));
  const delay = lately("delay");
  const model = Object.values(backend.memory ?? {}).reduce((sum, size) => sum + size, 0);
  return [
    tile("Events learned", whole(backend.events ?? 0), `${whole(rejected)} rejected`),
    tile(
      "Events a second",
      whole(lately("events")),
      `${whole(lately("requests"))} requests a second`,
    ),
    tile(
      "Event to result",
      delay == null ? "–" : duration(delay),
      `${whole(backend.lag ?? 0)} waiting`,
    ),
    tile("Memory", bytes(memory), model ? `${bytes(model)} is the model` : "the model is in Redis"),
  ];
}

function metersOf(load) {
  const most = Math.max(0.01, ...Object.values(load));
  return Object.entries(load).map(([stage, share]) =>
    h("div", h("span", stage.replace("_", " ")), bar(share / most), hint(percent(share))),
  );
}

function logOf({ rejects, backend }) {
  const entries = rejects
    .slice(0, 4)
    .map(({ time, reason, record }) =>
      h("div.entry", h("b", reason), hint(ago(time)), h("code", { title: record }, record)),
    );
  if (backend.dead_letters) {
    entries.push(hint(`Kafka's dead-letter topic has ${whole(backend.dead_letters)} records.`));
  }
  return entries.length
    ? entries
    : empty("None lately", "An event that is refused shows here, with why.");
}
