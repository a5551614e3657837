// The support matrix: op by SoC, for all vendors.

const spellings = new Map(data.spellings.map(({ spelling, dtype }) => [spelling, dtype]));
const dtypeNamed = (word) => spellings.get(squashed(word.replace(/^dt_/i, "")));

for (const cell of data.ops) cell.dtypes = split(cell.dtypes, " ");

/** A word is a whole dtype if an op has that dtype, and else part of a name. */
function cellTest(word) {
  const dtype = dtypeNamed(word);
  const has = (cell) => cell.dtypes.some((own) => dtypeNamed(own) === dtype);
  if (dtype && data.ops.some(has)) return has;
  return ({ op, soc, vendor }) =>
    [op, soc, vendor].some((name) => squashed(name).includes(squashed(word)));
}

function selectMatrix({ search, vendor, soc }, listing) {
  const own = data.ops.filter((cell) => !vendor || cell.vendor === vendor).filter(holdsFor(soc));
  const socs = distinct(own.map((cell) => cell.soc)).sort();
  listing.part("thead").replaceChildren(titleRow(["Op", ...socs, "Dtypes"]));
  const tests = words(search).map(cellTest);
  const matches = (cell) => tests.every((test) => test(cell));
  const asked = words(search).map(opNamed);
  const isAsked = ([{ op }]) => asked.includes(op);
  const rows = [...groupBy(own, (cell) => `${cell.op}\n${cell.vendor}`).values()]
    .filter((cells) => cells.some(matches))
    .sort((a, b) => isAsked(b) - isAsked(a) || a[0].op.localeCompare(b[0].op, "en"));
  return { rows, status: plural(rows.length, "op"), draw: (cells) => matrixRow(cells, socs) };
}

/** The dtypes that all of an op's SoCs share are listed once, then what some add. */
function matrixRow(cells, socs) {
  const dtypes = new Map(cells.map(({ soc, dtypes }) => [soc, dtypes]));
  const marks = socs.map((soc) => {
    if (!dtypes.has(soc)) return element("td.lacks", "–");
    const mark = element("td.has", String(dtypes.get(soc).length || "✓"));
    mark.dataset.soc = soc;
    return mark;
  });
  const socsWith = (dtype) => socs.filter((soc) => dtypes.get(soc)?.includes(dtype));
  const all = distinct([...dtypes.values()].flat());
  all.sort((a, b) => socsWith(b).length - socsWith(a).length);
  const lines = [...groupBy(all, (dtype) => socsWith(dtype).join(", "))].map(([where, names]) => {
    const shared = socsWith(names[0]).length === dtypes.size;
    return element("p", names.join(", "), !shared && element("span.quiet", ` only on ${where}`));
  });
  const [{ op, vendor }] = cells;
  return element("tr", heading("row", opLink(op), vendorNote(vendor)), marks, element("td", lines));
}
