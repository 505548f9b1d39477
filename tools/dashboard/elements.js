// Builds the page from nodes. Text is only ever appended as text, so no event can become markup.

const byId = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.map((child) => child ?? "-"));
  return node;
}

const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function table(headings, rows) {
  if (rows.length === 0) return html("span", { class: "none" }, "None.");
  const row = (tag, cells) => html("tr", {}, ...cells.map((cell) => html(tag, {}, cell)));
  return html("table", {}, row("th", headings), ...rows.map((cells) => row("td", cells)));
}

// Replaces only the nodes that differ, so that focus, selected text and a click under way survive.
function update(node, wanted) {
  const [had, children] = [[...node.childNodes], [...wanted.childNodes]];
  children.forEach((child, index) => {
    const old = had[index];
    if (!old) node.append(child);
    else if (old.isEqualNode(child)) return;
    // What a button does goes with its label.
    else if (old.nodeName !== "BUTTON" && old.cloneNode().isEqualNode(child.cloneNode())) update(old, child);
    else old.replaceWith(child);
  });
  had.slice(children.length).forEach((old) => old.remove());
}

const show = (id, ...nodes) => update(byId(id), html("div", {}, ...nodes));

const stateOf = (state) => html("span", { class: state }, state);
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
const clockTime = (time) => time && new Date(time).toLocaleTimeString("en-GB");

function span(seconds) {
  if (!seconds) return "-";
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "m"], [1, "s"]].find(([s]) => seconds >= s) ?? [0.001, "ms"];
  return compact(seconds / size) + unit;
}
