// The plots that a reader can zoom, drawn by BokehJS.
const INK = "#1b1f24", NOTE = "#57606a", RULE = "#a9b1ba";
const ON_TOUCH = matchMedia("(pointer: coarse)").matches;
Bokeh.logger.set_level("warn");

// Bokeh would take a label between dollar signs for TeX, and fetch what it needs to set that.
const { PlainText } = Bokeh.require("models/text/plain_text");

// Lines of at most `pixels` each, where the words allow it.
function wrapped(text, pixels) {
  const lines = [];
  for (const word of text.split(" ")) {
    if (lines.length && 7 * `${lines.at(-1)} ${word}`.length <= pixels) lines.push(`${lines.pop()} ${word}`);
    else lines.push(word);
  }
  return lines;
}

function newPlot({ xLabel, yLabel, zoom, ...options }) {
  // A finger that drags must still scroll the page.
  const tools = zoom && !ON_TOUCH ? [new Bokeh.BoxZoomTool({ dimensions: zoom })] : [];
  const plot = Bokeh.Plotting.figure({ output_backend: "svg", toolbar_location: null, outline_line_color: null, tools, ...options });
  for (const [axis, text] of [[plot.xaxes[0], xLabel], [plot.yaxes[0], wrapped(yLabel, options.height - 60).join("\n")]]) {
    axis.setv({
      axis_label: new PlainText({ text }), axis_label_text_font_style: "normal", axis_label_text_color: INK,
      major_label_text_color: NOTE, axis_line_color: RULE, major_tick_line_color: RULE, minor_tick_line_color: null,
    });
    axis.ticker.desired_num_ticks = axis === plot.xaxes[0] ? Math.ceil(options.width / 150) : 5;
  }
  plot.xgrid.visible = false;
  return plot;
}

// Plots, one under another, in a figure of the page.
class Stack {
  views = [];
  title = ""; // what is shown, for a drawing that leaves the page

  constructor(figure) {
    this.figure = figure;
    this.holder = figure.querySelector(".plots");
    this.readout = figure.querySelector(".readout");
    offerFigure(figure, () => this.drawing());
    // A plot has the width of the screen, so print gets a copy that shrinks to the paper.
    addEventListener("beforeprint", () => this.views.length && figure.querySelector(".printed").replaceChildren(this.drawing()));
  }

  // `read` gives the words for a place in a plot. `key` lists the lines, for a drawing that leaves the page.
  async show(plots, read, key = []) {
    this.key = key;
    this.holder.style.minHeight = `${plots.reduce((total, plot) => total + plot.height, 0)}px`;
    this.views.forEach((view) => view.remove());
    this.holder.replaceChildren();
    this.readout.replaceChildren();
    this.views = [];
    for (const plot of plots) {
      const place = this.holder.appendChild(element("div")), view = await Bokeh.Plotting.show(plot, place);
      place.onpointermove = place.onpointerdown = (event) => {
        const { left, top } = place.getBoundingClientRect(), { x_scale, y_scale } = view.frame;
        this.readout.textContent = read(x_scale.invert(event.clientX - left), y_scale.invert(event.clientY - top));
      };
      this.views.push(view);
      await view.ready;
    }
  }

  drawing() {
    const whole = svgElement("svg", {}), width = this.views[0].model.width;
    const font = { "font-family": "helvetica, sans-serif", "font-size": 12 }, title = wrapped(this.title, 0.9 * width);
    let height = 4 + 18 * title.length + (this.key.length ? 24 : 0), x = 10;
    whole.append(svgElement("rect", { width: "100%", height: "100%", fill: "white" }));
    title.forEach((line, at) => whole.appendChild(svgElement("text", { x: 10, y: 16 + 18 * at, "font-weight": "bold", ...font })).append(line));
    for (const { short, colour, dash } of this.key) {
      const length = 40 + 7.5 * short.length;
      if (x + length > width) [x, height] = [10, height + 20];
      const y = height - 12, name = svgElement("text", { x: x + 25, y: y + 4, ...font });
      name.append(short);
      whole.append(svgElement("path", { d: `M${x} ${y}h20`, stroke: colour, "stroke-width": 2, "stroke-dasharray": dash === "dashed" ? 4 : "none" }), name);
      x += length;
    }
    for (const view of this.views) {
      const part = new DOMParser().parseFromString(view.export("svg").ctx.get_serialized_svg(true), "image/svg+xml").documentElement;
      part.setAttribute("y", height);
      whole.append(part);
      height += view.model.height;
    }
    for (const [name, value] of Object.entries({ width, height, viewBox: `0 0 ${width} ${height}` })) whole.setAttribute(name, value);
    return whole;
  }
}

