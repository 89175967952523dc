const PRINT_WIDTH = 660; // pixels, which fit on A4 and on Letter
const all = (selector) => [...document.querySelectorAll(selector)];

function draw(chart) {
  if (chart.data || chart.closest("details:not([open])")) return;
  const { data, layout } = JSON.parse(chart.nextElementSibling.textContent);
  Plotly.newPlot(chart, data, layout, { responsive: true, displayModeBar: false, showTips: false });
}

// A table that is cut off says which way the rest lies, since phones show no scroll bars.
function signpost(box) {
  const edge = box.getBoundingClientRect().right - box.scrollLeft + 1;
  const heads = [...box.querySelectorAll("th")].filter((head) => head.getBoundingClientRect().right > edge);
  const signs = [];
  if (heads.length) signs.push(`Scroll sideways for ${heads.map((head) => head.textContent).join(", ")} →`);
  if (box.scrollHeight > box.clientHeight + 1) signs.push(`Scroll down for all ${box.querySelector("tbody").rows.length} rows ↓`);
  Object.assign(box.previousElementSibling, { textContent: signs.join(" "), hidden: !signs.length });
}

function refresh() {
  all(".chart").forEach(draw);
  all(".table").forEach(signpost);
}

const names = new Intl.Collator(undefined, { numeric: true });

// Settings and some names of series are numbers in text, such as 0.5% or -3.
function numberIn(cell) {
  const text = cell.dataset.n ?? cell.textContent.replace(/%$/, "e-2");
  return text.trim() ? Number(text.replace(/^(-?)inf$/, "$1Infinity")) : NaN;
}

function sortBy(head) {
  const sign = head.ariaSort === "ascending" ? -1 : 1;
  const body = head.closest("table").tBodies[0];
  const compare = (a, b) => {
    const [x, y] = [a, b].map(numberIn);
    if (isNaN(x) && isNaN(y)) return sign * names.compare(a.textContent, b.textContent);
    return isNaN(x) - isNaN(y) || sign * ((x > y) - (x < y)); // words and blanks go last
  };
  body.append(...[...body.rows].sort((a, b) => compare(a.cells[head.cellIndex], b.cells[head.cellIndex])));
  for (const other of head.parentNode.cells) other.ariaSort = null;
  head.ariaSort = sign > 0 ? "ascending" : "descending";
}

let folded = null; // while printing: what to fold again

function setPrinting(printing) {
  if (printing === Boolean(folded)) return;
  const parts = folded ?? all("details:not([open])");
  folded = printing ? parts : null;
  for (const part of parts) part.open = printing;
  refresh();
  for (const chart of all(".chart").filter((each) => each.data)) {
    Plotly.relayout(chart, { width: printing ? PRINT_WIDTH : null, autosize: !printing });
  }
}

addEventListener("beforeprint", () => setPrinting(true));
addEventListener("afterprint", () => setPrinting(false));
matchMedia("print").addEventListener("change", (event) => setPrinting(event.matches));
addEventListener("resize", refresh);
for (const chart of all(".chart")) {
  // Plotly would take a swipe for a zoom. A tap still reaches it, as a mouse's hover.
  chart.addEventListener("touchstart", (event) => event.stopPropagation(), { capture: true, passive: true });
}
for (const head of all("th")) head.addEventListener("click", () => sortBy(head));
for (const part of all("details")) part.addEventListener("toggle", refresh);
for (const link of all("td a")) {
  link.addEventListener("click", (event) => {
    event.preventDefault(); // in a notebook's frame, the link would load the notebook
    const part = document.getElementById(link.hash.slice(1));
    part.open = true;
    part.scrollIntoView();
  });
}
refresh();
