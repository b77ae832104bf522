// Search, sorting and paging for a table that the page holds as data.
// Users' values only ever become text nodes.

function element(tag, text, className) {
  const made = document.createElement(tag);
  made.textContent = text;
  if (className) made.className = className;
  return made;
}

// Without case, accents and spaces of any kind, so that "istanbul" finds "İstanbul".
const folded = (text) =>
  text.normalize("NFKD").toUpperCase().replace(/[\p{M}\p{Cf}\s]/gu, "");

const written = (count) => count.toLocaleString("en");
const collator = new Intl.Collator("en", { numeric: true });
const isBlank = (text) => ["", "undefined", "none"].includes(text);
const numberOf = (text) => Number(text.replace(/[,%<]/g, "").replace("inf", "Infinity"));
const lowerEnd = (text) => numberOf(/^[[(]([^,]+), /.exec(text)?.[1] ?? "none"); // of a bin
const compareTexts = (a, b) => lowerEnd(a) - lowerEnd(b) || collator.compare(a, b);

function explore(root) {
  const part = (selector) => root.querySelector(selector);
  const { page, long, header, isCount, rows, views } = JSON.parse(part("script").textContent);
  const [metric, search, more] = ["select", "input", ".foot button"].map(part);
  const isCut = root.closest("section").querySelector(".rest");
  const textOf = (row, column) => rows[row][column].split("\t", 1)[0];
  const isNumeric = header.map((_, column) =>
    rows.every((_, row) => isBlank(textOf(row, column)) || !isNaN(numberOf(textOf(row, column)))),
  );
  const names = rows.map((cells) =>
    cells.filter((_, column) => !column || !isNumeric[column]).map(folded).join("\t"),
  );
  let shown = page;
  let sorting = null; // {place among the view's columns, sign}

  function sorted(found, column, sign) {
    const keyed = found.map((row) => ({ row, text: textOf(row, column) }));
    const compare = isNumeric[column] ? (a, b) => numberOf(a) - numberOf(b) : compareTexts;
    keyed.sort((a, b) => isBlank(a.text) - isBlank(b.text) || sign * compare(a.text, b.text) || 0);
    return keyed.map(({ row }) => row);
  }

  function title(column, place) {
    const cell = element("th", "", isCount[column] ? "count" : "");
    const button = cell.appendChild(element("button", ""));
    // A long name wraps best after an underscore.
    button.append(...header[column].split(/(?<=_)/).flatMap((piece) => [piece, element("wbr", "")]));
    const sign = sorting?.place === place ? sorting.sign : 0;
    cell.scope = "col";
    if (sign) cell.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    cell.addEventListener("click", () => {
      sorting = sign < 0 ? null : { place, sign: sign ? -1 : 1 };
      show(page);
      root.querySelectorAll("th button")[place].focus();
    });
    button.title = "Sort by this column";
    return cell;
  }

  function cell(row, column) {
    const [text, aside, tone = ""] = rows[row][column].split("\t");
    const made = element("td", "", `${tone} ${isCount[column] ? "count" : ""}`.trim());
    made.dataset.label = header[column];
    if (text) made.append(element("span", text, text.length > long ? "long" : ""));
    if (aside) made.append(" ", element("span", aside, "aside"));
    return made;
  }

  function show(count) {
    shown = count;
    const view = views[metric?.selectedIndex ?? 0];
    const sought = search.value.split(/[\s,]+/).map(folded).filter(Boolean);
    let found = view.rows.filter((row) => sought.every((word) => names[row].includes(word)));
    let order = view.order;
    const column = view.columns[sorting?.place];
    if (column !== undefined) {
      found = sorted(found, column, sorting.sign);
      order &&= `By ${header[column]}, ${sorting.sign > 0 ? "lowest" : "highest"} first.`;
    }
    const lines = found.slice(0, shown).map((row) => {
      const line = element("tr", "");
      line.append(...view.columns.map((column) => cell(row, column)));
      return line;
    });
    part("thead tr").replaceChildren(...view.columns.map(title));
    part("tbody").replaceChildren(...lines);
    part(".order").textContent = order;
    more.hidden = found.length <= shown;

    const words = [];
    if (sought.length) words.push(`${written(found.length)} of ${written(rows.length)} rows match.`);
    if (sought.length && isCut) words.push("What you seek may be among those that this page leaves out.");
    if (!more.hidden) words.push(`Showing ${written(shown)} of ${written(found.length)} rows.`);
    part(".shown").textContent = words.join(" ");
  }

  metric?.addEventListener("change", () => show(page));
  search.addEventListener("input", () => show(page));
  more.addEventListener("click", () => show(shown + Math.min(3 * shown, 500)));
  // After Back, a browser may put the reader's choices into the controls with no event.
  addEventListener("pageshow", () => setTimeout(() => show(shown)));
  part(".controls").hidden = false;
  show(page);
}

document.querySelectorAll(".explorer").forEach(explore);
