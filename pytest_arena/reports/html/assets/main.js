// The page of one run, or the list of a folder's suites.

function showRun(main, run) {
  const table = new TrialTable(run);
  fill(
    main,
    masthead(run.suite, run.run.version, runFacts(run)),
    notices(run),
    verdict(run, table),
    metricsCard(run, table),
    slicesCard(run, table),
    figures(run, table),
    table.element,
    appendix(run),
  );
  table.openLinked();
  addEventListener("hashchange", () => table.openLinked());
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.closest("input, select, dialog")) return;
    event.preventDefault();
    table.search.focus();
  });
}

function showSuites(main, suites) {
  fill(main, masthead(count(suites.length, "suite")), el(".cards", suites.map(suiteCard)));
}

const suites = data("suites");
if (suites) showSuites(document.querySelector("main"), suites);
else showRun(document.querySelector("main"), data("run"));
