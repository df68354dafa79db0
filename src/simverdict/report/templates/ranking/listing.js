// Sorts, filters and searches all runs, and keeps only the rows in view in the document.
(() => {
  "use strict";
  const byId = (id) => document.getElementById(id);
  const { columns, standing, reason } = JSON.parse(byId("listing").textContent);
  const table = byId("runs"), headings = [...table.tHead.rows[0].cells];
  const names = columns[1].texts, lowered = names.map((name) => name.toLowerCase());
  const firstPage = table.tBodies[0].rows.length, collator = new Intl.Collator("en", { numeric: true });
  const textOf = (column, row) => column.texts[column.codes[row]];
  let order = names.map((_, row) => row), limit = firstPage;

  function sortBy(index, descending) {
    const { texts, codes } = columns[index], places = texts.map((_, code) => code);
    if (!headings[index].classList.contains("number")) {
      [...places].sort((a, b) => collator.compare(texts[a], texts[b])).forEach((code, place) => (places[code] = place));
    }
    // A run with no value stays last either way, and equal values keep the ranking's order.
    const keys = names.map((_, row) => (codes[row] >= 0 ? places[codes[row]] * (descending ? -1 : 1) : texts.length));
    order.sort((a, b) => keys[a] - keys[b] || a - b);
    headings.forEach((heading) => heading.removeAttribute("aria-sort"));
    headings[index].setAttribute("aria-sort", descending ? "descending" : "ascending");
  }

  function element(tag, className, text) {
    return Object.assign(document.createElement(tag), { className, textContent: text });
  }

  function rowOf(row) {
    const kind = textOf(standing, row), why = textOf(reason, row), line = element("tr", kind, "");
    columns.slice(0, why ? 2 : undefined).forEach((column, index) => {
      line.append(element("td", headings[index].className, textOf(column, row) ?? "–"));
    });
    line.cells[1].replaceChildren(element("bdi", "", names[row]), kind === "other" ? "" : element("span", "tag", kind));
    if (why) line.append(Object.assign(element("td", "reason", why.replaceAll("`", "")), { colSpan: columns.length - 2 }));
    return line;
  }

  function show() {
    const sought = byId("search").value.trim().toLowerCase(), kinds = byId("filter").value;
    const found = order.filter((row) => lowered[row].includes(sought) && (!kinds || kinds.includes(textOf(standing, row))));
    // A name that is part of many others must still come up when typed in full.
    if (sought) found.sort((a, b) => (lowered[b] === sought) - (lowered[a] === sought));
    table.tBodies[0].replaceChildren(...found.slice(0, limit).map(rowOf));
    const [shown, total] = [Math.min(limit, found.length), found.length].map((count) => count.toLocaleString("en"));
    const noun = (found.length < names.length ? "matching " : "") + (found.length === 1 ? "run" : "runs");
    byId("shown").textContent = found.length ? `${shown} of ${total} ${noun}.` : "No run matches.";
    byId("more").hidden = found.length <= limit;
  }

  headings.forEach((heading, index) => {
    const button = heading.querySelector("button");
    button.disabled = false;
    button.addEventListener("click", () => {
      sortBy(index, heading.getAttribute("aria-sort") === "ascending");
      show();
    });
  });
  for (const id of ["search", "filter"]) {
    byId(id).addEventListener("input", () => {
      limit = firstPage;
      show();
    });
  }
  byId("more").addEventListener("click", () => {
    limit += 100;
    show();
  });
  byId("extra").addEventListener("change", (event) => table.classList.toggle("all", event.target.checked));
  document.querySelector(".controls").hidden = false;
  show();
})();
