// Draws the report's long lists from the embedded data. Users' text enters the page only as text
// nodes, and only the rows asked for are drawn, so the size of a run hardly matters.

const FIRST_ROWS = 15;
const MORE_ROWS = 100;
const SEVERITIES = ["error", "warning", "info"];

/** The inverse of `_packed` in html.py: an object for each row. */
function unpack({ columns, values, cells }) {
  const rows = [];
  for (let at = 0; at < cells.length; ) {
    const row = {};
    for (const column of columns) row[column] = values[cells[at++]];
    rows.push(row);
  }
  return rows;
}

/** `element("b.error", "text")` is `<b class="error">text</b>`. Empty children are dropped. */
function element(selector, ...children) {
  const [name, ...classes] = selector.split(".");
  const node = document.createElement(name);
  node.classList.add(...classes);
  node.append(...children.filter(Boolean));
  return node;
}

const number = (count) => count.toLocaleString("en");
const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const distinct = (values) => [...new Set(values)];
const sum = (items, weigh) => items.reduce((total, item) => total + weigh(item), 0);
const gravity = ({ severity }) => SEVERITIES.indexOf(severity);
const heading = (scope, text) => Object.assign(element("th", text), { scope });

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

/** A test for rows that hold every word of the query, in any of their cells. */
function matching(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  return (row) =>
    words.every((word) => (row.text ??= Object.values(row).join(" ").toLowerCase()).includes(word));
}

/** A section of the page: a form of filters above rows that are drawn a batch at a time. */
class Listing {
  /** `select(filters)` gives `{ rows, status, draw }`: what matches, in words, and as a node. */
  constructor(id, select, choices = {}) {
    this.section = document.getElementById(id);
    this.form = this.section.querySelector("form");
    this.select = select;
    for (const [name, values] of Object.entries(choices)) {
      this.form.elements[name].append(...values.map((value) => new Option(value, value)));
    }
    this.form.addEventListener("submit", (event) => event.preventDefault());
    this.form.addEventListener("input", () => this.changed());
    this.part("button.more").addEventListener("click", () => this.extend(MORE_ROWS));
    addEventListener("hashchange", () => this.followAddress());
    this.section.hidden = document.querySelector(`nav a[href="#${id}"]`).hidden = false;
  }

  part(selector) {
    return this.section.querySelector(selector);
  }

  get filters() {
    return Object.fromEntries(new FormData(this.form));
  }

  /** The address holds the filters, so that a view can be linked to: `#findings?rule=x`. */
  followAddress() {
    const prefix = `#${this.section.id}?`;
    if (!location.hash.startsWith(prefix)) return;
    const wanted = new URLSearchParams(location.hash.slice(prefix.length));
    for (const field of this.form.elements) {
      field.value = wanted.get(field.name) ?? field.options?.[0].value ?? "";
    }
    this.refresh();
    this.section.scrollIntoView();
  }

  changed() {
    const set = Object.entries(this.filters).filter(([, value]) => value);
    history.replaceState(null, "", `#${this.section.id}?${new URLSearchParams(set)}`);
    this.refresh();
  }

  refresh() {
    this.view = this.select(this.filters, this);
    this.part("[role=status]").textContent = this.view.status;
    this.part(".rows").replaceChildren();
    this.extend(FIRST_ROWS);
  }

  extend(count) {
    const { rows, draw } = this.view;
    const list = this.part(".rows");
    const drawn = list.childElementCount;
    list.append(...rows.slice(drawn, drawn + count).map(draw));
    this.part("button.more").hidden = drawn + count >= rows.length;
  }
}

function listFindings(findings, vendors) {
  findings.sort((a, b) => gravity(a) - gravity(b) || (b.state === "new") - (a.state === "new"));
  for (const f of findings) {
    f.socs = f.socs ? f.socs.split(", ") : [];
    f.place = f.line ? `${f.path}:${f.line}` : f.path;
  }

  function select({ search, vendor, severity, state, soc, rule }, listing) {
    const states = state ? [state] : ["new", "known", "unchecked"];
    const anyRule = findings
      .filter((f) => states.includes(f.state) && (!severity || f.severity === severity))
      .filter((f) => (!vendor || f.vendor === vendor) && (!soc || f.socs.includes(soc)))
      .filter(matching(search));
    // One row stands for a finding on each of its SoCs.
    const count = (rows) => sum(rows, (f) => (soc ? 1 : f.socs.length || 1));
    drawRules(listing, anyRule, count);
    const rows = anyRule.filter((f) => !rule || f.rule === rule);
    const status = plural(count(rows), "finding") + (rule && ` of ${rule}`);
    return { rows, status, draw: findingNode };
  }

  return new Listing("findings", select, {
    vendor: vendors.map(({ name }) => name),
    soc: distinct(findings.flatMap((f) => f.socs)).sort(),
  });
}

