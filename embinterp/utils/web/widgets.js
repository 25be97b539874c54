// Rows, bars, tables and keyboard navigation. A `color` is the name of a CSS custom property, without "--".

const createText = (selector, ...children) => createElement(selector, {}, children);
const createNote = (text) => createText("p.note", text);
const createNumber = (text) => createText("span.number", text);
const createName = (text, detail) => createText("span.name", text, detail && createText("small", detail));
const createColumnNames = (...names) =>
  createText(
    "div.column-names",
    names.map((name) => createText("span", name)),
  );
const createSection = (title, ...children) =>
  createText("section", title && createText("h3", title), children);

function createBar(fraction, color = "accent") {
  return createElement("span.bar", {
    style: { "--fraction": `${100 * clamp(fraction, 0, 1)}%`, "--color": `var(--${color})` },
  });
}

/** Create a row button. `key` identifies it when `renderKeepingFocus` rebuilds its list. */
function createRow(key, onclick, isCurrent, ...children) {
  return createElement(
    "button.row",
    { onclick, ariaCurrent: Boolean(isCurrent), dataset: { key } },
    children,
  );
}

/** Create a table whose rows start with a header cell. Columns in `numericColumns` are right-aligned. */
function createTable(columnNames, rows, numericColumns = []) {
  const createCell = (tag, content, index) =>
    createText(numericColumns.includes(index) ? `${tag}.number` : tag, content);
  const header = createText(
    "tr",
    columnNames.map((name, index) => createCell("th", name, index)),
  );
  const body = rows.map((row) =>
    createText(
      "tr",
      row.map((cell, index) => createCell(index ? "td" : "th", cell, index)),
    ),
  );
  return createText(
    "div.scroll-x",
    createText("table", createText("thead", header), createText("tbody", body)),
  );
}

/** Make the buttons in `container` one tab stop, with the arrow keys, Home and End moving between them. */
function enableArrowKeys(container, columnCount = 1) {
  const buttons = [...container.querySelectorAll("button")];
  let tabStop = buttons.find((button) => button.ariaCurrent === "true") ?? buttons[0];
  for (const button of buttons) button.tabIndex = button === tabStop ? 0 : -1;
  for (const button of buttons) {
    button.onfocus = () => {
      tabStop.tabIndex = -1;
      tabStop = Object.assign(button, { tabIndex: 0 });
    };
  }
  container.onkeydown = (event) => {
    const steps = {
      ArrowLeft: -1,
      ArrowRight: 1,
      ArrowUp: -columnCount,
      ArrowDown: columnCount,
      Home: -Infinity,
      End: Infinity,
    };
    if (event.defaultPrevented || event.altKey || !(event.key in steps)) return;
    event.preventDefault();
    buttons[clamp(buttons.indexOf(event.target) + steps[event.key], 0, buttons.length - 1)].focus();
  };
  return container;
}

/** Call `render`. If that removes the focused element, focus the one with the same key, or else `fallback`. */
function renderKeepingFocus(render, fallback) {
  const focused = document.activeElement;
  const region = focused.closest("nav, aside, .card");
  render();
  if (focused.isConnected) return;
  const replacement = region?.querySelector(`[data-key="${CSS.escape(focused.dataset.key)}"]`);
  (replacement ?? fallback)?.focus({ preventScroll: true });
}

/** Scroll `list`, but not the page, so that its current row is visible. */
function revealCurrentRow(list) {
  const row = list.querySelector('[aria-current="true"]')?.getBoundingClientRect();
  const box = list.getBoundingClientRect();
  if (row && (row.top < box.top || row.bottom > box.bottom))
    list.scrollTop += row.top - box.top - (box.height - row.height) / 2;
}

/** Bind a search field to `list`: Enter activates the first row, and ArrowDown focuses it. */
function bindSearch(input, list, renderList) {
  input.oninput = () => {
    renderList();
    list.scrollTop = 0;
  };
  input.onkeydown = (event) => {
    if (event.key === "Enter") list.querySelector("button")?.click();
    if (event.key !== "ArrowDown") return;
    event.preventDefault();
    list.querySelector("button")?.focus();
  };
}
