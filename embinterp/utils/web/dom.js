// The payload, and helpers for elements, text and downloads.

const payload = JSON.parse(document.getElementById("payload").textContent);

const getElement = (id) => document.getElementById(id);
const createRange = (count) => Array.from({ length: count }, (_, index) => index);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const formatInteger = (value) => value.toLocaleString("en");
const formatCount = (count, singular, plural = `${singular}s`) =>
  `${formatInteger(count)} ${count === 1 ? singular : plural}`;

/** Format three decimals as Python does. Exact ties, the odd multiples of 1/16, round to an even digit. */
function formatDecimal(value) {
  const isTie = Math.abs(value * 16) % 2 === 1;
  return (isTie ? Math.round(value * 500) / 500 : value)?.toFixed(3) ?? "–";
}

/** Replace the middle of `text` with an ellipsis if it has more than `limit` code points. */
function truncateText(text, limit) {
  const characters = [...text];
  if (characters.length <= limit) return text;
  const headLength = limit >> 1;
  return `${characters.slice(0, headLength).join("")}…${characters.slice(headLength + 1 - limit).join("")}`;
}

/** Remove case, diacritics and width variants from `text`, for searching. */
const foldText = (text) =>
  text
    .normalize("NFKD")
    .replace(/\p{Mn}/gu, "")
    .toLowerCase();

/** Create an element from "tag.class", its properties and its children. Strings become text nodes. */
function createElement(selector, { style = {}, dataset = {}, ...properties } = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  Object.assign(element.dataset, dataset);
  for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
  return setChildren(element, ...children);
}

/** Replace the children of `parent`. Nested arrays are flattened, and falsy values are skipped. */
function setChildren(parent, ...children) {
  parent.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return parent;
}

/** Show `text` next to the pointer of `event`, or hide the tooltip if there is no text. */
function showTooltip(event, text) {
  const tooltip = Object.assign(getElement("tooltip"), { hidden: !text, textContent: text ?? "" });
  tooltip.style.left = `${clamp(event.clientX + 14, 0, innerWidth - tooltip.offsetWidth - 20)}px`;
  tooltip.style.top = `${Math.min(event.clientY + 14, innerHeight - tooltip.offsetHeight - 4)}px`;
}

function downloadBlob(blob, title, suffix) {
  const stem = [...title.replace(/[^\p{L}\p{N}]+/gu, "-")].slice(0, 60).join("");
  const link = createElement("a", { href: URL.createObjectURL(blob), download: stem + suffix });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** Download `rows` as CSV. Text that a spreadsheet would evaluate gets a leading apostrophe. */
function downloadCsv(rows, title) {
  const formatCell = (value) => {
    if (typeof value !== "string") return value ?? "";
    const isFormula = /^\s*[=+\-@]/.test(value) && !/^-\d+$/.test(value);
    return `"${isFormula ? "'" : ""}${value.replaceAll('"', '""')}"`;
  };
  const lines = rows.map((row) => `${row.map(formatCell).join(",")}\r\n`);
  downloadBlob(new Blob(["\ufeff", ...lines], { type: "text/csv" }), title, ".csv");
}
