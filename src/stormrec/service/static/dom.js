// Elements are only ever made here, and strings only ever become text.

const SVG = new Set(["svg", "path", "line", "text", "circle"]);

/** `h("a.big", {href, onclick, "--hue": 20}, ...children)`. The attributes are optional. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = SVG.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) node.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) node.style.setProperty(name, value);
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  node.append(...present(children));
  return node;
}

/** What is unchanged is left alone, and so keeps its selection. So is a link in use. */
export function fill(parent, ...children) {
  if (parent.matches(":has(a:active, a:focus-visible)")) return;
  const next = parent.cloneNode();
  next.append(...present(children));
  if (!next.isEqualNode(parent)) parent.replaceChildren(...next.childNodes);
}

const present = (children) => children.flat(2).filter((child) => child != null && child !== false);

export const card = (name, title, aside, ...body) =>
  h(`section.card.${name}`, h("header", h("h2", title), aside), ...body);

export const hint = (text) => h("span.hint", text);

export const empty = (title, text) => h("div.empty", h("b", title), h("span", text));

export const bar = (share) => h("span.bar", { "--share": Math.min(share || 0, 1).toFixed(3) });

export const link = (view, id) => `#${view}?${new URLSearchParams({ id })}`;

/** A field that opens `view` on the id typed into it. */
export function finder(view, label, id) {
  const input = h("input", { "aria-label": label, placeholder: label, value: id, required: "" });
  const onsubmit = (event) => {
    event.preventDefault();
    location.hash = link(view, input.value);
  };
  return h("form.finder", { onsubmit }, input, h("button.primary", "Show"));
}
