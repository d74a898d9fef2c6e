// Every route of openapi.json, with a form to try it on.

import { get, send, withQuery } from "./client.js";
import { card, fill, h, hint } from "./dom.js";
import { duration } from "./format.js";

export function api() {
  const routes = h("div.routes");

  async function update() {
    if (routes.children.length) return;
    const { paths } = await get("openapi.json");
    const operations = Object.entries(paths).flatMap(([path, methods]) =>
      Object.entries(methods).map(([method, spec]) => routeOf(method.toUpperCase(), path, spec)),
    );
    fill(routes, operations);
  }

  const source = h(
    "span.hint",
    "What you send from here is real. ",
    h("a", { href: "openapi.json" }, "openapi.json"),
  );
  return { node: card("api", "Try the API", source, routes), update, needsNoKey: true };
}

function routeOf(method, path, { summary, description, parameters = [], requestBody, security }) {
  const inputs = parameters.map(inputOf);
  const example = requestBody?.content["application/json"].example;
  const body =
    example &&
    h("textarea", { "aria-label": "Body", rows: 9, spellcheck: "false" }, pretty(example));
  const outcome = h("div.outcome", { "aria-live": "polite" });

  async function onsubmit(event) {
    event.preventDefault();
    const values = Object.fromEntries(
      parameters.map(({ name }, at) => [name, inputs[at].value.split("\n").filter(Boolean)]),
    );
    fill(outcome, await attempt(method, withQuery(path.slice(1), values), body?.value));
  }

  const fields = parameters.map(({ name, required, description }, at) =>
    h("label", h("code", name, required && " *"), inputs[at], hint(description)),
  );
  const role = security?.[0].key[0];
  return h(
    "details",
    h(
      "summary",
      h(`span.method.${method}`, method),
      h("code", path),
      h("span.what", summary),
      role && h("span.chip", role),
    ),
    h(
      "div.trial",
      h(
        "form",
        { onsubmit },
        description && h("p", description),
        fields,
        body,
        h("button.primary", "Send"),
      ),
      outcome,
    ),
  );
}

function inputOf({ name, schema, example }) {
  const choices = schema.enum ?? (schema.type === "boolean" && ["true", "false"]);
  if (choices)
    return h(
      "select",
      { name },
      ["", ...choices].map((choice) => h("option", choice)),
    );
  if (schema.type === "array")
    return h("textarea", { name, rows: 1, placeholder: "one on each line" }, example?.join("\n"));
  return h("input", { name, value: example, placeholder: schema.default });
}

async function attempt(method, url, body) {
  const start = performance.now();
  try {
    const response = await send(url, method, body);
    const raw = await response.text();
    const took = duration((performance.now() - start) / 1000);
    const isJson = response.headers.get("Content-Type") === "application/json";
    return [
      h(
        "p",
        h(`span.chip.${response.ok ? "for" : "against"}`, response.status),
        h("code", `${method} /${url}`),
        hint(took),
      ),
      h("pre", isJson ? pretty(JSON.parse(raw)) : raw),
    ];
  } catch (error) {
    return h("p.trouble", `No answer: ${error.message}`);
  }
}

const pretty = (value) => JSON.stringify(value, null, 2);
