// The advisor's findings, and the changes that were tried.

const NAMES_IN_FINDING = 3;

// So that no line breaks inside a flag.
function withFlags(text) {
  return text.split(/(--\w+)/).map((part, index) => (index % 2 ? element("code", part) : part));
}

function gainText(gain) {
  if (Math.abs(gain) < 0.0005) return element("strong", "no change");
  const [kind, word] = gain > 0 ? ["gain", "fewer"] : ["loss", "more"];
  return element(`strong.${kind}`, `${percent(Math.abs(gain))} ${word} cycles`);
}

function trialNote({change, gain, frames, cycles}) {
  const later = frames === profile.frames ? ""
    : ` a frame, but results come after ${brief(cycles)} cycles, ${frames} at a time,`;
  return element("div.trial", "Measured: ", gainText(gain),
    element("small", withFlags(`${later} with ${change}`)));
}

function stake({cycles, trials}) {
  const estimate = cycles > 0
    ? [element("strong", `≈ ${percent(shareOfRun(cycles))}`), " of the run",
       element("small", `an estimate: ${brief(cycles)} cycles at stake`)]
    : element("small", "No estimate: this cost is not modelled.");
  return element("div.stake", estimate, trials.map(trialNote));
}

// A finding about host ops names nodes, which are not in the table of layers.
function findingNames({title, layers: names}) {
  const shown = names.slice(0, NAMES_IN_FINDING).map(layerLink);
  const rest = names.length - shown.length;
  if (rest === 0) return shown;
  if (!names.every((name) => layersByName.has(name))) {
    return [...shown, element("small", `and ${whole(rest)} more`)];
  }
  const listAll = () => listLayers(title, names);
  return [...shown, button("action", `List all ${whole(names.length)}`, listAll)];
}

function findingCard(finding, index) {
  const story = element("div",
    element("h3", `${index + 1}. ${finding.title}`),
    element("p.hint", finding.evidence),
    element("p", element("strong", "What to do: "), withFlags(finding.remedy)),
    finding.layers.length > 0 && element("div.toolbar", findingNames(finding)));
  return element("article.finding", story, stake(finding));
}

function showAdvice() {
  const {advice, what_if: trials} = profile;
  byId("how-to-measure").hidden = trials.length > 0;
  const none = emptyNote("The advisor found nothing to change.");
  fillSection("advice", advice.length > 0 ? advice.map(findingCard) : none);
}

function showTrials() {
  if (profile.what_if.length === 0) return;
  const columns = [
    column("prose", "Change", "change"),
    column("number", "Frames", "frames", whole),
    column("number", "Cycles", "cycles", whole),
    column("number", "Measured gain a frame", "gain", gainText),
  ];
  fillSection("trials", new Table(columns, profile.what_if, "Measured gain a frame").element);
}
