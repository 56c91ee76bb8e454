// The page of one run, or the list of a folder's suites.

async function showRun(main, run) {
  fill(document.getElementById("waiting"), "Loading…");
  const trials = new Trials(data("parts"));
  await trials.loadRows();
  const table = new TrialTable(run, trials);
  fill(
    main,
    otherPages(run),
    masthead(run.suite, run.run.version, runFacts(run)),
    notices(run),
    !run.is_listed && skippedNotices(run.skipped_suites),
    verdict(run, table),
    metricsCard(run, table),
    slicesCard(run, table),
    figures(run, table),
    table.element,
    appendix(run),
  );
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.closest("input, select, dialog")) return;
    event.preventDefault();
    table.search.focus();
  });
  await table.restore();
}

const suites = data("suites");
if (suites) showSuites(document.querySelector("main"), suites, data("skipped"));
else showRun(document.querySelector("main"), data("run"));
