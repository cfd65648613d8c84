// DOM helpers. Strings become text nodes, so user text is never parsed as markup.

export const getElement = (id) => document.getElementById(id);

const flattenChildren = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** Create an element from a `name.class.class` selector. Attributes named `on…` are event listeners. */
export function createElement(selector, attributes = {}, ...children) {
  const [name, ...classNames] = selector.split(".");
  const node = document.createElement(name);
  node.classList.add(...classNames);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
    else if (value !== undefined && value !== null && value !== false) node.setAttribute(key, value);
  }
  node.append(...flattenChildren(children));
  return node;
}

export function setChildren(node, ...children) {
  node.replaceChildren(...flattenChildren(children));
}

export const renderKey = (name) => createElement("kbd", {}, name);
export const formatNumber = (value) => value.toLocaleString("en");
export const formatCount = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;

export function showMessage(message, isError = false) {
  getElement("message").textContent = message;
  getElement("message").classList.toggle("error", isError);
}
