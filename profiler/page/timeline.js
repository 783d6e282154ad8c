// The engines' lanes, the DRAM rate and the SRAM in use, over one axis of time.

// Heights in pixels.
const LANE_HEIGHT = 24;
const PANEL_HEIGHT = 110;
const PANEL_GAP = 40;
const TIMELINE_MARGIN = {l: 104, r: 12, t: 6, b: 46};
const CORE_COLOURS = ["#16213a", "#3d9bc4", "#9a8a2c", "#a5564a"];

const timeline = {chart: element("div.chart"), caption: element("span.name.last"), focus: null};
const coreColour = (core) => CORE_COLOURS[core % CORE_COLOURS.length];
const coreKey = (core) => colourKey({label: `Core ${core}`, colour: coreColour(core)});
const sramUnit = profile.machine.sram_bytes < 2 ** 21 ? ["KiB", 2 ** 10] : ["MiB", 2 ** 20];

// The last bin is repeated, so that its step reaches the end of the run.
function stepTrace(values, yaxis, color) {
  const x = [...profile.timeline.time, profile.cycles];
  const line = {shape: "hv", width: 1.2, color};
  return {type: "scatter", mode: "lines", x, y: [...values, values.at(-1)], yaxis, line};
}

function timelineTraces() {
  const {dram_rate: rates, sram} = profile.timeline;
  const {colour} = BOUNDS.dram;
  const inUnits = (sizes) => sizes.map((size) => size / sramUnit[1]);
  return [
    lanesTrace([0, profile.cycles]),
    {...stepTrace(rates, "y2", colour), fill: "tozeroy", fillcolor: `${colour}33`},
    ...sram.map((sizes, core) => stepTrace(inUnits(sizes), "y3", coreColour(core))),
  ];
}

// A panel under the lanes, with its heading and a dashed line at the most that the machine has.
function panel(yref, domain, heading, limit, limitText) {
  const above = (text, x, xanchor) =>
    annotation(text, {xref: "paper", yref: "paper", x, xanchor, y: domain[1], yanchor: "bottom"});
  return {
    axis: axis({domain, range: [0, 1.06 * limit], fixedrange: true, nticks: 5}),
    line: {type: "line", xref: "paper", x0: 0, x1: 1, yref, y0: limit, y1: limit, line: LIMIT_LINE},
    notes: [above(heading, 0, "left"), above(limitText, 1, "right")],
  };
}

function lanesAxis(domain) {
  const {lanes} = profile.timeline;
  const ticks = {tickvals: lanes.map((_, index) => index), ticktext: lanes.map(laneLabel)};
  return axis({
    domain, range: [lanes.length - 0.5, -0.5], fixedrange: true, showgrid: false,
    ticklabelstandoff: 6, ticks: "", ...ticks,
  });
}

function linesBetweenCores() {
  const {lanes} = profile.timeline;
  const line = {color: "#c6cdd9", width: 1};
  return lanes.flatMap(({core}, index) => (index > 0 && core !== lanes[index - 1].core
    ? {type: "line", xref: "paper", x0: 0, x1: 1, y0: index - 0.5, y1: index - 0.5, line}
    : []));
}

function timelineLayout() {
  const {dram_bytes_per_cycle: rate, sram_bytes: capacity} = profile.machine;
  const step = PANEL_HEIGHT + PANEL_GAP;
  const height = 2 * step + LANE_HEIGHT * profile.timeline.lanes.length;
  const domain = (index) => [index * step / height, (index * step + PANEL_HEIGHT) / height];
  const dram = panel("y2", domain(1), "DRAM rate, bytes a cycle", rate, `limit: ${rounded(rate)}`);
  const sram = panel("y3", domain(0), `SRAM in use on each core, ${sramUnit[0]}`,
    capacity / sramUnit[1], `capacity: ${bytes(capacity)}`);
  return {
    height: height + TIMELINE_MARGIN.t + TIMELINE_MARGIN.b,
    margin: TIMELINE_MARGIN,
    hovermode: "x",
    xaxis: axis({
      anchor: "y3", title: axisTitle("Cycle"), range: [0, profile.cycles], tickformat: ",d",
      minallowed: 0, maxallowed: profile.cycles,
    }),
    yaxis: lanesAxis([2 * step / height, 1]),
    yaxis2: dram.axis,
    yaxis3: sram.axis,
    shapes: [dram.line, sram.line, ...linesBetweenCores()],
    annotations: [...dram.notes, ...sram.notes],
  };
}

function binFacts(index) {
  const {time, dram_rate: rates, sram} = profile.timeline;
  const bin = Math.min(index, time.length - 1);
  const sizes = sram.map((values, core) => [`SRAM, core ${core}`, bytes(values[bin])]);
  return facts(`From cycle ${whole(time[bin])}`,
    {DRAM: `${rounded(rates[bin])} bytes a cycle`, ...Object.fromEntries(sizes)});
}

function timelineFacts({data, customdata, pointIndex}) {
  if (data.type !== "heatmap") return binFacts(pointIndex);
  const layer = profile.layers[customdata];
  return layer && layerFacts(layer);
}

function resampleTimeline() {
  const parts = Object.entries(sampleLanes(timeline.chart.layout.xaxis.range, timeline.focus));
  Plotly.restyle(timeline.chart, Object.fromEntries(parts.map(([key, it]) => [key, [it]])), 0);
}

function setFocus(name, layers) {
  timeline.focus = layers && new Set(layers);
  timeline.caption.textContent = name;
}

function showWholeRun() {
  setFocus("", null);
  Plotly.relayout(timeline.chart, {"xaxis.range": [0, profile.cycles]});
}

// Zooms in on a layer or a region, and fades the other layers.
function showInTimeline({name, start, end, layers = [name]}) {
  if (!timeline.chart.isConnected) return;
  const margin = Math.max(5, (end - start) / 4);
  const range = [Math.max(0, start - margin), Math.min(profile.cycles, end + margin)];
  setFocus(name, layers);
  Plotly.relayout(timeline.chart, {"xaxis.range": range});
  byId("timeline").scrollIntoView();
}

function layerLink(name) {
  const layer = layersByName.get(name);
  if (!layer) return nameText(name);
  return withTooltip(button("name", name, () => showInTimeline(layer)), () => layerFacts(layer));
}

function showTimeline() {
  const {lanes, sram} = profile.timeline;
  if (profile.cycles === 0 || lanes.length === 0) {
    return fillSection("timeline", emptyNote("No engine has any work."));
  }
  const reset = button("action", "Whole run", showWholeRun);
  const cores = [element("span.hint", "SRAM of"), ...sram.map((_, core) => coreKey(core))];
  fillSection("timeline",
    element("div.toolbar", boundKeys(profile.layers), timeline.caption, reset),
    timeline.chart,
    sram.length > 1 && element("div.toolbar", cores));
  drawChart(timeline.chart, timelineTraces(), timelineLayout(), timelineFacts);
  timeline.chart.on("plotly_relayout", resampleTimeline);
  timeline.chart.on("plotly_doubleclick", showWholeRun);
}
