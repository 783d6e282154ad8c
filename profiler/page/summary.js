// The top of the page: the machine, the totals, where the cycles go, and how busy the engines are.

// A narrower part of the stacked bar has no room for its percentage.
const LABELLED_SHARE = 0.08;

function showHeader() {
  const {cores, clock_mhz, macs_per_cycle, dram_bytes_per_cycle, sram_bytes} = profile.machine;
  document.title = `${profile.program} · dx_com profile`;
  byId("program").textContent = profile.program;
  byId("machine").textContent = [
    `Target ${profile.target}`,
    `${counted(cores, "core")} at ${whole(clock_mhz)} MHz`,
    `${whole(macs_per_cycle)} MACs and ${rounded(dram_bytes_per_cycle)} DRAM bytes a cycle`,
    `${bytes(sram_bytes)} of SRAM a core`,
  ].join(" · ");
  byId("timing-only").hidden = !profile.random_calibration;
}

function tile(label, value, note) {
  const parts = [element("span.hint", label), element("strong", value), element("small", note)];
  return element("div.tile", parts);
}

function speedTile() {
  if (profile.cycles === 0) return tile("Modelled speed", MISSING, "nothing runs on the NPU");
  const fps = profile.fps < 100 ? rounded(profile.fps) : whole(profile.fps);
  const note = profile.host.length > 0 ? "an upper bound: NPU only" : "on the NPU";
  return tile("Modelled speed", `${fps} fps`, note);
}

function showTiles() {
  const {cycles, frames, macs, layers, host, int16_mac_share: wide} = profile;
  const time = duration(cycles / profile.machine.clock_mhz);
  const inInt16 = wide > 0 ? `, ${percent(wide)} in int16` : "";
  const weights = sum(layers.map((layer) => layer.weight_bytes));
  const onHost = host.length > 0 ? `and ${counted(host.length, "node")}` : "and nothing";
  byId("tiles").append(
    speedTile(),
    tile("Cycles", whole(cycles), `${time} for ${counted(frames, "frame")}`),
    tile("MAC utilisation", percent(profile.mac_utilization), `${brief(macs)} MACs${inInt16}`),
    tile("DRAM traffic", bytes(profile.dram_bytes), `layers' weights: ${bytes(weights)}`),
    tile("On the NPU", counted(layers.length, "layer"), `${onHost} on the host`));
}

// The bounds and then the waits, each with the costliest first.
function causesOfCycles() {
  const bounds = Object.entries(BOUNDS).map(([name, term]) => {
    const cycles = sum(profile.layers.map((layer) => (layer.bound === name ? layer.cycles : 0)));
    return {...term, label: `Bound by ${inSentence(term.label)}`, cycles};
  });
  const waits = profile.waits.map(({cause, cycles}) => (
    {...WAITS[cause], label: `Wait for ${inSentence(WAITS[cause].label)}`, cycles}));
  const ranked = (list) => list.filter((it) => it.cycles > 0).sort((a, b) => b.cycles - a.cycles);
  return [...ranked(bounds), ...ranked(waits)];
}

const inSentence = (label) => (label.startsWith("DRAM") ? label : label.toLowerCase());

function causePart({cycles, colour}) {
  const share = shareOfRun(cycles);
  const part = element("div", share >= LABELLED_SHARE && percent(share));
  return styled(part, {flex: `${cycles} 0 0`, background: colour});
}

function causeRow(cause) {
  const share = element("strong", percent(shareOfRun(cause.cycles)));
  return element("div.cause", colourKey(cause), element("small", whole(cause.cycles)), share);
}

function showCauses() {
  const causes = causesOfCycles();
  if (causes.length === 0) return fillSection("causes", emptyNote("The NPU spends no cycles."));
  const describe = (cause) => [element("h3", cause.label), cause.meaning];
  const each = (make) => causes.map((cause) => withTooltip(make(cause), () => describe(cause)));
  fillSection(
    "causes", element("div.stack", each(causePart)), element("div.causes", each(causeRow)));
}

function showEngines() {
  fillSection("engines", Object.entries(ENGINES).map(([name, {label, colour}]) =>
    element("div.engine", label, meter(profile.busy[name], colour))));
}
