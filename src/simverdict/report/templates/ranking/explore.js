// Lets the reader choose a record, the runs to lay over it, and the stretch to see. explorer.py writes the data.
const explorer = JSON.parse(byId("explorer").textContent), { records } = explorer;
const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#7a5230", "#e69f00", "#56b4e9", "#8c959f"];
const MARKED = getComputedStyle(document.body).getPropertyValue("--marked").trim();
const OBSERVED = { short: "Observed", colour: INK, dash: "solid" };
const PLACES = ["target", "site", "period", "lead"], EVENT_POINTS = 45, MOST_YEARS = 200;
const seriesStack = new Stack(byId("figure-closer_series")), mapStack = new Stack(byId("figure-closer_map"));
const looking = (state.looking ??= { record: 0, laid: records[0].rows.slice(0, records[0].series?.profile ? 5 : 2), run: records[0].rows[0], log: false, span: null });
const record = () => records[looking.record];
const runOf = (row) => ({ ...explorer.runs[row], ...(row === state.chosen && { colour: MARKED, dash: "solid" }) });
const swatch = ({ colour, dash }) => element("i", { className: "swatch", style: `border-top: 3px ${dash} ${colour}` });
let shown = null, mapRanges = null, drawing = Promise.resolve();

// Each drawing waits for the one before.
function look(changes, ...draws) {
  Object.assign(looking, changes);
  remember();
  byId("explore").ariaBusy = true;
  const last = (drawing = drawing.then(async () => {
    showChoices();
    for (const draw of draws) await draw();
    if (drawing === last) byId("explore").ariaBusy = false;
  }));
  return last;
}

function fillSelect(select, options, value) {
  select.replaceChildren(...options.map(([key, text]) => element("option", { value: key }, text)));
  select.value = value;
}

function showChoices() {
  const { rows, tables, units, pooled } = record();
  for (const place of PLACES) {
    const among = records.filter((each) => place === "target" || each.target === record().target);
    const found = [...new Set(among.filter((each) => place === "target" || place === "site" || each.site === record().site).map((each) => each[place]))];
    fillSelect(byId(place), found.sort(collator.compare).map((name) => [name, name]), record()[place]);
    byId(place).parentElement.hidden = !record()[place];
  }
  if (!rows.includes(looking.run)) looking.run = rows[0];
  fillSelect(byId("run"), rows.map((row) => [row, explorer.runs[row].name + explorer.runs[row].leads]), looking.run);
  for (const box of all("#laid input")) {
    box.checked = looking.laid.includes(Number(box.value));
    box.parentElement.hidden = !rows.includes(Number(box.value));
    box.nextElementSibling.replaceWith(swatch(runOf(Number(box.value))));
  }
  byId("log").checked = looking.log;
  byId("pooled").hidden = !pooled;
  all("#worst .units, #parts .units").forEach((each) => (each.textContent = units ?? ""));
  const events = record().events[rows.indexOf(looking.run)];
  for (const [name, lines] of Object.entries(tables[rows.indexOf(looking.run)])) {
    byId(name).tBodies[0].replaceChildren(...lines.map(([first, ...numbers], at) => element("tr", {},
      element("th", {}, name === "worst" && events[at] >= 0 ? button(first, () => zoomToEvent(events[at])) : first),
      ...numbers.map((text) => element("td", { className: "number" }, text)))));
  }
}

const whereIs = ({ target, site, period, lead }) => [[[target, site].filter(Boolean).join(" at "), period].filter(Boolean).join(" in "), lead && `${lead} ahead`].filter(Boolean).join(", ");

