// Draws each chart with Vega-Lite, from the rows that the reader's choices select.

// Interpreted expressions, since the page's policy forbids eval. Level 1 logs only errors.
const EMBEDDING = { ast: true, renderer: "svg", actions: false, defaultStyle: false, logLevel: 1 };

function rowsOf(columns) {
  const entries = Object.entries(columns);
  return entries[0][1].values.map((_, row) =>
    Object.fromEntries(
      entries.map(([name, { texts, values }]) => [name, (texts ? texts[values[row]] : values[row]) ?? null]),
    ),
  );
}

function watch(figure) {
  const { spec, columns } = JSON.parse(figure.querySelector("script").textContent);
  const rows = rowsOf(columns);
  const holder = figure.querySelector(".chart");
  const choices = [...figure.closest("section").querySelectorAll("select")];
  const chosen = () => choices.map((choice) => choice.selectedOptions[0].textContent);
  let drawn, last;
  let queue = Promise.resolve();

  async function draw() {
    const [width, wanted] = [holder.clientWidth, chosen()];
    const state = JSON.stringify([width, wanted]);
    if (!width || state === last) return;
    last = state;
    const values = rows.filter((row) => choices.every(({ name }, i) => (row[name] ?? wanted[i]) === wanted[i]));
    drawn?.finalize();
    drawn = await vegaEmbed(holder, { ...spec, width, data: { values } }, EMBEDDING);
    // A finger leaves as soon as it lands, which hides the tooltip again.
    const { view } = drawn;
    view.addEventListener("click", (event, item) => view.tooltip().call(view, null, event, item, item?.tooltip));
    figure.classList.add("drawn");
  }

  const redraw = () => (queue = queue.then(draw).catch(reportError));
  choices.forEach((choice) => choice.addEventListener("change", redraw));
  new ResizeObserver(redraw).observe(holder);
  addEventListener("pageshow", () => setTimeout(redraw));
  addEventListener("beforeprint", redraw);
}

// At the width of paper, so that a printed chart is not a wide one shrunk.
addEventListener("beforeprint", () => document.body.classList.add("paper"));
addEventListener("afterprint", () => document.body.classList.remove("paper"));
document.querySelectorAll("figure").forEach(watch);
document.querySelectorAll(".figure .controls:has(select)").forEach((controls) => (controls.hidden = false));