const DATE_LETTERS = { month: 7, quarter: 7, day: 10, week: 10, instant: 19 };
const written = (value, digits) => String(Number(value.toPrecision(digits))).replace("-", "−");
const spell = (series, x) => (series.step ? new Date(x).toISOString().slice(0, DATE_LETTERS[series.step]).replace("T", " ") : String(Number(x.toPrecision(8))));

function nearest(values, distanceOf) {
  let best = 0;
  for (let at = 1; at < values.length; at++) if (distanceOf(at) < distanceOf(best)) best = at;
  return best;
}

function extentOf(lists, keep) {
  let low = Infinity, high = -Infinity;
  for (const values of lists) {
    values.forEach((value, at) => {
      if (Number.isFinite(value) && keep(at)) [low, high] = [Math.min(low, value), Math.max(high, value)];
    });
  }
  return [low, high];
}

function padded([low, high], share, log = false) {
  if (low > high) return [1, 10];
  if (log) return padded([Math.log(low), Math.log(high)], share).map(Math.exp);
  const room = (high - low) * share || Math.abs(low) / 10 || 1;
  return [low - room, high + room];
}

// A line that is broken at gaps, with a dot for each point that would otherwise not show.
function trace(plot, series, values, colour, { dotted = false, joined = true, width = 1.3, dash = "solid" } = {}) {
  const breaks = new Set(series.breaks), x = [], y = [];
  values.forEach((value, at) => {
    if (breaks.has(at)) x.push(series.at[at]), y.push(NaN);
    x.push(series.at[at]), y.push(value);
  });
  const alone = y.flatMap((value, at) => (!Number.isNaN(value) && (dotted || !(Number.isFinite(y[at - 1]) || Number.isFinite(y[at + 1]))) ? [at] : []));
  const dots = plot.scatter({ x: alone.map((at) => x[at]), y: alone.map((at) => y[at]), size: alone.length > 300 ? 3 : 6, fill_color: colour, line_color: null });
  return joined ? plot.line({ x, y, line_color: colour, line_width: width, line_dash: dash }) : dots;
}

// Between a run's lower and upper values, in a piece for each unbroken stretch.
function band(plot, series, { lower, upper, colour }, log) {
  const cuts = [...new Set([0, ...series.breaks, series.at.length])], floor = (value) => (log ? Math.max(value, 1e-30) : value);
  const around = (there, back) => cuts.slice(1).map((end, at) => [...there.slice(cuts[at], end), ...back.slice(cuts[at], end).reverse()]);
  plot.patches({ xs: around(series.at, series.at), ys: around(lower.map(floor), upper.map(floor)), fill_color: colour, fill_alpha: 0.18, line_color: colour, line_alpha: 0.18 });
}

