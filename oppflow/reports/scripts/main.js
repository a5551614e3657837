// Shows the one view that the address names, with its filters: `#findings?rule=x`.

const OVERVIEW = ["vendors", "changes"];

const listings = [
  new Listing("findings", selectFindings),
  data.counts.length && new Listing("counts", selectCounts),
  opNames.length && new Listing("op", selectOp),
  data.ops.length && new Listing("matrix", selectMatrix),
  data.shadowed.length && listTable("shadowed", data.shadowed),
  data.torch.length && listTable("torch", data.torch),
].filter(Boolean);
const tabs = [...document.querySelectorAll("nav a:not([hidden])")];
let current;

function followAddress() {
  const [, wanted, query] = location.hash.match(/^#?([^?]*)\??(.*)/);
  const tab = tabs.find(({ hash }) => hash === `#${wanted}`) ?? tabs[0];
  const id = tab.hash.slice(1);
  const shown = OVERVIEW.includes(id) ? OVERVIEW : [id];
  for (const section of document.querySelectorAll("main > section")) {
    section.hidden = !shown.includes(section.id);
  }
  for (const other of tabs) other.ariaCurrent = other === tab ? "page" : null;
  tab.parentNode.scrollLeft = tab.offsetLeft - innerWidth / 3;
  current = listings.find(({ section }) => section.id === id);
  current?.open(new URLSearchParams(query), history.state?.drawn);
  if (history.state) scrollTo(0, history.state.top);
  else document.getElementById(id).scrollIntoView();
}

// Back returns to the row that the reader left, which the browser alone cannot do: it is not drawn.
history.scrollRestoration = "manual";
addEventListener("click", ({ target }) => {
  if (!target.closest("a")) return;
  history.replaceState({ top: scrollY, drawn: current?.drawn }, "");
});
addEventListener("popstate", followAddress);
document.getElementById("op-names").append(...opNames.map((op) => new Option(op, op)));
followAddress();
