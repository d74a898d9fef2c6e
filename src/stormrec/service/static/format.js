const formatter = (options) => new Intl.NumberFormat("en", options).format;

export const whole = formatter({ maximumFractionDigits: 0 });
export const brief = formatter({ maximumSignificantDigits: 3 });
export const compact = formatter({ notation: "compact", maximumSignificantDigits: 3 });
export const percent = formatter({ style: "percent", minimumFractionDigits: 1 });

export function amount(value) {
  const size = Math.abs(value);
  return size >= 1000 || Number.isInteger(value) ? whole(value) : value.toFixed(size < 1 ? 3 : 1);
}

export const duration = (seconds) =>
  seconds < 1 ? `${brief(seconds * 1000)} ms` : `${compact(seconds)} s`;

export function bytes(count) {
  const [size, unit] = count < 1e6 ? [1e3, "kB"] : count < 1e9 ? [1e6, "MB"] : [1e9, "GB"];
  return `${brief(count / size)} ${unit}`;
}

const SPANS = [
  [86400, "d"],
  [3600, "h"],
  [60, "min"],
  [1, "s"],
];

export function ago(time) {
  const seconds = Date.now() / 1000 - time;
  const [size, unit] = SPANS.find(([span]) => seconds >= span) ?? [];
  return size ? `${Math.floor(seconds / size)} ${unit} ago` : "now";
}

export const text = (value) =>
  [value]
    .flat()
    .map((one) => (typeof one === "object" ? JSON.stringify(one) : one))
    .join(", ");
