// Draws the engines' lanes as one heat map of the cycles in view, sampled anew at each zoom. Its
// cost then depends on the width of the chart, and hardly on the number of commands.

const LANE_COLUMNS = 1100;
// How strong a colour is, from 0 for white to 1. Even the briefest work must stay visible.
const FAINTEST = 0.3;
const OUT_OF_FOCUS = 0.12;
const ALTERNATE = 0.72;

const BOUND_NAMES = Object.keys(BOUNDS);

// For each column of a lane: the share of it that is busy, and the layer that has most of it.
function sampleLane(lane, from, step, columns) {
  const cells = Array.from({length: columns}, () => ({busy: 0, longest: 0, layer: null}));
  lane.layer.forEach((layer, index) => {
    const start = Math.max(0, (lane.start[index] - from) / step);
    const end = Math.min(columns, (lane.end[index] - from) / step);
    for (let at = Math.floor(start); at < end; at++) {
      const share = Math.min(end, at + 1) - Math.max(start, at);
      cells[at].busy += share;
      if (share > cells[at].longest) Object.assign(cells[at], {longest: share, layer});
    }
  });
  return cells;
}

// Each bound owns one unit of the colour scale, which runs from white to its colour.
function laneColourScale() {
  return BOUND_NAMES.flatMap((name, index) => [
    [index / BOUND_NAMES.length, "#ffffff"],
    [(index + 1) / BOUND_NAMES.length, BOUNDS[name].colour],
  ]);
}

function cellColour({busy, layer: index}, focus) {
  const layer = profile.layers[index];
  if (!layer) return null;
  // Neighbours with the same bound differ in shade.
  const shade = focus || index % 2 === 0 ? 0.99 : ALTERNATE;
  const dimmed = focus && !focus.has(layer.name);
  const strength = dimmed ? OUT_OF_FOCUS : Math.max(FAINTEST, shade * Math.min(busy, 1));
  return BOUND_NAMES.indexOf(layer.bound) + strength;
}

// The parts of the heat map that change with the view. `focus` is a set of names, or null.
function sampleLanes([from, to], focus) {
  const step = (to - from) / LANE_COLUMNS;
  const rows = profile.timeline.lanes.map((lane) => sampleLane(lane, from, step, LANE_COLUMNS));
  return {
    x0: from + step / 2,
    dx: step,
    z: rows.map((cells) => cells.map((cell) => cellColour(cell, focus))),
    customdata: rows.map((cells) => cells.map((cell) => cell.layer)),
  };
}

function lanesTrace(range) {
  return {
    type: "heatmap", ...sampleLanes(range, null), y0: 0, dy: 1, ygap: 4,
    zmin: 0, zmax: BOUND_NAMES.length, colorscale: laneColourScale(), showscale: false,
  };
}

function laneLabel({core, engine}) {
  return profile.machine.cores > 1 ? `Core ${core} ${engine}` : ENGINES[engine].label;
}
