// How an item looks wherever it appears.

import { bar, h, link } from "./dom.js";
import { amount, text } from "./format.js";

export const titleOf = (item, fields) => text(fields?.title ?? item);

/** Items of one category share a colour. */
export function swatch(item, fields) {
  const group = text([fields?.category ?? item].flat()[0]);
  const hue = [...group].reduce((sum, letter) => (sum * 47 + letter.codePointAt(0)) % 360, 0);
  const words = titleOf(item, fields).match(/[\p{L}\p{N}]+/gu) ?? ["?"];
  const initials = words
    .slice(-2)
    .map((word) => [...word][0])
    .join("");
  return h("span.swatch", { "--hue": hue, "aria-hidden": "true" }, initials);
}

export function label(item, fields) {
  const facts = [fields?.category, fields?.title != null ? item : null].filter((f) => f != null);
  return h("span.label", h("b", titleOf(item, fields)), h("small", facts.map(text).join(" · ")));
}

/** A link to the item's own page, with something at its end. */
export const row = (item, fields, ...end) =>
  h("a.row", { href: link("items", item) }, swatch(item, fields), label(item, fields), end);

export const scoredRows = (items) =>
  items.map(({ item, fields, score }) =>
    row(item, fields, h("span.score", amount(score), bar(score / items[0].score))),
  );
