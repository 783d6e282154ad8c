// What runs on the NPU and what on the host, in order, and why.

const PHASES_SHOWN = 12;
const OPS_LISTED = 3;

function groupBy(items, key) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(item[key])) groups.set(item[key], []);
    groups.get(item[key]).push(item);
  }
  return groups;
}

function npuPhase(index, layers) {
  const cycles = sum(layers.map((layer) => layer.cycles));
  const note = `${counted(layers.length, "layer")}, ${brief(cycles)} cycles`;
  return element("div.phase", element("strong", `NPU phase ${index}`), element("small", note));
}

function hostGraph(index, nodes) {
  const ops = [...groupBy(nodes, "op").keys()];
  const listed = ops.slice(0, OPS_LISTED).join(", ") + (ops.length > OPS_LISTED ? ", …" : "");
  const note = element("small", `${counted(nodes.length, "node")}: ${listed}`);
  return element("div.phase.host", element("strong", `Host graph ${index}`), note);
}

// Host graph N follows NPU phase N. Either can be empty.
function phaseBoxes() {
  const [npu, host] = [groupBy(profile.layers, "phase"), groupBy(profile.host, "graph")];
  const indices = [...new Set([...npu.keys(), ...host.keys()])].sort((a, b) => a - b);
  return indices.flatMap((index) => [
    npu.has(index) && npuPhase(index, npu.get(index)),
    host.has(index) && hostGraph(index, host.get(index)),
  ]).filter(Boolean);
}

function phaseChain() {
  const boxes = phaseBoxes();
  const rest = boxes.splice(PHASES_SHOWN).length;
  if (rest > 0) boxes.push(element("small", `and ${whole(rest)} more`));
  const chain = boxes.flatMap((box, index) => [index > 0 && element("span.hint", "→"), box]);
  return element("div.toolbar.phases", chain);
}

function showPlacement() {
  if (profile.host.length === 0) {
    return fillSection("placement", element("p", "Nothing runs on the host."), phaseChain());
  }
  const columns = [
    column("names", "Host node", "name", nameText),
    column("word", "Op", "op"),
    column("number", "Graph", "graph", whole, {ascending: true}),
    column("prose", "Why it is not on the NPU", "reason"),
  ];
  fillSection("placement",
    element("p", "The NPU and the host take turns. The host's time is not modelled, so the ",
      "modelled speed is an upper bound."),
    phaseChain(),
    new Table(columns, profile.host, "Graph").element);
}
