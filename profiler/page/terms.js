// The profile, and the one label, colour and meaning that each of its terms has on the page.

const profile = JSON.parse(byId("profile").textContent);
const layersByName = new Map(profile.layers.map((layer) => [layer.name, layer]));
const shareOfRun = (cycles) => ratio(cycles, profile.cycles);

const BOUNDS = {
  matrix: {label: "Matrix", colour: "#2f6bd8", meaning: "Multiplying takes longest."},
  vector: {label: "Vector", colour: "#12917e", meaning: "Work on the vector engine takes longest."},
  dram: {label: "DRAM", colour: "#dd7311", meaning: "Moving data to and from DRAM takes longest."},
  copy: {label: "Copy", colour: "#8b57c9", meaning: "Copying data takes longest."},
  registers: {label: "Registers", colour: "#cf4a7d", meaning: "Setting up commands takes longest."},
};

const WAITS = {
  dram_latency: {label: "DRAM latency", colour: "#4b5565", meaning: "DRAM has yet to answer."},
  command_fetch: {label: "Command fetch", colour: "#6b7688", meaning: "A command is on its way."},
  register_writes: {label: "Register writes", colour: "#8d97a8", meaning: "Registers are set."},
  signal: {label: "Signals", colour: "#b0b8c5", meaning: "A semaphore's signal is on its way."},
};

const ENGINES = {
  matrix: {label: "Matrix", colour: BOUNDS.matrix.colour},
  vector: {label: "Vector", colour: BOUNDS.vector.colour},
  load: {label: "Load", colour: WAITS.command_fetch.colour},
  store: {label: "Store", colour: WAITS.command_fetch.colour},
  dram: {label: "DRAM", colour: BOUNDS.dram.colour},
};

// A legend of the bounds that these layers have.
function boundKeys(layers) {
  const used = new Set(layers.map((layer) => layer.bound));
  const names = Object.keys(BOUNDS).filter((name) => used.has(name));
  return [element("span.hint", "Layer bound by"), ...names.map((name) => colourKey(BOUNDS[name]))];
}
