// The one tooltip. The charts use it too, because Plotly's own would read a name as HTML.

const POINTER_GAP = 14;
const NODES_LISTED = 6;

function showTooltip({clientX, clientY}, content) {
  const tooltip = byId("tooltip");
  tooltip.replaceChildren(...content);
  tooltip.hidden = false;
  const {clientWidth, clientHeight} = document.documentElement;
  const place = (at, size, room) =>
    at + POINTER_GAP + size < room ? at + POINTER_GAP : Math.max(0, at - POINTER_GAP - size);
  tooltip.style.left = `${place(clientX, tooltip.offsetWidth, clientWidth)}px`;
  tooltip.style.top = `${place(clientY, tooltip.offsetHeight, clientHeight)}px`;
}

function hideTooltip() {
  byId("tooltip").hidden = true;
}

function withTooltip(target, describe) {
  target.addEventListener("mousemove", (event) => showTooltip(event, describe()));
  target.addEventListener("mouseleave", hideTooltip);
  target.addEventListener("click", hideTooltip);
  return target;
}

function facts(title, values) {
  const pairs = Object.entries(values).filter(([, value]) => value !== false);
  const rows = pairs.flatMap(([label, value]) => [element("dt", label), element("dd", value)]);
  return [element("h3", title), element("dl", rows)];
}

function nodeList(nodes) {
  const lines = nodes.slice(0, NODES_LISTED).map((node) => element("div", node));
  const rest = nodes.length - lines.length;
  return [...lines, rest > 0 && `and ${whole(rest)} more`];
}

function layerFacts(layer) {
  return facts(layer.name, {
    "Cycles": `${whole(layer.cycles)} (${percent(shareOfRun(layer.cycles))} of the run)`,
    "Bound by": colourKey(BOUNDS[layer.bound]),
    "MACs": layer.macs > 0 &&
      `${brief(layer.macs)} in ${layer.precision}, at ${percent(layer.utilization)} of the peak`,
    "DRAM": bytes(layer.dram_bytes),
    "Runs": `from cycle ${whole(layer.start)} to ${whole(layer.end)}`,
    "Commands": `${whole(layer.commands)} on ${counted(layer.cores, "core")}`,
    "Nodes": layer.nodes.some((node) => node !== layer.name) && nodeList(layer.nodes),
  });
}
