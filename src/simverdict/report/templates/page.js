// What every page can do: save its figures and tables, and print whole.
const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const button = (text, onclick) => element("button", { type: "button", onclick }, text);

// The inverses of packing.py.
function inflate(text) {
  const letters = atob(text), bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")));
}

async function unpackNumbers(text) {
  const planes = new Uint8Array(await inflate(text).arrayBuffer()), count = planes.length / 8;
  const bytes = new Uint8Array(planes.length);
  for (let plane = 0; plane < 8; plane++) {
    for (let at = 0; at < count; at++) bytes[8 * at + plane] = planes[plane * count + at];
  }
  return new Float64Array(bytes.buffer);
}

function runningSum(steps) {
  let total = 0;
  return Array.from(steps, (step) => (total += step));
}

function save(name, content) {
  const href = URL.createObjectURL(new Blob([content], { type: content.type ?? "application/octet-stream" }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

const PNG_WIDTH = 3000;

async function asPng(svg) {
  const image = element("img", { src: `data:image/svg+xml,${encodeURIComponent(svg)}` });
  await image.decode();
  const scale = Math.min(PNG_WIDTH / image.width, 4);
  const canvas = element("canvas", { width: image.width * scale, height: image.height * scale });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  return new Promise((done) => canvas.toBlob(done));
}

// `drawing` gives an <svg> element of its own.
function offerFigure(figure, drawing) {
  const name = figure.id.replace("figure-", ""), text = () => new XMLSerializer().serializeToString(drawing());
  const tools = element("p", { className: "tools" },
    button("SVG", () => save(`${name}.svg`, text())),
    button("PNG", async () => save(`${name}.png`, await asPng(text()))));
  figure.append(tools);
  return tools;
}

for (const figure of all("figure:has(> .scroll > svg)")) {
  const tools = offerFigure(figure, () => {
    const copy = figure.querySelector("svg").cloneNode(true);
    all(".marked", copy).forEach((mark) => mark.remove());
    copy.removeAttribute("style");
    return copy;
  });
  const enlarge = button("Enlarge", () => (enlarge.textContent = figure.classList.toggle("large") ? "Fit the screen" : "Enlarge"));
  enlarge.className = "enlarge";
  tools.append(enlarge);
}

// A cell as a spreadsheet should get it: a number as a number, and no text as a formula.
function plain(text) {
  text = text.replace(/\s+/g, " ").trim();
  if (/^[−-]?(\d{1,3}(,\d{3})+|\d+)(\.\d+)?(e[−+-]?\d+)?$/.test(text)) return text.replaceAll("−", "-").replaceAll(",", "");
  return text === "–" ? "" : /^[=+\-@]/.test(text) ? `'${text}` : text;
}

function headingOf(cell) {
  const units = cell.tagName === "TH" && cell.closest("thead") && cell.querySelector("small")?.textContent;
  return units ? `${cell.textContent.trim().slice(0, -units.length).trim()} (${units})` : cell.textContent;
}

const quoted = (text, separator) => (separator.test(text) ? `"${text.replaceAll('"', '""')}"` : text);

// The forms in which a cell holds several numbers, and what to add to the column's heading for each number.
const NUMBER = String.raw`([−-]?(?:\d[\d,]*(?:\.\d+)?(?:e[−+-]?\d+)?|∞))`;
const COMPOUNDS = [
  [String.raw`# [(\[]# to #[)\]]`, ["", "lower", "upper"]], ["# to #", ["from", "to"]],
  ["#(?: ± #| at its bound)(?: MC #)?", ["", "±", "Monte Carlo error"]],
].map(([form, parts]) => [new RegExp(`^${form.replaceAll("#", NUMBER)}$`), parts]);

// Rows in which each number has a column of its own. `numeric` says which columns are of numbers.
function oneNumberEach(rows, numeric) {
  const columns = rows[0].flatMap((heading, at) => {
    const cells = rows.slice(1).map((row) => (row[at] ?? "").replace(/\s+/g, " ").trim());
    const [form, parts] = (numeric[at] && COMPOUNDS.find(([each]) => cells.some((cell) => each.test(cell)))) || [];
    if (!form) return [[heading, ...cells]];
    // A range of one value is written as that value.
    const lone = (cell) => (parts[0] && new RegExp(`^${NUMBER}$`).test(cell) ? [cell, cell] : [cell]);
    const numbers = cells.map((cell) => cell.match(form)?.slice(1) ?? lone(cell));
    const [title, error] = heading.replace(/\s+/g, " ").trim().replace(/ \((± .*)\)$/, "\n$1").split("\n");
    const split = parts.map((part, which) => [part ? `${title}, ${(part === "±" && error) || part}` : title, ...numbers.map((each) => each[which] ?? "")]);
    return split.filter((column) => column.slice(1).some(Boolean));
  });
  return rows.map((_, row) => columns.map((column) => column[row]));
}

const asCsv = (rows) => rows.map((row) => `${row.map((cell) => quoted(plain(cell), /[,;"]/)).join(",")}\r\n`).join("");
const asTabs = (rows) => rows.map((row) => row.map((cell) => quoted(plain(cell), /"/)).join("\t")).join("\n");
const isShown = (cell) => getComputedStyle(cell).display !== "none";
const cellsOf = (row) => [...row.cells].flatMap((cell) => [headingOf(cell), ...Array(cell.colSpan - 1).fill("")]);
const isNumeric = (cell) => cell.matches(".number");
const wholeTables = new Map(); // for a table that shows only some of its rows, what gives them all

for (const [index, table] of all("table").entries()) {
  const rows = () => wholeTables.get(table)?.() ?? oneNumberEach([...table.rows].map(cellsOf), [...table.rows[0].cells].map(isNumeric));
  // The byte order mark tells Excel that the text is UTF-8.
  const download = button("CSV", () => save(`${table.id || `table_${index + 1}`}.csv`, `\ufeff${asCsv(rows())}`));
  (table.closest(".scroll") ?? table).after(element("p", { className: "tools" }, download));
  // On a phone, a stacked table names each value itself.
  const headings = table.matches(".stacked") ? cellsOf(table.tHead.rows[0]) : [];
  for (const row of table.tBodies[0].rows) headings.forEach((text, at) => (row.cells[at].dataset.label = text));
}

document.addEventListener("copy", (event) => {
  const selection = getSelection();
  const chosen = (node) => selection.containsNode(node, true);
  const tables = all("table").filter(chosen);
  if (tables.length !== 1 || all("h2, h3, p:not(.tools, .paging)").some(chosen)) return;
  const rows = [...tables[0].rows].filter(chosen).map((row) => [...row.cells].filter((cell) => chosen(cell) && isShown(cell)));
  if (rows.flat().length < 2) return;
  event.clipboardData.setData("text/plain", asTabs(rows.map((row) => row.map(headingOf))));
  event.preventDefault();
});

for (const text of all("[data-save]")) {
  const content = () => all("p, li", text).map((each) => each.textContent.replace(/\s+/g, " ").trim()).join("\n\n");
  text.after(element("p", { className: "tools" }, button("Text", () => save(text.dataset.save, `${content()}\n`))));
}

let openedForPrint = [];
addEventListener("beforeprint", () => (openedForPrint = all("details:not([open])")).forEach((each) => (each.open = true)));
addEventListener("afterprint", () => openedForPrint.forEach((each) => (each.open = false)));

// In a notebook's frame, a link to a section would load the notebook's own address.
for (const link of location.protocol === "about:" ? all("a[href^='#']") : []) {
  link.onclick = (event) => {
    event.preventDefault();
    byId(link.getAttribute("href").slice(1)).scrollIntoView();
  };
}
