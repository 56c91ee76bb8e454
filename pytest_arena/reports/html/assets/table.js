// The table of trials. Only one page of rows is ever in the document, which keeps it quick.

const COLUMNS = [
  "position",
  "id",
  "repeat",
  "swapped",
  "outcome",
  "score",
  "label",
  "answer",
  "message",
  "seconds",
  "group",
  "marks",
  "tags",
];
const PAGE = 50;
const OUTCOMES = ["error", "invalid", "wrong", "passed", "not_run"];
const MARKS = ["broken", "fixed", "unstable", "order-dependent", "advisory"];

function readRows() {
  const rows = data("rows").map((cells, rank) => {
    const row = { rank };
    COLUMNS.forEach((name, column) => (row[name] = cells[column]));
    return row;
  });
  return rows.sort((one, other) => one.position - other.position);
}

function textsIn(value) {
  if (typeof value === "string") return value;
  return value && typeof value === "object" ? Object.values(value).map(textsIn).join("\n") : "";
}

/** The cell of the confusion matrix in which a row is counted. */
function isInCell(row, [label, answer]) {
  const given =
    row.outcome === "error" || row.outcome === "invalid" ? `(${row.outcome})` : folded(row.answer);
  return row.outcome !== "not_run" && folded(row.label) === label && given === answer;
}

// A filter takes the place of another of its facet, and combines with the rest.

const filterOf = (facet, key, title, keeps) => ({ facet, key, title, keeps });
const isSame = (one, other) => one?.facet === other.facet && one.key === other.key;
const ofOutcome = (outcome) =>
  filterOf("result", outcome, capital(words(outcome)), (row) => row.outcome === outcome);
const ofMark = (mark) => filterOf("result", mark, capital(mark), (row) => row.marks.includes(mark));
const ofCell = (...cell) =>
  filterOf("result", JSON.stringify(cell), `Expected ${cell[0]}, answered ${cell[1]}`, (row) =>
    isInCell(row, cell),
  );
const ofGroup = (group) => filterOf("group", group, `Group ${group}`, (row) => row.group === group);
const tagged = (facet, tag, title) => filterOf(facet, tag, title, (row) => row.tags.includes(tag));

/** `reason(row)` is what the scorer that the table is filtered by said, if that is known. */
function tableColumns(run, rows, reason) {
  const any = (name) => rows.some((row) => row[name]);
  const isGraded = run.scores !== null;
  const hasFailures = rows.some((row) => failedScorers(run, row).length);
  const saysMore = (row) =>
    row.message &&
    !(run.matrix && row.outcome === "wrong" && /^answered .*, expected /.test(row.message));
  // Marks are about a sample, so its further trials do not repeat them.
  const result = (row, above) => [
    outcomeLabel(row.outcome),
    above?.id !== row.id && markLabels(row),
  ];
  const score = (row) => row.outcome !== "not_run" && fixed(row.score * run.scale, run.scale);
  return [
    {
      name: "position",
      title: capital(run.noun),
      show: (row) => button(".link", null, trialName(row)),
    },
    { name: "outcome", title: "Result", show: result, key: (row) => OUTCOMES.indexOf(row.outcome) },
    isGraded && { name: "score", title: "Score", show: score, descending: true },
    any("group") && { name: "group", title: "Group" },
    any("label") && { name: "label", title: "Expected" },
    any("answer") && { name: "answer", title: "Answer" },
    hasFailures &&
      scorersOf(run).length > 1 && {
        name: "failed",
        title: "Failed",
        show: (row) => failedScorers(run, row).join(", "),
        key: (row) => failedScorers(run, row).length,
        descending: true,
      },
    (rows.some(saysMore) || hasFailures) && {
      name: "message",
      title: "Why",
      show: (row) => reason(row) || (saysMore(row) && row.message),
    },
    any("seconds") &&
      run.agent.kind !== "column" && {
        name: "seconds",
        title: "Time",
        show: (row) => row.seconds > 0 && duration(row.seconds),
        descending: true,
      },
  ].filter(Boolean);
}

