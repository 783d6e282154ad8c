// A sortable table. It lays out only its first rows, so thousands of them cost nothing.

const FIRST_ROWS = 25;
const MORE_ROWS = 200;
// Puts "layer2" before "layer10".
const TEXT_ORDER = new Intl.Collator("en", {numeric: true});

// A column has a `title`, a `kind` ("number", "names", "prose" or "word") and `value(row)` to sort
// by. It may have `show(value, row)` to give its cell, a `meaning`, and `ascending` to start with.
class Table {
  constructor(columns, rows, sortedBy) {
    this.columns = columns;
    this.rows = rows;
    this.limit = FIRST_ROWS;
    this.headings = columns.map((column) => this.heading(column));
    this.body = element("tbody");
    this.footer = element("div.toolbar");
    const table = element("table", element("thead", element("tr", this.headings)), this.body);
    this.element = element("div.table", element("div.scroll", table), this.footer);
    this.sortBy(columns.find((column) => column.title === sortedBy));
  }

  heading(column) {
    const cell = element(`th.${column.kind}`, button("sort", column.title, null));
    cell.onclick = () => this.sortBy(column);
    return column.meaning ? withTooltip(cell, () => [column.meaning]) : cell;
  }

  sortBy(column) {
    const atFirst = column.ascending ?? column.kind !== "number";
    this.ascending = column === this.column ? !this.ascending : atFirst;
    this.column = column;
    this.headings.forEach((heading) => heading.removeAttribute("aria-sort"));
    const heading = this.headings[this.columns.indexOf(column)];
    heading.setAttribute("aria-sort", this.ascending ? "ascending" : "descending");
    this.draw();
  }

  setRows(rows) {
    this.rows = rows;
    this.showFirst(FIRST_ROWS);
  }

  showFirst(limit) {
    this.limit = limit;
    this.draw();
  }

  // Rows without a value come last, whichever the direction.
  compare(first, second) {
    const [a, b] = [this.column.value(first), this.column.value(second)];
    if (a == null || b == null) return (a == null) - (b == null);
    const order = typeof a === "string" ? TEXT_ORDER.compare(a, b) : a - b;
    return this.ascending ? order : -order;
  }

  cell({kind, value, show = String}, row) {
    return element(`td.${kind}`, value(row) == null ? MISSING : show(value(row), row));
  }

  draw() {
    const shown = [...this.rows].sort((a, b) => this.compare(a, b)).slice(0, this.limit);
    const line = (row) => element("tr", this.columns.map((column) => this.cell(column, row)));
    this.body.replaceChildren(...shown.map(line));
    this.footer.hidden = shown.length === this.rows.length;
    const more = Math.min(MORE_ROWS, this.rows.length - shown.length);
    this.footer.replaceChildren(
      button("action", `Show ${more} more`, () => this.showFirst(this.limit + more)),
      element("span.hint", `${whole(shown.length)} of ${whole(this.rows.length)} shown`));
  }
}

function column(kind, title, key, show, options) {
  return {kind, title, value: (row) => row[key], show, ...options};
}

// A name that may be cut short, and is whole in its tooltip.
const nameText = (name) => withTooltip(element("div.name", name), () => facts(name, {}));
