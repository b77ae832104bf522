"use strict";
// Draws each slicing's rows from its data. Users' values only ever become text nodes.

function element(tag, text, className) {
  const made = document.createElement(tag);
  made.textContent = text;
  if (className) made.className = className;
  return made;
}

function estimateCell(estimate) {
  const [value, ...aside] = estimate.split(" ");
  const cell = element("td", `${value} `, value === "undefined" ? "faint" : "");
  cell.append(element("span", aside.join(" "), "aside"));
  return cell;
}

function explore(root) {
  const part = (selector) => root.querySelector(selector);
  const { page, slices, views } = JSON.parse(part("script").textContent);
  const [metric, search, more] = ["select", "input", "button"].map(part);
  const isCount = [...root.querySelectorAll("th")].map((title) => title.matches(".count"));
  let shown = page;

  function line([slice, ...estimates]) {
    const [name, ...sizes] = slices[slice];
    const row = document.createElement("tr");
    row.append(element("td", name), ...sizes.map((size) => element("td", size, "count")));
    row.append(...estimates.map(estimateCell));
    return row;
  }

  function draw() {
    const view = views[metric.selectedIndex];
    const sought = search.value.trim().toLowerCase();
    const found = view.rows.filter(([slice]) => slices[slice][0].toLowerCase().includes(sought));
    const titles = view.header.map((text, i) => element("th", text, isCount[i] ? "count" : ""));
    part("thead tr").replaceChildren(...titles);
    part("tbody").replaceChildren(...found.slice(0, shown).map(line));
    part(".ranking").textContent = found.length ? view.ranking : "No slice matches.";
    more.hidden = found.length <= shown;
    more.textContent = `Show more (${(found.length - shown).toLocaleString("en")} left)`;
  }

  const show = (count) => {
    shown = count;
    draw();
  };
  metric.addEventListener("change", () => show(page));
  search.addEventListener("input", () => show(page));
  more.addEventListener("click", () => show(shown + Math.min(3 * shown, 500)));
  part(".controls").hidden = false;
  draw();
}

document.querySelectorAll(".explorer").forEach(explore);