function extentNote(run, { total, listed, detailed, shortened, unlisted, undetailed }) {
  const sentences = [
    listed < total &&
      `The table lists ${whole(listed)} of ${whole(total)}; it leaves out ${tally(unlisted)}.`,
    detailed < listed &&
      `Inputs and transcripts are here for ${whole(detailed)}, failures first. The other ${whole(listed - detailed)} ` +
        `(${tally(undetailed)}) have only their row in the table, which is all that search sees of them.`,
    shortened > 0 && `Long texts are shortened in ${whole(shortened)}; each cut is marked.`,
  ].filter(Boolean);
  return (
    sentences.length > 0 &&
    el(
      "p.notice.neutral.extent",
      el("strong", "Left out"),
      ` ${sentences.join(" ")} ${wholeIn(run)}`,
    )
  );
}

class TrialTable {
  filters = new Map();
  order = { name: "position", descending: false };
  page = 0;

  constructor(run) {
    this.rows = readRows();
    this.details = data("details");
    this.inputs = data("inputs");
    this.columns = tableColumns(run, this.rows, (row) => this.reason(run, row));
    this.dialog = trialDialog(run, this.details, this.inputs, (row) => this.follow(row));
    this.search = set(el("input"), {
      type: "search",
      placeholder: "Search ids, inputs and answers",
      ariaLabel: "Search",
    });
    this.search.oninput = () => this.refresh();
    this.chips = [
      filterOf("result", undefined, "All", () => true),
      ...OUTCOMES.map(ofOutcome),
      ...MARKS.map(ofMark),
    ]
      .filter(({ keeps }) => this.rows.some(keeps))
      .map((filter) =>
        set(
          button(".chip", () => this.narrow(filter)),
          { filter },
        ),
      );
    this.narrowed = el(".chips");
    this.headings = this.columns.map((column) =>
      el(
        `th.${column.name}-cell`,
        button("", () => this.sortBy(column), column.title),
      ),
    );
    this.body = el("tbody");
    this.status = set(el("span"), { role: "status" });
    this.turners = [-1, 1].map((offset) =>
      button(".control", () => this.turn(offset), offset < 0 ? "Previous" : "Next"),
    );
    this.element = el(
      scorersOf(run).length ? "section.card.trials.scored" : "section.card.trials",
      el(
        ".top",
        el(
          "h2",
          `${capital(run.noun)}s`,
          (run.swap || run.repeats) && el("span.quiet", ", a row for each time one was asked"),
        ),
        this.search,
      ),
      el(".filters", el(".chips", this.chips), this.narrowed),
      extentNote(run, data("extent")),
      el(".scroller", el("table", el("thead", el("tr", this.headings)), this.body)),
      el(".pager", this.status, this.turners),
      this.dialog.element,
    );
    this.refresh();
  }

  link(filter, ...text) {
    return button(".link", () => this.show(filter), text);
  }

  /** Adds a filter, and brings the table into view. */
  show(filter) {
    this.narrow(filter);
    this.element.scrollIntoView();
    const chips = [...this.chips, ...this.narrowed.children];
    chips.find((chip) => isSame(chip.filter, filter))?.focus({ preventScroll: true });
  }

  narrow(filter) {
    this.filters.set(filter.facet, filter);
    this.refresh();
  }

  /** The control that had the focus is gone then, so the first chip takes it. */
  widen(...facets) {
    for (const facet of facets) this.filters.delete(facet);
    this.refresh();
    this.chips[0]?.focus();
  }

  clear() {
    this.search.value = "";
    this.widen(...this.filters.keys());
  }

  /** Opens the trial that the address names, if it names one. */
  openLinked() {
    const row = this.rows.find((row) => location.hash === `#trial-${row.position + 1}`);
    if (row) this.dialog.open(this.matches.includes(row) ? this.matches : this.rows, row);
  }

