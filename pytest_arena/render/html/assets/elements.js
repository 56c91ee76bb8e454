// Building elements. Data only ever becomes text nodes: nothing here parses markup.

const BRIEF = 100; // characters that still sit well beside their name
const UNPRINTABLE = /[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]/gu;

/** Spells out the characters that are invisible, or that reorder the text around them. */
function printable(text) {
  return text.replaceAll("\r\n", "\n").replace(UNPRINTABLE, (character) => {
    const code = character.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });
}

function nodes(children) {
  return children
    .flat(Infinity)
    .filter((child) => child != null && child !== false && child !== "")
    .map((child) => (child instanceof Node ? child : printable(String(child))));
}

/** `el("p.note", "text")`. Children that are null or false are left out. */
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag || "div");
  if (classes.length) node.className = classes.join(" ");
  return fill(node, children);
}

function fill(node, ...children) {
  node.replaceChildren(...nodes(children));
  return node;
}

const set = Object.assign;

/** Lays a user's text out from the right, if its language is written so. */
const directed = (node) => set(node, { dir: "auto" });

function styled(node, properties) {
  for (const [name, value] of Object.entries(properties)) node.style.setProperty(name, value);
  return node;
}

function button(classes, onclick, ...children) {
  return set(el(`button${classes}`, children), { type: "button", onclick });
}

function data(name) {
  return JSON.parse(document.getElementById(`${name}-data`)?.textContent ?? "null");
}

// Numbers and words

const whole = (number) => number.toLocaleString("en-US");
const count = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const percent = (share) => `${rounded(share * 100, 0)}%`;
const words = (key) => key.replaceAll("_", " ");
const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const fixed = (value, scale) => rounded(value, scale === 1 ? 3 : 1).replace("-", "−");
const signed = (value, scale) => (value < 0 ? "" : "+") + fixed(value, scale);
const span = ([low, high], format) => `${format(low)} to ${format(high)}`;
const dollars = (cost) => `$${cost.toFixed(cost < 1 ? 4 : 2)}`;

/** An exact tie goes to the even digit, as in Python, so that the page and the terminal agree. */
function rounded(value, digits) {
  const isTie = Math.abs(value * 2 ** (digits + 1)) % 2 === 1;
  const scaled = value * 10 ** digits;
  return (isTie ? (2 * Math.round(scaled / 2)) / 10 ** digits : value).toFixed(digits);
}

function duration(seconds) {
  if (seconds < 0.001) return "<1 ms";
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  return seconds < 120 ? `${seconds.toFixed(1)} s` : `${(seconds / 60).toFixed(1)} min`;
}

function tally(counts) {
  return Object.entries(counts)
    .filter(([, number]) => number)
    .map(([outcome, n]) =>
      ["error", "warning"].includes(outcome) ? count(n, outcome) : `${whole(n)} ${words(outcome)}`,
    )
    .join(", ");
}

// Parts that recur

const outcomeLabel = (outcome) => el(`span.outcome.${outcome}`, words(outcome));
const note = (...text) => el("p.note", text);
const card = (title, ...content) => el("section.card", el("h2", title), content);

function fold(title, open, ...content) {
  return set(el("details", el("summary", title), content), { open });
}

/** A region that scrolls sideways, and that the keyboard can therefore reach. */
function scroller(selector, ...content) {
  return set(el(`${selector}.scroller`, content), { tabIndex: 0 });
}

/** Pairs of a name and a value. A pair whose value is missing is left out. */
function definitions(classes, pairs) {
  const known = pairs.filter(([, value]) => value != null && value !== false);
  return el(
    `dl${classes}`,
    known.map(([name, value]) => el("", el("dt", name), directed(el("dd", value)))),
  );
}

/** Whether it has several entries that each give a single figure for the same few keys. */
function isTable(value) {
  const rows = typeof value === "object" ? Object.values(value) : [];
  const keys = (row) => Object.keys(row).join();
  const isFigure = (cell) => typeof cell === "number" || typeof cell === "boolean";
  const isRow = (row) => row?.constructor === Object && Object.values(row).every(isFigure);
  return rows.length > 1 && rows.every(isRow) && new Set(rows.map(keys)).size === 1;
}

function tableOf(value) {
  const line = (name, tag, cells) =>
    el(
      "tr",
      el("th", name),
      cells.map((cell) => el(tag, tree(cell))),
    );
  const rows = Object.entries(value).map(([name, row]) => line(name, "td", Object.values(row)));
  const head = line("", "th", Object.keys(Object.values(value)[0]).map(words));
  return scroller("", el("table.grid", el("thead", head), el("tbody", rows)));
}

/** Any JSON value. Several lines are taken for code or a map, and keep their columns. */
function tree(value) {
  if (Array.isArray(value)) {
    if (!value.length) return el("span.quiet", "none");
    const isWord = (item) => typeof item !== "object" && !String(item).includes("\n");
    if (value.every(isWord)) return value.map(tree).join(", ");
    return el(
      "ol.items",
      value.map((item) => el("li", tree(item))),
    );
  }
  if (value === null) return el("span.quiet", "none");
  if (isTable(value)) return tableOf(value);
  if (typeof value === "object") {
    return definitions(
      ".tree",
      Object.entries(value).map(([key, item]) => [key, tree(item)]),
    );
  }
  if (typeof value === "number") {
    return String(Number.isInteger(value) ? value : Number(value.toPrecision(6)));
  }
  return String(value).includes("\n") ? scroller("pre", value) : String(value);
}
