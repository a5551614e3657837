// Small tools. Users' text enters the page only through `element`, as text nodes.

const number = (count) => count.toLocaleString("en");
const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const distinct = (values) => [...new Set(values)];
const split = (text, separator) => (text ? text.split(separator) : []);
const words = (query) => query.toLowerCase().split(/\s+/).filter(Boolean);

/** What `RmsNorm` and `rms_norm` have in common, as in names.py. */
const squashed = (name) => name.replaceAll("_", "").toLowerCase();

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

/** `element("b.error", "text")` is `<b class="error">text</b>`. Empty children are dropped. */
function element(selector, ...children) {
  const [name, ...classes] = selector.split(".");
  const node = document.createElement(name);
  node.classList.add(...classes);
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

const heading = (scope, ...content) => Object.assign(element("th", content), { scope });
const link = (href, ...content) => Object.assign(element("a", content), { href });
const titleRow = (titles) => element("tr", titles.map((title) => heading("col", title)));
const cellRow = (cells) => element("tr", cells.map((cell) => element("td", cell)));

/** A table that scrolls sideways if it must. */
function table(titles, rows) {
  const body = element("tbody", rows.map(cellRow));
  const whole = element("table", element("thead", titleRow(titles)), body);
  return Object.assign(element("div.scroll", whole), { tabIndex: 0 });
}

/** The address of a view, such as `#findings?rule=x`. */
function address(id, filters) {
  const query = String(new URLSearchParams(Object.entries(filters).filter(([, value]) => value)));
  return `#${id}${query && "?"}${query}`;
}
