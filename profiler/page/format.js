// Numbers as text, the same in every locale.

const MISSING = "–";
const WHOLE = new Intl.NumberFormat("en-US", {maximumFractionDigits: 0});
const ROUNDED = new Intl.NumberFormat("en-US", {maximumSignificantDigits: 3});

const whole = (value) => WHOLE.format(value);
const rounded = (value) => ROUNDED.format(value);
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const decibels = (value) => (Number.isFinite(value) ? `${value.toFixed(1)} dB` : MISSING);

function percent(share) {
  return share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`;
}

function scaled(value, step, units) {
  // From 999.5 on, three digits would round to "1,000".
  if (value >= 999.5 && units.length > 1) return scaled(value / step, step, units.slice(1));
  return rounded(value) + units[0];
}

const brief = (value) => scaled(value, 1000, ["", "k", "M", "G", "T"]);
const bytes = (value) => scaled(value, 1024, [" B", " KiB", " MiB", " GiB"]);
const duration = (microseconds) => scaled(microseconds, 1000, [" µs", " ms", " s"]);

const ratio = (part, total) => (total > 0 ? part / total : 0);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const largest = (values) => values.reduce((most, value) => Math.max(most, value), -Infinity);
const smallest = (values) => values.reduce((least, value) => Math.min(least, value), Infinity);
