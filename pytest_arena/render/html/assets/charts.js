// Charts, as plain elements, so that they follow the theme and the width of the page.

/**
 * Values on one axis, a row each: `{name, value, interval, tone}`.
 * `line` is a value to draw through all rows, and `ticks` are the values that the axis names.
 */
function dotPlot(rows, { ticks, format, line }) {
  const values = [...ticks, ...rows.flatMap((row) => [row.value, ...(row.interval ?? [])])];
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const at = (value) => `${((value - low) / (high - low)) * 100}%`;
  const plotted = rows.map((row) => {
    const drawn = track({ ...row, line }, at);
    if (row.interval) drawn.title = `95% interval ${span(row.interval, format)}`;
    const { name, value, tone = "reference" } = row;
    return el(`.row.${tone}`, el(".name", name), drawn, el(".value", format(value)));
  });
  const names = ticks.map((tick) =>
    styled(el("span", String(+tick.toPrecision(3)).replace("-", "−")), { left: at(tick) }),
  );
  return el(".plot", plotted, set(el(".row", el(""), el(".axis", names)), { ariaHidden: "true" }));
}

/** A value within its interval. `at(value)` says how far along the axis that is. */
function track({ value, interval, line, before }, at) {
  const place = (selector, where) => where != null && styled(el(selector), { left: at(where) });
  const band =
    interval && styled(place(".band", interval[0]), { right: `calc(100% - ${at(interval[1])})` });
  return el(".track", place(".rule", line), band, place(".dot", value), place(".ring", before));
}

function scoreTicks(scale) {
  return [0, scale / 2, scale];
}

/** An axis around zero, with round ends. */
function changeTicks(interval) {
  const reach = Math.max(...interval.map(Math.abs)) || 1;
  const unit = 10 ** Math.floor(Math.log10(reach));
  const end = Math.ceil(reach / unit) * unit;
  return [-end, 0, end];
}

function outcomeBar(counts) {
  const parts = Object.entries(counts).filter(([, number]) => number);
  const bar = el(
    ".stack",
    parts.map(([outcome, number]) => styled(el(`.${outcome}`), { "flex-grow": number })),
  );
  return set(bar, { role: "img", ariaLabel: tally(counts) });
}

function shareBar(kind, share) {
  return el(
    `.share.${kind}`,
    el(".track", styled(el(".bar"), { width: `${share * 100}%` })),
    `${rounded(share * 100, 1)}%`,
  );
}

/** `edge(fraction)` names the value at that fraction of the axis. */
function histogram(counts, edge) {
  const most = Math.max(...counts);
  const columns = counts.map((number, bin) => {
    const title = `${edge(bin / counts.length)} to ${edge((bin + 1) / counts.length)}: ${whole(number)}`;
    return set(styled(el(number ? ".filled" : ""), { height: `${(number / most) * 100}%` }), {
      title,
    });
  });
  const ariaLabel = columns
    .filter((_, bin) => counts[bin])
    .map((column) => column.title)
    .join("; ");
  return [
    set(el(".histogram", columns), { role: "img", ariaLabel }),
    el(
      ".ends",
      [0, 0.5, 1].map((fraction) => el("span", edge(fraction))),
    ),
  ];
}
