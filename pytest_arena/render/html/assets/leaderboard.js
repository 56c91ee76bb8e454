// A leaderboard: its ranking, score against cost, and every entry's answer to a sample.

const FIRST_ENTRIES = 8;
const entryTone = ({ dropped }) => (dropped ? "reference" : "accent");
const wasScored = ({ score }) => score !== null;

/** Round values that take in all the given ones. */
function ticksAround(values) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const rough = (high - low) / 4 || 0.25;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map((times) => times * unit).find((size) => size >= rough);
  const [first, last] = [Math.floor(low / step), Math.ceil(high / step - 1e-9)];
  return Array.from({ length: Math.max(last - first, 1) + 1 }, (_, n) => (first + n) * step);
}

const tickName = (tick) => String(+tick.toPrecision(4));
const along = (ticks) => (value) => `${((value - ticks[0]) / (ticks.at(-1) - ticks[0])) * 100}%`;
const scoreAxis = (entries) => ticksAround(entries.flatMap((entry) => entry.confidence_interval));

function axis(ticks, name = tickName) {
  const names = ticks.map((tick) => styled(el("span", name(tick)), { left: along(ticks)(tick) }));
  return set(el(".axis", names), { ariaHidden: "true" });
}

/** For the list of a folder's suites. */
function entryPlot({ entries, scale }, folder, page) {
  const scored = entries.filter(wasScored);
  const rows = scored.slice(0, FIRST_ENTRIES).map((entry) => ({
    name: [
      linkTo(folder, `${encodeURIComponent(entry.name)}/${page}`, entry.name),
      entry.dropped && " (dropped)",
    ],
    value: entry.score,
    interval: entry.confidence_interval,
    tone: entryTone(entry),
  }));
  return [
    dotPlot(rows, { ticks: scoreTicks(scale), format: (value) => fixed(value, scale) }),
    entries.length > rows.length && note(`And ${whole(entries.length - rows.length)} more.`),
  ];
}

/** Lines of the terminal's summary. */
function summaryLines(lines) {
  return definitions(
    ".lines",
    lines.map(([topic, text, tone]) => [
      capital(topic),
      el(tone ? `span.toned.${tone}` : "span", text),
    ]),
  );
}

/** The terminal's words and its table, to which each entry's interval is added as a chart. */
function rankingCard({ entries, findings, table: [heading, ...rows], closing, page }) {
  const scored = entries.filter(wasScored);
  const ticks = scored.length ? scoreAxis(scored) : [0, 1];
  const line = (tag, name, chart, [, rank, score, ...rest]) => [
    el("th", name),
    el(tag, rank),
    el(`${tag}.score`, score),
    el("td.chart", chart),
    rest.map((cell) => el(tag, cell)),
  ];
  const lines = entries.map((entry, n) => {
    const { name, score: value, confidence_interval: interval, partial, dropped } = entry;
    const title = [
      linkTo(name, page, name),
      dropped && [" ", set(el("span.pill.warning", "partial"), { title: partial })],
    ];
    const chart = wasScored(entry) && track({ value, interval }, along(ticks));
    return el(`tr.${entryTone(entry)}`, line("td", title, chart, rows[n]));
  });
  const head = el("tr", line("th", "Entry", axis(ticks), heading.map(capital)));
  return el(
    "section.card.ranking",
    el("h2", "Leaderboard"),
    findings.length > 0 && summaryLines(findings),
    scroller("", el("table.grid", el("thead", head), el("tbody", lines))),
    note(
      "A rank is a range of every place that the evidence leaves open. Overlapping intervals do not show a tie.",
    ),
    closing.length > 0 && summaryLines(closing),
  );
}

