// Builds the page's elements. Strings always become text nodes, so no name is ever read as HTML.

const byId = (id) => document.getElementById(id);

// `kind` is a tag with any classes, as in "div.tile". Children that are false are left out.
function element(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  made.append(...children.flat().filter((child) => child !== false));
  return made;
}

function styled(target, style) {
  Object.assign(target.style, style);
  return target;
}

function button(kind, text, onclick) {
  return Object.assign(element(`button.${kind}`, text), {type: "button", onclick});
}

function fillSection(id, ...children) {
  byId(id).hidden = false;
  byId(id).querySelector(".content").append(...children.flat().filter(Boolean));
}

const emptyNote = (text) => element("p.empty", text);

function colourKey({label, colour}) {
  return element("span.key", styled(element("span.swatch"), {background: colour}), label);
}

// The bar is full at a share of `most`.
function meter(share, colour, most = 1) {
  const bar = styled(element("div"), {width: `${100 * ratio(share, most)}%`, background: colour});
  return element("div.meter", element("div.track", bar), percent(share));
}