  reason(run, row) {
    const tag = this.filters.get("metric")?.key;
    const position = scorersOf(run).findIndex(
      (scorer) =>
        [scorer, ...scorer.fields].some((each) => each.tag === tag) || scorer.error_tag === tag,
    );
    return this.details[row.rank]?.scores?.[position]?.[2].slice(0, 300);
  }

  textOf(row) {
    const detail = this.details[row.rank];
    const inputs = this.inputs[detail?.inputs]?.map(([, value]) => value);
    row.text ??= textsIn([
      row.id,
      row.label,
      row.answer,
      row.message,
      row.group,
      detail,
      inputs,
    ]).toLowerCase();
    return row.text;
  }

  sortBy({ name, descending = false }) {
    this.order = {
      name,
      descending: this.order.name === name ? !this.order.descending : descending,
    };
    this.refresh();
  }

  refresh() {
    const terms = this.search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const { name, descending } = this.order;
    const { key = (row) => row[name] } = this.columns.find((column) => column.name === name);
    const others = [...this.filters.values()].filter(({ facet }) => facet !== "result");
    const found = this.rows.filter(
      (row) =>
        others.every(({ keeps }) => keeps(row)) &&
        terms.every((term) => this.textOf(row).includes(term)),
    );
    this.matches = found
      .filter((row) => this.filters.get("result")?.keeps(row) ?? true)
      .sort(
        (one, other) => ((key(one) > key(other)) - (key(one) < key(other))) * (descending ? -1 : 1),
      );
    this.page = 0;
    this.drawControls(found);
    this.drawRows();
  }

  turn(offset) {
    this.page += offset;
    this.drawRows();
    this.element.scrollIntoView();
    this.body.querySelector("button").focus({ preventScroll: true });
  }

  /** Keeps the address and the page in step with the dialog, and takes the focus back from it. */
  follow(row) {
    const [address] = location.href.split("#");
    history.replaceState(null, "", row ? `${address}#trial-${row.position + 1}` : address);
    const index = this.matches.indexOf(this.opened);
    this.opened = row;
    if (row || index < 0) return;
    this.page = Math.floor(index / PAGE);
    this.drawRows();
    this.body.rows[index % PAGE].querySelector("button").focus();
  }

  /** Each chip counts the rows that it would leave of those `found` by the other filters. */
  drawControls(found) {
    for (const chip of this.chips) {
      const { key, title, keeps } = chip.filter;
      const rows = found.filter(keeps);
      const size = MARKS.includes(key) ? new Set(rows.map((row) => row.id)).size : rows.length;
      fill(chip, title, el("span.quiet", ` ${whole(size)}`));
      chip.ariaPressed = key === this.filters.get("result")?.key;
    }
    const added = [...this.filters.values()]
      .filter((filter) => !this.chips.some((chip) => isSame(chip.filter, filter)))
      .map((filter) =>
        set(
          button(".chip", () => this.widen(filter.facet), el("bdi", filter.title), " ×"),
          { ariaPressed: true, filter },
        ),
      );
    fill(
      this.narrowed,
      added,
      added.length > 0 && button(".link", () => this.clear(), "Clear all"),
    );
    this.columns.forEach(({ name }, column) => {
      const direction = this.order.descending ? "descending" : "ascending";
      this.headings[column].ariaSort = name === this.order.name ? direction : null;
    });
  }

  drawRows() {
    const first = this.page * PAGE;
    const shown = this.matches.slice(first, first + PAGE);
    const lines = shown.map((row, line) => {
      const cells = this.columns.map(({ name, show }) =>
        el(`td.${name}-cell`, show ? show(row, shown[line - 1]) : row[name]),
      );
      return set(el("tr", cells), { onclick: () => this.dialog.open(this.matches, row) });
    });
    fill(this.body, lines);
    const total = this.matches.length;
    fill(
      this.status,
      total
        ? `${whole(first + 1)}–${whole(first + shown.length)} of ${whole(total)}`
        : "Nothing matches.",
    );
    set(this.turners[0], { disabled: !first, hidden: total <= PAGE });
    set(this.turners[1], { disabled: first + PAGE >= total, hidden: total <= PAGE });
  }
}