async function drawSeries() {
  const packed = record().series, { figure, holder } = seriesStack;
  if ((figure.hidden = !packed)) return;
  const layer = (name) => packed.layers[name] && unpackNumbers(packed.layers[name]);
  const series = { ...packed, at: await unpackNumbers(packed.at), observed: await layer("observed"), bar: await layer("bar") };
  const laid = record().rows.filter((row) => looking.laid.includes(row));
  const runs = await Promise.all(laid.map(async (row) => ({
    ...runOf(row), values: await layer(row), lower: await layer(`${row} lower`), upper: await layer(`${row} upper`),
  })));
  shown = { series, ...seriesPlots(record(), series, runs, looking.log, holder.clientWidth) };
  const dropped = looking.log && [series.observed, ...runs.map((run) => run.values)].some((values) => values.some((value) => value <= 0));
  const bands = new Set(laid.flatMap((row) => series.bands[row] ?? []));
  const banded = bands.size ? ` A band is a run's ${[...bands].join(" or ").toLowerCase()}.` : "";
  const title = whereIs(record());
  figure.querySelector(".about").textContent = `${title && `This is ${title}.`}${series.note}${banded}${dropped ? " A log axis leaves out values that are zero or less." : ""}`;
  shown.range.change.connect(showSpan);
  offerYears();
  zoom(...(looking.span ?? shown.whole));
  showSpan();
  await seriesStack.show(shown.plots, shown.read, [OBSERVED, ...runs]);
}

function showSpan() {
  const { series, range, whole } = shown, [first, last] = extentOf([series.at], () => true);
  looking.span = range.start > whole[0] || range.end < whole[1] ? [range.start, range.end] : null;
  byId("from").value = spell(series, Math.max(range.start, first));
  byId("to").value = spell(series, Math.min(range.end, last));
  const inView = extentOf([series.at], (point) => series.at[point] >= range.start && series.at[point] <= range.end);
  const span = inView[0] <= inView[1] && !series.labels.length ? inView.map((end) => spell(series, end)).join(" to ") : "";
  seriesStack.title = [whereIs(record()), span && (series.step ? span : `${series.name} ${span}`)].filter(Boolean).join(", ");
  for (const each of all("#years button")) each.ariaPressed = String(endsOf(Number(each.textContent))) === String([range.start, range.end]);
  remember();
}

// The part of a year that the record covers.
function endsOf(year) {
  const start = (of) => (shown.series.step ? new Date(0).setUTCFullYear(of) : of);
  return [Math.max(start(year), shown.whole[0]), Math.min(start(year + 1) - (shown.series.step ? 1 : 1e-6), shown.whole[1])];
}

// A button for each year that has values, if there are several years and they hold more than one value each.
function offerYears() {
  const { at, step, inYears } = shown.series;
  const years = step || inYears ? [...new Set(Array.from(at, (x) => (step ? new Date(x).getUTCFullYear() : Math.floor(x))))] : [];
  byId("years").hidden = years.length < 2 || years.length > MOST_YEARS || at.length < 2 * years.length;
  const show = ([start, end]) => () => shown.range.setv({ start, end });
  byId("years").replaceChildren(...(byId("years").hidden ? [] : years.map((year) => button(String(year), show(endsOf(year))))));
}

// Within the record, and keeping the length where that is possible.
function zoom(start, end) {
  const [first, last] = shown.whole, length = Math.min(end - start, last - first);
  start = Math.max(Math.min(start, last - length), first);
  if (length > 0) shown.range.setv({ start, end: Math.min(start + length, last) });
}

// A year or a month stands for its first moment or, as an end, for its last.
function parse(text, isEnd) {
  if (!shown.series.step) return text.trim() ? Number(text.replace("−", "-")) : NaN;
  const [date, time = "00:00"] = text.trim().split(/[ T]/);
  if (!/^\d{4}(-\d\d){0,2}$/.test(date)) return NaN;
  const moment = new Date(`${`${date}-01-01`.slice(0, 10)}T${time}Z`), months = { 4: 12, 7: 1 }[date.length];
  return isEnd && months ? moment.setUTCMonth(moment.getUTCMonth() + months) - 1 : moment.getTime();
}

function zoomToEvent(point) {
  const { at } = shown.series, near = [at[Math.max(point - EVENT_POINTS, 0)], at[Math.min(point + EVENT_POINTS, at.length - 1)]];
  look({ laid: [...new Set([...looking.laid, looking.run])], span: near.sort((a, b) => a - b) }, drawSeries);
  seriesStack.figure.scrollIntoView();
}

