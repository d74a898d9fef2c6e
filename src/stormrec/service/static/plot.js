// The last two minutes of some series, drawn at the size of their box.

import { fill, h } from "./dom.js";

const SECONDS = 120;
const MARGIN = { top: 10, right: 8, bottom: 24, left: 52 };

/** Each series names a key of the samples, which is also its class. The first is filled. */
export function plot(box, samples, series, format, least) {
  const { clientWidth: width, clientHeight: height } = box;
  const now = samples.at(-1)?.time ?? 0;
  // A young service spreads what it has over the width.
  const span = Math.min(SECONDS, Math.max(10, now - (samples[0]?.time ?? now)));
  const shown = samples.filter((sample) => sample.time >= now - span);
  const top = ceiling(Math.max(least, ...shown.flatMap((s) => series.map((key) => s[key] ?? 0))));
  const [left, right, floor] = [MARGIN.left, width - MARGIN.right, height - MARGIN.bottom];
  const x = (time) => right - ((now - time) / span) * (right - left);
  const y = (value) => floor - (value / top) * (floor - MARGIN.top);

  const grid = [0, top / 2, top].map((value) => [
    h("line", { x1: left, x2: right, y1: y(value), y2: y(value) }),
    h("text", { x: left - 10, y: y(value) + 4, "text-anchor": "end" }, format(value)),
  ]);
  const times = [
    h("text", { x: left, y: height - 4 }, `${Math.round(span)} s ago`),
    h("text", { x: right, y: height - 4, "text-anchor": "end" }, "now"),
  ];
  const curves = series.map((key, index) => {
    const points = shown.filter((s) => s[key] != null).map((s) => [x(s.time), y(s[key])]);
    if (!points.length) return [];
    const [d, [cx, cy]] = [`M${points.join("L")}`, points.at(-1)];
    const area = index === 0 && h(`path.area.${key}`, { d: `${d}V${floor}H${points[0][0]}Z` });
    return [area, h(`path.curve.${key}`, { d }), h(`circle.${key}`, { cx, cy, r: 3.5 })];
  });
  fill(box, h("svg", { width, height, "aria-hidden": "true" }, grid, times, curves));
}

function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 3, 4, 6, 8, 10].find((step) => step * power >= value * 0.999);
}