// The observations and `runs`, above the runs' errors. Each run has a name, a colour and values.
function seriesPlots(record, series, runs, log, width) {
  const { at, observed } = series, drawn = (values) => (log ? values.map((value) => (value > 0 ? value : NaN)) : values);
  const whole = padded(extentOf([at], () => true), series.profile || series.labels.length ? 0.03 : 0.005);
  // Each plot is a document of its own, and so needs a range of its own.
  const [range, twin] = [0, 1].map(() => new Bokeh.Range1d({ start: whole[0], end: whole[1] }));
  for (const [from, to] of [[range, twin], [twin, range]]) from.change.connect(() => to.setv({ start: from.start, end: from.end }));
  const shared = { width, x_axis_type: series.step ? "datetime" : "linear", min_border_left: 70, zoom: "width" };
  const upper = newPlot({ ...shared, x_range: range, height: 340, xLabel: "", yLabel: record.label, y_axis_type: log ? "log" : "linear", y_range: [1, 10] });
  const lower = newPlot({ ...shared, x_range: twin, height: 210, xLabel: series.name, yLabel: record.errorLabel, y_range: [-1, 1] });
  const levels = [observed, ...runs.map((run) => run.values)].map(drawn);
  const errors = runs.map((run) => run.values.map((value, point) => value - observed[point]));
  const ends = runs.flatMap((run) => (run.lower ? [run.lower, run.upper] : []));
  for (const run of runs.filter((each) => each.lower)) band(upper, series, run, log);
  if (series.bar) {
    const [y0, y1] = [-1, 1].map((way) => observed.map((value, point) => value + way * series.bar[point]));
    upper.segment({ x0: [...at], x1: [...at], y0: [...drawn(y0)], y1: [...drawn(y1)], line_color: RULE });
    ends.push(y0, y1);
  }
  const spanned = [...levels, ...ends.map(drawn)];
  runs.forEach((_, place) => {
    const index = runs.length - 1 - place, { colour, dash } = runs[index]; // the best on top
    trace(upper, series, levels[index + 1], colour, { dash });
    trace(lower, series, errors[index], colour, { dash, width: 1 });
  });
  trace(upper, series, levels[0], INK, { dotted: series.profile, joined: !series.profile, width: 1.1 });
  lower.add_layout(new Bokeh.Span({ location: 0, dimension: "width", line_color: INK, line_dash: "dashed" }));
  for (const plot of [upper, lower]) {
    for (const [left, right] of series.whole) plot.add_layout(new Bokeh.BoxAnnotation({ left, right, fill_color: "#56b4e9", fill_alpha: 0.15, line_color: null }));
    if (series.step) plot.xaxes[0].formatter.setv({ hours: "%m-%d %H:%M", days: "%Y-%m-%d", months: "%Y-%m" });
    if (series.labels.length) plot.xaxes[0].major_label_overrides = new Map(series.labels.map((text, point) => [at[point], new PlainText({ text })]));
  }
  if (log) upper.yaxes[0].formatter = new Bokeh.LogTickFormatter({ ticker: upper.yaxes[0].ticker, min_exponent: 5 });
  const fit = () => {
    const inView = (point) => at[point] >= range.start && at[point] <= range.end;
    const [low, high] = extentOf(errors, inView);
    for (const [plot, [start, end]] of [
      [upper, padded(extentOf(spanned, inView), 0.05, log)], [lower, padded([Math.min(low, 0), Math.max(high, 0)], 0.05)],
    ]) plot.y_range.setv({ start, end });
  };
  range.change.connect(fit);
  fit();
  const read = (x) => {
    const point = nearest(at, (each) => Math.abs(at[each] - x));
    const values = [{ short: "observed", values: observed }, ...runs].map((run) => `${run.short} ${written(run.values[point], series.digits)}`);
    return `${series.labels[point] ?? spell(series, at[point])}: ${values.join(" · ")}`;
  };
  return { plots: [upper, lower], range, whole, read };
}

// One run's errors, as an image or as places. `ranges` keeps the zoom from one run to the next.
function mapPlot(record, map, errors, title, ranges, palette, room) {
  const [left, right, bottom, top] = map.extent, frame = Math.min(room - 90, 480 / map.shape);
  const plot = newPlot({
    width: frame + 90, height: Math.round(frame * map.shape) + 150, min_border_left: 80, zoom: "both", ...ranges,
    xLabel: map.names[0], yLabel: map.names[1], title: new Bokeh.Title({ text: new PlainText({ text: title }) }),
  });
  const colours = new Bokeh.LinearColorMapper({ palette, low: -map.reach, high: map.reach, nan_color: "#dde1e6" });
  let pointAt;
  plot.ygrid.visible = false;
  if (map.xy) {
    const x = map.xy.slice(0, errors.length), y = map.xy.slice(errors.length);
    const source = new Bokeh.ColumnDataSource({ data: { x, y, errors } }), size = Math.min(Math.max(frame / Math.sqrt(x.length) / 1.5, 4), 12);
    plot.scatter({ x: { field: "x" }, y: { field: "y" }, source, size, line_color: RULE, line_width: 0.5, fill_color: { field: "errors", transform: colours } });
    pointAt = (across, up) => nearest(x, (at) => Math.hypot(x[at] - across, y[at] - up));
  } else {
    // Bokeh draws an image's first row at its least y.
    const [rows, across] = map.size, { ndarray } = Bokeh.require("core/util/ndarray");
    const rising = bottom < top ? errors.map((_, at) => errors[(rows - 1 - Math.floor(at / across)) * across + (at % across)]) : errors;
    const source = new Bokeh.ColumnDataSource({ data: { image: [ndarray(rising, { dtype: "float64", shape: map.size })] } });
    plot.image({ image: { field: "image" }, source, x: left, y: Math.min(bottom, top), dw: right - left, dh: Math.abs(top - bottom), color_mapper: colours });
    pointAt = (x, y) => (x < left || x >= right ? -1 : Math.floor(((top - y) / (top - bottom)) * rows) * across + Math.floor(((x - left) / (right - left)) * across));
  }
  plot.add_layout(new Bokeh.ColorBar({ color_mapper: colours, height: 10, title: new PlainText({ text: record.errorLabel }), title_text_font_style: "normal", major_tick_line_color: null }), "below");
  const read = (x, y) => {
    const error = errors[pointAt(x, y)];
    return Number.isFinite(error) ? `${map.names[0]} ${written(x, 6)}, ${map.names[1]} ${written(y, 6)}: ${written(error, 3)} ${record.units ?? ""}` : "";
  };
  return { plot, read };
}