async function drawMap() {
  const packed = record().map, { figure, holder } = mapStack;
  if ((figure.hidden = !packed)) return;
  const map = { ...packed, xy: packed.xy && (await unpackNumbers(packed.xy)) }, [left, right, bottom, top] = map.extent;
  const ends = mapRanges?.map(({ start, end }) => [start, end]) ?? [[left, right], [bottom, top]].map((each) => (map.xy ? padded(each, 0.05) : each));
  mapRanges = ends.map(([start, end]) => new Bokeh.Range1d({ start, end }));
  const errors = await unpackNumbers(map.layers[looking.run]), ranges = { x_range: mapRanges[0], y_range: mapRanges[1] };
  const { plot, read } = mapPlot(record(), map, errors, explorer.runs[looking.run].short, ranges, explorer.palette, holder.clientWidth);
  figure.querySelector(".about").textContent = map.note;
  mapStack.title = [whereIs(record()), record().span].filter(Boolean).join(", ");
  await mapStack.show([plot], read);
}

for (const place of PLACES) {
  byId(place).onchange = () => {
    // Of the records that have the choice, that which keeps most of the others.
    const likeness = (each) => (each[place] === byId(place).value ? 1 + 4 * (each.target === record().target) + 2 * (each.site === record().site) + (each.period === record().period) + (each.lead === record().lead) : 0);
    mapRanges = null;
    look({ record: nearest(records, (at) => -likeness(records[at])), span: null }, drawSeries, drawMap);
  };
}
byId("laid").append(element("span", {}, swatch(OBSERVED), OBSERVED.short));
Object.entries(explorer.runs).forEach(([row, run], place) => {
  Object.assign(run, { colour: COLOURS[place % COLOURS.length], dash: place < COLOURS.length ? "solid" : "dashed" });
  const onchange = () => look({ laid: all("#laid input:checked").map((box) => Number(box.value)) }, drawSeries);
  const box = element("input", { type: "checkbox", value: row, autocomplete: "off", onchange });
  byId("laid").append(element("label", { title: run.name }, box, swatch(run), element("bdi", {}, run.short), element("span", { className: "aside" }, run.leads)));
});
byId("log").onchange = () => look({ log: byId("log").checked }, drawSeries);
byId("run").onchange = () => look({ run: Number(byId("run").value) }, drawMap);
for (const [id, step] of [["previous-run", -1], ["next-run", 1]]) {
  byId(id).onclick = () => {
    const { rows } = record();
    look({ run: rows.at((rows.indexOf(looking.run) + step) % rows.length) }, drawMap);
  };
}
for (const [id, [start, end]] of Object.entries({ "zoom-in": [0.3, 0.7], "zoom-out": [-0.75, 1.75], earlier: [-0.8, 0.2], later: [0.8, 1.8] })) {
  byId(id).onclick = () => zoom(...[start, end].map((share) => shown.range.start + share * (shown.range.end - shown.range.start)));
}
byId("whole").onclick = () => zoom(...shown.whole);
byId("whole-map").onclick = () => ((mapRanges = null), look({}, drawMap));
for (const id of ["from", "to"]) {
  byId(id).onchange = () => {
    const [start, end] = [parse(byId("from").value), parse(byId("to").value, true)];
    byId("span-fault").textContent = start < end ? "" : `Give a start before an end, as in ${spell(shown.series, shown.series.at[0])}.`;
    if (start < end) zoom(Math.max(start, shown.whole[0]), Math.min(end, shown.whole[1]));
  };
}
addEventListener("choose", () => {
  if (record().rows.includes(state.chosen)) look({ run: state.chosen, laid: [...new Set([...looking.laid, state.chosen])] }, drawSeries, drawMap);
  else look({}, drawSeries);
});
let drawnWidth = innerWidth;
addEventListener("resize", () => drawnWidth !== innerWidth && ((drawnWidth = innerWidth), look({}, drawSeries, drawMap)));
await look({}, drawSeries, drawMap);
