// What the table shows of one run.

function runView(run, trials) {
  return {
    columns: (filters) =>
      runColumns(run, trials.rows, (row) => chosenReason(run, trials, row, filters())),
    results: RESULTS,
    filters: everyFilter(run),
    body: (row, detail) => trialBody(run, row, detail),
    alone: (row) => [trialFacts(run, row, row), reasons(run, row)],
  };
}

/** What the scorer that the table is filtered by said, once that is loaded. */
async function chosenReason(run, trials, row, filters) {
  const tag = filters.get("metric")?.key;
  const position = scorersOf(run).findIndex(
    (scorer) =>
      [scorer, ...scorer.fields].some((each) => each.tag === tag) || scorer.error_tag === tag,
  );
  return position >= 0 && (await trials.detail(row))?.scores?.[position]?.[2].slice(0, 300);
}

const nameColumn = ({ noun }) => ({
  name: "position",
  title: capital(noun),
  show: (row) => button(".link", null, trialName(row)),
});

function runColumns(run, rows, reason) {
  const any = (name) => rows.some((row) => row[name]);
  const isGraded = run.scores !== null;
  const hasFailures = rows.some((row) => failedScorers(run, row).length);
  const saysMore = (row) =>
    row.message &&
    !(run.matrix && row.outcome === "wrong" && /^answered .*, expected /.test(row.message));
  // A sample's further trials do not repeat its marks.
  const result = (row, above) => [
    outcomeLabel(row.outcome),
    markLabels(row.marks.filter((mark) => above?.id !== row.id || TRIAL_MARKS.includes(mark))),
  ];
  const score = (row) => row.outcome !== "not_run" && scoreOf(run, row.score);
  const why = (row) => {
    const cell = el("span", saysMore(row) && row.message);
    reason(row).then((text) => text && fill(cell, text));
    return cell;
  };
  return [
    nameColumn(run),
    { name: "outcome", title: "Result", show: result, key: (row) => OUTCOMES.indexOf(row.outcome) },
    isGraded && { name: "score", title: "Score", show: score, descending: true },
    any("group") && { name: "group", title: "Group", isText: true },
    any("label") && { name: "label", title: "Expected", isText: true },
    any("answer") && { name: "answer", title: "Answer", isText: true },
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
      isText: true,
      show: why,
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
