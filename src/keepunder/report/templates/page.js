function draw(chart) {
  if (chart.data || chart.closest("details:not([open])")) return;
  const { data, layout } = JSON.parse(chart.nextElementSibling.textContent);
  Plotly.newPlot(chart, data, layout, { responsive: true, displayModeBar: false, showTips: false });
}

function drawAll() {
  document.querySelectorAll(".chart").forEach(draw);
}

const names = new Intl.Collator(undefined, { numeric: true });

function sortBy(head) {
  const sign = head.ariaSort === "ascending" ? -1 : 1;
  const body = head.closest("table").tBodies[0];
  const compare = (a, b) => {
    if (a.dataset.n === undefined || b.dataset.n === undefined) return sign * names.compare(a.textContent, b.textContent);
    return isNaN(a.dataset.n) - isNaN(b.dataset.n) || sign * (a.dataset.n - b.dataset.n); // blanks go last
  };
  body.append(...[...body.rows].sort((a, b) => compare(a.cells[head.cellIndex], b.cells[head.cellIndex])));
  for (const other of head.parentNode.cells) other.ariaSort = null;
  head.ariaSort = sign > 0 ? "ascending" : "descending";
}

for (const head of document.querySelectorAll("th")) head.addEventListener("click", () => sortBy(head));
for (const part of document.querySelectorAll("details")) part.addEventListener("toggle", drawAll);
for (const link of document.querySelectorAll("td a")) {
  link.addEventListener("click", (event) => {
    event.preventDefault(); // in a notebook's frame, the link would load the notebook
    const part = document.getElementById(link.hash.slice(1));
    part.open = true;
    part.scrollIntoView();
  });
}
drawAll();
