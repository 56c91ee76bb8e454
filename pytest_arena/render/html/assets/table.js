// The table of trials. Only one page of rows is ever in the document, which keeps it quick.

const PAGE = 50;

function missingTrial(trial, total) {
  const isBeside = /^[1-9]\d*$/.test(trial) && trial <= total;
  const why = isBeside
    ? `Trial ${trial} is in a file that is missing.`
    : `The address names trial ${trial}, and this report has ${count(total, "trial")}.`;
  return el("p.notice.bad", el("strong", "No such trial"), " ", why);
}

class TrialTable {
  filters = new Map();
  order = { name: "position", descending: false };
  page = 0;

  /** `view` has what differs between a run and a leaderboard: see `runView`. */
  constructor(run, trials, view) {
    const { rows } = trials;
    set(this, { run, trials, view, query: "", found: rows, matches: [] });
    this.address = new Address(() => this.restore());
    this.columns = view.columns(() => this.filters);
    this.dialog = trialDialog(run, trials, view, (row) => this.follow(row));
    this.search = set(el("input"), {
      type: "search",
      placeholder: "Search ids, inputs and answers",
      ariaLabel: "Search",
    });
    addEventListener("keydown", (event) => {
      if (event.key !== "/" || event.target.closest("input, select, dialog")) return;
      event.preventDefault();
      this.search.focus();
    });
    this.search.oninput = async () => (await this.find()) && this.refresh();
    this.chips = [filterOf("result", undefined, "All", () => true), ...view.results]
      .filter(({ keeps }) => rows.some(keeps))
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
    this.notices = set(el(".notices"), { role: "alert" });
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
      this.notices,
      el(".scroller", el("table", el("thead", el("tr", this.headings)), this.body)),
      el(".pager", this.status, this.turners),
      this.dialog.element,
    );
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
    set(this, { query: "", found: this.trials.rows });
    this.widen(...this.filters.keys());
  }

  /** Shows what the address names. */
  async restore() {
    const { trial, choices } = this.address.read();
    const filters = [...choices].flatMap(([facet, key]) =>
      this.view.filters.filter((filter) => filter.facet === facet && String(filter.key) === key),
    );
    this.filters = new Map(filters.map((filter) => [filter.facet, filter]));
    const sorted = this.columns.find(({ name }) => name === choices.get("sort"));
    this.order = { name: sorted?.name ?? "position", descending: choices.has("descending") };
    this.search.value = choices.get("search") ?? "";
    if (!(await this.find())) return;

    const { rows } = this.trials;
    const row = trial && rows.find(({ position }) => String(position + 1) === trial);
    this.missing = trial != null && !row && missingTrial(trial, this.trials.places.total);
    this.select(Number.parseInt(choices.get("page")) - 1 || 0);
    if (row) this.dialog.open(this.matches.includes(row) ? this.matches : rows, row);
    else this.dialog.element.close();
    if (this.missing) this.element.scrollIntoView();
  }

  /** Puts what is on view into the address. */
  remember() {
    const { name, descending } = this.order;
    const choices = [
      ...[...this.filters.values()].map(({ facet, key }) => key != null && [facet, key]),
      this.search.value && ["search", this.search.value],
      name !== "position" && ["sort", name],
      descending && ["descending", 1],
      this.page > 0 && ["page", this.page + 1],
    ];
    const trial = this.opened && this.opened.position + 1;
    this.address.write({ trial, choices: new URLSearchParams(choices.filter(Boolean)) });
  }

  /** Searches, and says whether the words are still those in the box. */
  async find() {
    const query = this.search.value;
    if (query === this.query) return true;
    const isCurrent = () => query === this.search.value;
    const found = await this.trials.search(query, (done) => {
      if (isCurrent()) fill(this.status, `Searching… ${percent(done)}`);
      return isCurrent();
    });
    if (found && isCurrent()) set(this, { query, found });
    return Boolean(found) && isCurrent();
  }

  sortBy({ name, descending = false }) {
    this.order = {
      name,
      descending: this.order.name === name ? !this.order.descending : descending,
    };
    this.refresh();
  }

  refresh() {
    this.missing = null;
    this.select(0);
    this.remember();
  }

  select(page) {
    const { name, descending } = this.order;
    const { key = (row) => row[name] } = this.columns.find((column) => column.name === name);
    const others = [...this.filters.values()].filter(({ facet }) => facet !== "result");
    const found = this.found.filter((row) => others.every(({ keeps }) => keeps(row)));
    this.matches = found
      .filter(this.filters.get("result")?.keeps ?? Boolean)
      .sort(
        (one, other) => ((key(one) > key(other)) - (key(one) < key(other))) * (descending ? -1 : 1),
      );
    this.page = Math.max(0, Math.min(page, Math.ceil(this.matches.length / PAGE) - 1));
    this.drawControls(found);
    this.drawRows();
  }

  turn(offset) {
    this.page += offset;
    this.drawRows();
    this.remember();
    this.element.scrollIntoView();
    this.body.querySelector("button").focus({ preventScroll: true });
  }

  /** Keeps the address and the page in step with the dialog, and takes the focus back from it. */
  follow(row) {
    const index = this.matches.indexOf(this.opened);
    this.opened = row;
    if (!row && index >= 0 && !this.missing) {
      this.page = Math.floor(index / PAGE);
      this.drawRows();
      this.body.rows[index % PAGE].querySelector("button").focus();
    }
    this.remember();
  }

  /** Each chip counts the rows that it would leave of those `found` by the other filters. */
  drawControls(found) {
    for (const chip of this.chips) {
      const { key, title, keeps } = chip.filter;
      const rows = found.filter(keeps);
      const size = SAMPLE_MARKS.includes(key)
        ? new Set(rows.map(({ id }) => id)).size
        : rows.length;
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
      const cells = this.columns.map(({ name, title, show, isText }) => {
        const cell = el(`td.${name}-cell`, show ? show(row, shown[line - 1]) : row[name]);
        cell.dataset.title = title; // for a narrow screen, which has no headings above the cells
        return isText ? directed(cell) : cell;
      });
      return set(el("tr", cells), { onclick: () => this.dialog.open(this.matches, row) });
    });
    fill(this.body, lines);
    const lack = lackNotice(
      this.trials,
      this.run.swap || this.run.repeats ? "trial" : this.run.noun,
    );
    fill(this.notices, this.missing, lack);
    const total = this.matches.length;
    fill(
      this.status,
      total
        ? `${whole(first + 1)}–${whole(first + shown.length)} of ${whole(total)}`
        : `Nothing matches${lack ? " in what this page has" : ""}.`,
    );
    set(this.turners[0], { disabled: !first, hidden: total <= PAGE });
    set(this.turners[1], { disabled: first + PAGE >= total, hidden: total <= PAGE });
  }
}
