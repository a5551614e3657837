// A view with filters. Only the rows asked for are drawn, so the size of a run hardly matters.

const FIRST_ROWS = 30;
const MORE_ROWS = 100;

class Listing {
  /** `select(filters, listing)` gives `{ rows, status, draw }`: what matches, in words, drawn. */
  constructor(id, select) {
    this.section = document.getElementById(id);
    this.form = this.part("form");
    this.select = select;
    const choices = {
      vendor: [...vendors.keys()],
      soc: socNames,
      rule: distinct(data.findings.map((f) => f.rule)).sort(),
    };
    for (const [name, values] of Object.entries(choices)) {
      this.form.elements[name]?.append(...values.map((value) => new Option(value, value)));
    }
    this.form.addEventListener("submit", (event) => event.preventDefault());
    this.form.addEventListener("input", ({ target }) => this.changed(target));
    this.part("button.more").addEventListener("click", () => this.extend(MORE_ROWS));
    document.querySelector(`nav a[href="#${id}"]`).hidden = false;
  }

  part(selector) {
    return this.section.querySelector(selector);
  }

  get filters() {
    return Object.fromEntries(new FormData(this.form));
  }

  get drawn() {
    return this.part(".rows").childElementCount;
  }

  /** Sets every filter from the address. */
  open(wanted, count = FIRST_ROWS) {
    for (const field of this.form.querySelectorAll("[name]")) {
      const value = wanted.get(field.name) ?? "";
      // A link from an earlier night may name a rule or SoC that this run lacks.
      if (field.options && ![...field.options].some((option) => option.value === value)) {
        field.add(new Option(value, value));
      }
      field.value = value;
    }
    this.typingIn = null;
    this.refresh(count);
  }

  /** Each choice is a step for Back, and so is all that is typed into one field. */
  changed(field) {
    const write = field === this.typingIn ? "replaceState" : "pushState";
    history[write](null, "", address(this.section.id, this.filters));
    this.typingIn = field.options ? null : field;
    this.refresh(FIRST_ROWS);
  }

  refresh(count) {
    this.selected = this.select(this.filters, this);
    this.part("[role=status]").replaceChildren(element("span", this.selected.status));
    this.part(".rows").replaceChildren();
    this.extend(count);
  }

  extend(count) {
    const { rows, draw } = this.selected;
    this.part(".rows").append(...rows.slice(this.drawn, this.drawn + count).map(draw));
    this.part("button.more").hidden = this.drawn >= rows.length;
  }
}

/** A table with a search field and nothing more. */
function listTable(id, all) {
  const columns = Object.keys(all[0]);
  const draw = (row) => cellRow(columns.map((name) => (name === "op" ? opLink(row.op) : row[name])));
  return new Listing(id, ({ search }) => {
    const rows = all.filter(matching(search));
    return { rows, status: plural(rows.length, "row"), draw };
  });
}
