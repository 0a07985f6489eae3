// A Plotly figure is only data until Plotly's own script draws it, and no recorded script runs here.
// So points, lines and bars on one pair of axes are sketched, and any other figure is described.

const SKETCH = { width: 640, height: 300, left: 64, right: 24, top: 12, bottom: 44 };
const SKETCH_INKS = ["#636efa", "#ef553b", "#00cc96", "#ab63fa", "#ffa15a", "#19d3f3", "#ff6692"];
const SKETCH_POINTS = 20000;
const PACKINGS = {
  i1: Int8Array,
  u1: Uint8Array,
  i2: Int16Array,
  u2: Uint16Array,
  i4: Int32Array,
  u4: Uint32Array,
  f4: Float32Array,
  f8: Float64Array,
};

function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return made;
}

function unpack(values) {
  if (!values?.bdata) return values;
  const bytes = Uint8Array.from(atob(values.bdata), (byte) => byte.charCodeAt(0));
  return [...new PACKINGS[values.dtype](bytes.buffer)];
}

const titleOf = (part) => String(part?.title?.text ?? "");
const isPresent = (value) => value !== null && value !== undefined && !Number.isNaN(value);

function roundNumbers(low, high) {
  const power = 10 ** Math.floor(Math.log10((high - low) / 7));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= (high - low) / 7);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

// Numbers and dates go by their size, and anything else by its first appearance.
function makeAxis(values, from, to, margin) {
  const isDate = values.every((value) => /^\d{4}-\d\d-\d\d/.test(value));
  const isNumber = values.every((value) => typeof value === "number");
  const names = [...new Set(values)];
  const places = new Map(names.map((name, place) => [name, place]));
  const measure = (value) => (isNumber ? value : isDate ? Date.parse(value) : places.get(value));
  names.sort((one, other) => measure(one) - measure(other));
  const [low, high] = [measure(names[0]), measure(names.at(-1))];
  const room = (high - low || 1) * margin;
  const at = (value) =>
    from + ((to - from) * (measure(value) - low + room)) / (high - low + 2 * room);
  const ticks = [];
  for (const name of isNumber && high > low ? roundNumbers(low, high) : names) {
    if (
      ticks.length === 0 ||
      Math.abs(at(name) - at(ticks.at(-1))) > Math.abs(to - from) / (isNumber ? 12 : 7)
    )
      ticks.push(name);
  }
  const say = (value) =>
    isNumber ? String(Number(value.toPrecision(6))) : String(value).slice(0, isDate ? 10 : 12);
  const gaps = names.slice(1).map((name, place) => Math.abs(at(name) - at(names[place])));
  return { at, ticks, say, step: gaps.reduce((least, gap) => Math.min(least, gap), 80) };
}

function isSketchable({ data, layout }) {
  const isPlain = (trace) =>
    ["scatter", "scattergl", "bar"].includes(trace.type ?? "scatter") &&
    (trace.xaxis ?? "x") === "x" &&
    (trace.yaxis ?? "y") === "y" &&
    trace.y &&
    !trace.stackgroup &&
    !trace.base &&
    !(trace.type === "bar" && trace.orientation === "h");
  return (
    data.length > 0 &&
    data.every(isPlain) &&
    ![layout.xaxis?.type, layout.yaxis?.type].includes("log")
  );
}

// Each point is [x, y, the y at which its bar starts].
function pointsOf({ data, layout }) {
  const stacks = new Map();
  return data.map((trace) => {
    const xs = unpack(trace.x);
    const points = unpack(trace.y).map((y, place) => [xs ? xs[place] : place, y]);
    return points
      .filter((point) => point.every(isPresent))
      .map(([x, y]) => {
        if (trace.type !== "bar") return [x, y, y];
        const stack = `${layout.barmode === "relative" && y < 0} ${x}`;
        const base = stacks.get(stack) ?? 0;
        if (["relative", "stack"].includes(layout.barmode)) stacks.set(stack, base + y);
        return [x, base + y, base];
      });
  });
}

function drawTrace(trace, points, across, up, share) {
  if (trace.type === "bar") {
    const width = (across.step * 0.8) / share.of;
    const bars = points.map(
      ([x, y, base]) =>
        `M${across.at(x) - across.step * 0.4 + share.place * width} ${up.at(base)}V${up.at(y)}h${width}V${up.at(base)}z`,
    );
    return [shape("path", { d: bars.join(""), stroke: "none" })];
  }
  const mode = String(trace.mode ?? "lines");
  const spots = points.map(([x, y]) => `${across.at(x)} ${up.at(y)}`);
  return [
    mode.includes("lines")
      ? shape("polyline", { points: spots.join(" "), fill: "none", "stroke-width": 2 })
      : "",
    mode.includes("markers")
      ? shape("path", {
          d: spots.map((spot) => `M${spot}h0`).join(""),
          "stroke-width": 6,
          "stroke-linecap": "round",
        })
      : "",
  ];
}

function sketch(figure) {
  const { width, height, left, right, top, bottom } = SKETCH;
  const points = pointsOf(figure);
  const all = points.flat();
  if (all.length === 0 || all.length > SKETCH_POINTS) return null;
  const bars = figure.data.filter((trace) => trace.type === "bar");
  const xs = all.map(([x]) => x);
  const across = makeAxis(
    xs,
    left,
    width - right,
    bars.length ? Math.max(0.6 / new Set(xs).size, 0.04) : 0.04,
  );
  const up = makeAxis(
    all.flatMap(([, y, base]) => [y, base]),
    height - bottom,
    top,
    0.04,
  );
  const picture = shape("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", class: "sketch" });
  picture.append(
    shape("path", { d: `M${left} ${top}V${height - bottom}H${width - right}`, class: "axes" }),
    ...across.ticks.map((x) =>
      shape("text", { x: across.at(x), y: height - bottom + 16 }, across.say(x)),
    ),
    ...up.ticks.map((y) => shape("text", { x: left - 6, y: up.at(y) + 4, class: "up" }, up.say(y))),
    shape("text", { x: (left + width) / 2, y: height - 6 }, titleOf(figure.layout.xaxis)),
    shape(
      "text",
      { transform: `translate(12 ${height / 2}) rotate(-90)` },
      titleOf(figure.layout.yaxis),
    ),
  );
  const isGrouped = (figure.layout.barmode ?? "group") === "group";
  const legend = element("p");
  figure.data.forEach((trace, number) => {
    const ink = SKETCH_INKS[number % SKETCH_INKS.length];
    const share = isGrouped ? { place: bars.indexOf(trace), of: bars.length } : { place: 0, of: 1 };
    picture
      .appendChild(shape("g", { fill: ink, stroke: ink }))
      .append(...drawTrace(trace, points[number], across, up, share));
    if (trace.name) legend.appendChild(element("small", `■ ${trace.name} `)).style.color = ink;
  });
  return [picture, legend];
}

function showPlotly(holder) {
  const { data = [], layout = {} } = JSON.parse(holder.dataset.figure);
  const parts = isSketchable({ data, layout }) ? sketch({ data, layout }) : null;
  const kinds = [...new Set(data.map((trace) => trace.type ?? "scatter"))].join(", ");
  holder.prepend(element("b", titleOf(layout)), ...(parts ?? []));
  holder.lastChild.prepend(parts ? "This is a sketch. " : `It holds: ${kinds}. `);
}
