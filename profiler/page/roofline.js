// Each layer's work for a DRAM byte against its speed, under the machine's two limits.

// Diameters in pixels.
const SMALLEST_MARK = 6;
const LARGEST_MARK = 26;

const intensity = (layer) => layer.macs / layer.dram_bytes;
const macsPerCycle = (layer) => layer.macs / layer.busy_cycles;
const touchesDram = (layer) => layer.dram_bytes > 0;

// The corner of the roofs is always in view. Layers that touch no DRAM have no finite intensity,
// so they stand in a band of their own at the right.
function rooflineExtent(layers) {
  const {macs_per_cycle: peak, dram_bytes_per_cycle: rate} = profile.machine;
  const corner = peak / rate;
  const intensities = layers.filter(touchesDram).map(intensity);
  const left = smallest([corner / 5, ...intensities]) / 2;
  const band = largest([corner * 4, ...intensities]) * 1.6;
  const right = layers.every(touchesDram) ? band : band * (band / left) ** 0.1;
  const bottom = smallest([peak / 10, ...layers.map(macsPerCycle)]) / 2;
  const top = peak * (peak / bottom) ** 0.12;
  return {peak, rate, corner, left, band, right, bottom, top, aside: Math.sqrt(band * right)};
}

function roofTrace({peak, rate, corner, left, right}) {
  return {
    type: "scatter", mode: "lines", hoverinfo: "skip", line: {...LIMIT_LINE, dash: "solid"},
    x: [left, corner, right], y: [left * rate, peak, peak],
  };
}

function marksTrace(layers, {aside}) {
  const most = largest(layers.map((layer) => layer.cycles));
  const size = (layer) =>
    SMALLEST_MARK + (LARGEST_MARK - SMALLEST_MARK) * Math.sqrt(ratio(layer.cycles, most));
  return {
    type: "scatter",
    mode: "markers",
    x: layers.map((layer) => (touchesDram(layer) ? intensity(layer) : aside)),
    y: layers.map(macsPerCycle),
    marker: {
      size: layers.map(size), color: layers.map((layer) => BOUNDS[layer.bound].colour),
      opacity: 0.78, line: {color: "#ffffff", width: 1},
    },
  };
}

// On a logarithmic axis, Plotly places annotations by their logarithms.
function roofNotes({peak, rate, corner, left, bottom}) {
  const at = (x, y) => ({x: Math.log10(x), y: Math.log10(y), yanchor: "bottom", yshift: 8});
  const onSlope = Math.sqrt(Math.max(left, bottom / rate) * corner);
  return [
    annotation(`Matrix engines: ${whole(peak)} MACs a cycle`,
      {...at(corner, peak), xanchor: "left"}),
    annotation(`DRAM: ${rounded(rate)} bytes a cycle`,
      {...at(onSlope, onSlope * rate), xanchor: "right", xshift: -10}),
  ];
}

function noDramBand({band, right, aside}) {
  if (band === right) return {shapes: [], notes: []};
  const fill = {fillcolor: "#f3f5f8", line: {width: 0}, layer: "between"};
  const place = {x: Math.log10(aside), yref: "paper", y: 0, yanchor: "bottom"};
  return {
    shapes: [{type: "rect", x0: band, x1: right, yref: "paper", y0: 0, y1: 1, ...fill}],
    notes: [annotation("No DRAM<br>traffic", place)],
  };
}

// The ticks end at `lastTick`, because a place in the band stands for no number.
function logAxis(title, from, to, lastTick = to) {
  const range = [from, to].map(Math.log10);
  const steps = range[1] - range[0] > 4 ? [1] : [1, 2, 5];
  const ticks = [];
  for (let power = Math.floor(range[0]); power <= range[1]; power++) {
    ticks.push(...steps.map((step) => step * 10 ** power).filter((tick) => tick <= lastTick));
  }
  return axis({type: "log", title: axisTitle(title), range, tickvals: ticks, tickformat: ",~r"});
}

function rooflineLayout(extent) {
  const {shapes, notes} = noDramBand(extent);
  return {
    height: 440,
    margin: {l: 72, r: 12, t: 6, b: 46},
    hovermode: "closest",
    xaxis: logAxis("MACs per DRAM byte", extent.left, extent.right, extent.band),
    yaxis: logAxis("MACs a cycle while busy", extent.bottom, extent.top),
    shapes,
    annotations: [...roofNotes(extent), ...notes],
  };
}

function showRoofline() {
  // The largest marks go first, so that they hide no others.
  const layers = profile.layers.filter((layer) => layer.macs > 0 && layer.busy_cycles > 0)
    .sort((a, b) => b.cycles - a.cycles);
  if (layers.length === 0) return fillSection("roofline", emptyNote("No layer has any MACs."));
  const omitted = profile.layers.length - layers.length;
  const note = element("small.last", `Not shown: ${counted(omitted, "layer")} without MACs`);
  const chart = element("div.chart");
  fillSection("roofline", element("div.toolbar", boundKeys(layers), omitted > 0 && note), chart);
  const extent = rooflineExtent(layers);
  const traces = [roofTrace(extent), marksTrace(layers, extent)];
  drawChart(chart, traces, rooflineLayout(extent), (point) => layerFacts(layers[point.pointIndex]));
}
