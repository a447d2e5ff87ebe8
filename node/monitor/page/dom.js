// Builds and updates elements. A string always becomes a text node, never markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

function present(children) {
  return children.flat(Infinity).filter((child) => child !== null && child !== false);
}

// `selector` is a tag and its classes: "td.number.muted". Children that are null or false are left out.
export function html(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  return fill(element, attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function morph(old, wanted) {
  if (old.nodeName !== wanted.nodeName) {
    old.replaceWith(wanted);
  } else if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== wanted.data) {
      old.data = wanted.data;
    }
  } else {
    for (const name of old.getAttributeNames().filter((name) => !wanted.hasAttribute(name))) {
      old.removeAttribute(name);
    }
    for (const { name, value } of wanted.attributes) {
      if (old.getAttribute(name) !== value) {
        old.setAttribute(name, value);
      }
    }
    update(old, [...wanted.childNodes]);
  }
}

// Gives `parent` these children by changing only what differs, so focus and selection last.
export function update(parent, ...children) {
  const wanted = present(children);
  const old = [...parent.childNodes];
  old.slice(wanted.length).forEach((node) => node.remove());
  wanted.forEach((node, i) => (i < old.length ? morph(old[i], node) : parent.append(node)));
}

// On a narrow window each row becomes a block, and its cells are labelled by `data-label`.
export function table(columns, rows) {
  const cell = (content, i) => html("td", { "data-label": columns[i] }, html("span", {}, content));
  return html(
    "table",
    {},
    html("thead", {}, html("tr", {}, columns.map((column) => html("th", {}, column)))),
    html("tbody", {}, rows.map((row) => html("tr", {}, row.map(cell)))),
  );
}

export function badge(text, tone = "") {
  return html(`span.badge.${tone}`, {}, text);
}