/** The counts by rule, as buttons that each switch a filter on or off. */
function drawRules(listing, findings, count) {
  const field = listing.form.elements.rule;
  const panel = listing.part(".rules");
  const rules = [...groupBy(findings, (f) => f.rule)]
    .map(([name, own]) => ({ name, severity: own[0].severity, total: count(own) }))
    .sort((a, b) => gravity(a) - gravity(b) || b.total - a.total);
  const buttons = rules.map(({ name, severity, total }) => {
    const button = element("button", name, " ", element(`b.${severity}`, number(total)));
    button.value = name;
    button.setAttribute("aria-pressed", name === field.value);
    button.addEventListener("click", () => {
      field.value = name === field.value ? "" : name;
      listing.changed();
      [...panel.children].find((redrawn) => redrawn.value === name)?.focus();
    });
    return button;
  });
  panel.replaceChildren(element("h3", "By rule"), ...buttons);
}

function findingNode(f) {
  const subject = [f.op, f.socs.join(", ")].filter(Boolean).join(" on ");
  const state = f.state === "unchecked" ? "not rechecked" : f.state;
  return element(
    "li.panel.finding",
    element(
      "p.head",
      element(`span.label.${f.severity}`, f.severity),
      state !== "known" && element(`span.label.${f.state}`, state),
      element("b", f.rule),
      element("span.quiet", [f.vendor, subject].filter(Boolean).join(" · ")),
    ),
    element("p", f.message),
    element("p.path", f.place),
    f.source && element("pre", f.source),
    f.see && element("p.quiet", element("b", "See: "), element("span.path", f.see)),
    f.help && element("p.quiet", element("b", "Help: "), f.help),
  );
}

function listMatrix(cells) {
  const byVendor = groupBy(cells, (cell) => cell.vendor);

  function select({ search, vendor, soc }, listing) {
    const own = (byVendor.get(vendor) ?? []).filter((cell) => !soc || cell.soc === soc);
    const socs = distinct(own.map((cell) => cell.soc)).sort();
    const titles = ["Op", ...socs, "Dtypes"].map((title) => heading("col", title));
    listing.part("thead").replaceChildren(element("tr", ...titles));
    const matches = matching(search);
    const rows = [...groupBy(own, (cell) => cell.op).values()]
      .filter((op) => op.some(matches))
      .sort((a, b) => (a[0].op < b[0].op ? -1 : 1));
    return { rows, status: plural(rows.length, "op"), draw: (op) => matrixRow(op, socs) };
  }

  return new Listing("matrix", select, {
    vendor: [...byVendor.keys()],
    soc: distinct(cells.map((cell) => cell.soc)).sort(),
  });
}

/** The dtypes that all of an op's SoCs share are listed once, then what some add. */
function matrixRow(cells, socs) {
  const dtypes = new Map(cells.map(({ soc, dtypes }) => [soc, dtypes ? dtypes.split(" ") : []]));
  const marks = socs.map((soc) => {
    if (!dtypes.has(soc)) return element("td.lacks", "–");
    return element("td.has", String(dtypes.get(soc).length || "✓"));
  });
  const socsWith = (dtype) => socs.filter((soc) => dtypes.get(soc)?.includes(dtype));
  const all = distinct([...dtypes.values()].flat());
  all.sort((a, b) => socsWith(b).length - socsWith(a).length);
  const lines = [...groupBy(all, (dtype) => socsWith(dtype).join(", "))].map(([where, names]) => {
    const shared = socsWith(names[0]).length === dtypes.size;
    return element("p", names.join(", "), !shared && element("span.quiet", ` only on ${where}`));
  });
  return element("tr", heading("row", cells[0].op), ...marks, element("td", ...lines));
}

function listTable(id, all) {
  const columns = Object.keys(all[0]);
  const draw = (row) => element("tr", ...columns.map((column) => element("td", row[column])));
  return new Listing(id, ({ search }) => {
    const rows = all.filter(matching(search));
    return { rows, status: plural(rows.length, "row"), draw };
  });
}

const data = JSON.parse(document.getElementById("data").textContent);
for (const name in data) data[name] = unpack(data[name]);
const { vendors, findings, ops, shadowed, torch } = data;
const listings = [
  listFindings(findings, vendors),
  ops.length && listMatrix(ops),
  shadowed.length && listTable("shadowed", shadowed),
  torch.length && listTable("torch", torch),
].filter(Boolean);
for (const listing of listings) listing.refresh();
for (const listing of listings) listing.followAddress();

// A link to the address already shown changes nothing by itself, but should still lead there.
addEventListener("click", ({ target }) => {
  if (target.closest("a")?.href !== location.href) return;
  for (const listing of listings) listing.followAddress();
});
