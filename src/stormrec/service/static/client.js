// Calls to the service. Paths are relative, so that it also works under a proxy's prefix.

export class Refused extends Error {
  constructor(status, message) {
    super(message);
    this.needsKey = status === 401 || status === 403;
  }
}

export const useKey = (key) => sessionStorage.setItem("key", key);

export function send(path, method = "GET", body = undefined) {
  const key = sessionStorage.getItem("key");
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  return fetch(path, { method, body, headers, signal: AbortSignal.timeout(15000) });
}

/** A list in `values` repeats its parameter. */
export function withQuery(path, values) {
  const pairs = Object.entries(values).flatMap(([name, v]) => [v].flat().map((one) => [name, one]));
  return pairs.length ? `${path}?${new URLSearchParams(pairs)}` : path;
}

export const get = (path, values = {}) => send(withQuery(path, values)).then(answer);

export const post = (path, value) => send(path, "POST", JSON.stringify(value)).then(answer);

/** The catalogue fields of these items, by id. */
export async function catalogue(ids) {
  const item = [...new Set(ids)];
  const { items } = item.length ? await get("v1/items", { item }) : { items: [] };
  return new Map(items.map((entry) => [entry.item, entry.fields]));
}

async function answer(response) {
  const value = await response.json();
  if (!response.ok) throw new Refused(response.status, value.error);
  return value;
}
