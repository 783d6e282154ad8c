// The tables of layers and of regions.

const layerList = {
  table: null,
  search: Object.assign(element("input"), {type: "search", ariaLabel: "Filter the layers"}),
  count: element("span.hint"),
  clear: button("action", "Show every layer", () => listLayers("", null)),
  // The finding whose layers are listed, if any.
  title: "",
  names: null,
};

function shareColumn(colourOf, most) {
  const show = (cycles, row) => meter(shareOfRun(cycles), colourOf(row), most);
  return column("number", "Share", "cycles", show, {meaning: "Its cycles as a share of the run."});
}

function layerColumns() {
  const number = (title, key, show, meaning, ascending) =>
    column("number", title, key, show, {meaning, ascending});
  const utilisation = (share, layer) => (layer.macs > 0 ? percent(share) : MISSING);
  const costliest = largest(profile.layers.map((layer) => layer.cycles));
  const columns = [
    column("names", "Layer", "name", layerLink),
    number("Start", "start", brief, "The cycle at which its first command starts.", true),
    number("Cycles", "cycles", whole, "The cycles for which it held up the run."),
    shareColumn((layer) => BOUNDS[layer.bound].colour, shareOfRun(costliest)),
    number("Busy", "busy_cycles", whole, "Its cycles on its busiest resource, hidden or not."),
    column("word", "Bound by", "bound", (bound) => colourKey(BOUNDS[bound]),
      {meaning: "The resource with which it holds up the run, or if it is hidden its busiest."}),
    number("MACs", "macs", brief, "Multiply-accumulates."),
    number("Util.", "utilization", utilisation,
      "Utilisation: the share of all matrix engines' peak that it reaches while busy."),
    number("DRAM", "dram_bytes", bytes, "What it moves to and from DRAM."),
    number("Weights", "weight_bytes", bytes, "What it loads of weights and other constants."),
    column("word", "Precision", "precision"),
  ];
  const error = number("SQNR", "sqnr_db", decibels,
    "Signal to the noise that this layer's own quantization adds. Lower is worse.", true);
  return profile.layers.some((layer) => layer.sqnr_db != null) ? [...columns, error] : columns;
}

function matches(layer, words) {
  const text = [layer.name, ...layer.nodes, layer.bound, layer.precision].join(" ").toLowerCase();
  return words.every((word) => text.includes(word));
}

function filterLayers() {
  const {table, search, count, clear, title, names} = layerList;
  const words = search.value.toLowerCase().split(/\s+/);
  const rows = profile.layers.filter((it) => (!names || names.has(it.name)) && matches(it, words));
  const share = percent(shareOfRun(sum(rows.map((layer) => layer.cycles))));
  const prefix = names ? `${title}: ` : "";
  count.textContent = `${prefix}${counted(rows.length, "layer")}, ${share} of the run`;
  clear.hidden = !names;
  table.setRows(rows);
}

// Narrows the table to a finding's layers, or with null widens it again.
function listLayers(title, names) {
  Object.assign(layerList, {title, names: names && new Set(names)});
  layerList.search.value = "";
  filterLayers();
  byId("layers").scrollIntoView();
}

function showLayers() {
  if (profile.layers.length === 0) {
    return fillSection("layers", emptyNote("No layer runs on the NPU."));
  }
  const {search, count, clear} = layerList;
  search.placeholder = "Filter by layer, node, bound or precision";
  search.oninput = filterLayers;
  layerList.table = new Table(layerColumns(), [], "Cycles");
  fillSection("layers", element("div.toolbar", search, count, clear), layerList.table.element);
  filterLayers();
}

function showRegions() {
  if (profile.regions.length === 0) return;
  const link = (name, region) => (region.layers.length === 0 ? nameText(name)
    : withTooltip(button("name", name, () => showInTimeline(region)), () => facts(name, {})));
  const columns = [
    column("names", "Region", "name", link),
    {kind: "number", title: "Layers", value: (region) => region.layers.length, show: whole},
    column("number", "Start", "start", whole, {ascending: true}),
    column("number", "End", "end", whole, {ascending: true}),
    column("number", "Cycles", "cycles", whole),
    shareColumn(() => CHART_INK, 1),
  ];
  fillSection("regions", new Table(columns, profile.regions, "Start").element);
}