function costCard({ entries, scale }) {
  const title = "Score against cost";
  const priced = entries.filter((entry) => wasScored(entry) && entry.cost_per_sample !== null);
  const costs = priced.map((entry) => entry.cost_per_sample * 1000);
  if (!costs.some(Boolean))
    return card(title, note("The cost is not known: no entry reported one."));

  // Prices differ by factors, so the axis is logarithmic, unless an entry is free or all are near.
  const isLog = !costs.includes(0) && Math.max(...costs) > 10 * Math.min(...costs);
  const places = isLog ? costs.map(Math.log10) : costs;
  const [low, high] = [Math.floor(Math.min(...places)), Math.ceil(Math.max(...places))];
  const across = isLog
    ? Array.from({ length: high - low + 1 }, (_, n) => low + n)
    : ticksAround([0, ...costs]);
  const up = scoreAxis(priced);
  const isBeaten = (entry) =>
    priced.some(
      (other) =>
        !other.dropped &&
        other.score > entry.score &&
        other.cost_per_sample <= entry.cost_per_sample,
    );
  const isCrowded = priced.length > FIRST_ENTRIES;
  const points = priced.map((entry, n) => {
    const [from, to] = entry.confidence_interval.map(along(up));
    const left = along(across)(places[n]);
    const name = entry.name + (entry.dropped ? " (partial)" : "");
    const isNamed = !isCrowded || !(entry.dropped || isBeaten(entry));
    const dot = el(
      ".dot",
      isNamed && el(Number.parseFloat(left) > 60 ? "span.before" : "span", name),
    );
    dot.title = `${name}: ${fixed(entry.score, scale)}, ${dollars(costs[n])} for 1,000 samples`;
    return el(
      `.${entryTone(entry)}`,
      styled(el(".whisker"), { left, bottom: from, top: `calc(100% - ${to})` }),
      set(styled(dot, { left, bottom: along(up)(entry.score) }), {
        role: "img",
        ariaLabel: dot.title,
      }),
    );
  });
  const levels = up.map((tick) =>
    styled(el(".level", el("span", tickName(tick))), { bottom: along(up)(tick) }),
  );
  const unknown = entries.filter((entry) => entry.cost_per_sample === null).map(({ name }) => name);
  return card(
    title,
    el(
      ".scatter",
      el(".area", levels, points),
      axis(across, (tick) => `$${tickName(isLog ? 10 ** tick : tick)}`),
    ),
    note(
      "The cost is that of 1,000 samples, and a line is the score's 95% interval. ",
      isCrowded && "An entry is named if none scores higher for as little. Point at the others. ",
      unknown.length > 0 && `The cost is not known for ${unknown.join(", ")}.`,
    ),
  );
}

// The table

const ENTRY_RESULTS = [
  ...["disagree", "none_passed", "all_passed", "not_run"].map(ofOutcome),
  ofMark("answers_differ"),
];

function leaderboardView(board, { rows }) {
  const names = board.entries.map(({ name }) => name);
  const mark = (row, entry) => {
    const outcome = OUTCOMES[row.tags[entry]];
    const title = `${names[entry]}: ${words(outcome)}`;
    return set(el(`span.outcome.${outcome}`), { title, role: "img", ariaLabel: title });
  };
  const ownColumns = names.map((title, entry) => ({
    name: `entry${entry}`,
    title,
    show: (row) => [mark(row, entry), el("bdi", row.answer[entry])],
    key: (row) => row.tags[entry],
  }));
  const sharedColumn = {
    name: "entries",
    title: "Each entry, best first",
    show: (row) => names.map((_, entry) => mark(row, entry)),
    key: (row) => row.tags.join(),
  };
  const wereAsked = (row) => row.tags.filter((tag) => OUTCOMES[tag] !== "not_run").length;
  const columns = [
    nameColumn(board),
    { name: "score", title: "Passed", show: (row) => `${row.score} of ${wereAsked(row)}` },
    rows.some((row) => row.label) && { name: "label", title: "Expected", isText: true },
    rows[0]?.answer.length ? ownColumns : sharedColumn,
  ];
  return {
    columns: () => columns.flat().filter(Boolean),
    results: ENTRY_RESULTS,
    filters: ENTRY_RESULTS,
    body: (row, detail) => everyAnswer(board, row, detail),
    alone: () => null,
  };
}

function everyAnswer(board, row, { label, columns, answers }) {
  const [sides, otherInputs] = inputsOf(board, { ...row, answer: "" }, columns);
  return [
    label && isBrief(label) && definitions(".facts", [["Expected", label]]),
    el(
      ".answers",
      answers.map((answer) => answerCard(board, answer)),
    ),
    answerAndLabel({ label }),
    sides,
    otherInputs,
  ];
}

function answerCard(board, [entries, outcome, score, answer, message, scores, calls]) {
  const names = entries.map((entry) => board.entries[entry].name).join(", ");
  const wasRun = outcome !== "not_run";
  return el(
    "section.side",
    el("h3", names),
    el("p", outcomeLabel(outcome), wasRun && el("span.quiet", ` ${scoreOf(board, score)}`)),
    wasRun && (answer ? code(answer) : note("No answer.")),
    calls && el("", note("Tool calls"), block(calls)),
    reasons(board, { outcome, message, scores: scores.length > 0 && scores }),
  );
}
