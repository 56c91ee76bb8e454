// One trial in full, in a dialog over the table.

const ARROWS = { ArrowLeft: -1, ArrowRight: 1 };
const isBrief = (value) =>
  typeof value === "string" && value.length <= BRIEF && !value.includes("\n");
const folded = (label) => label.trim().toLowerCase();
const part = (title, ...content) => el("section.part", el("h3", title), content);
const prose = (text) => set(el(".prose", text), { dir: "auto" });
const code = (text) =>
  scroller("pre.wrapped.bounded", /^(diff --git |--- .*\n\+\+\+ )/.test(text) ? patch(text) : text);

function patch(text) {
  const tones = { "+": "span.good", "-": "span.bad", "@": "span.accent" };
  return text.split(/^/m).map((line) => (line[0] in tones ? el(tones[line[0]], line) : line));
}

function trialName({ id, repeat, swapped }) {
  const variant = [repeat > 0 && `repeat ${repeat + 1}`, swapped && "swapped"]
    .filter(Boolean)
    .join(", ");
  return [el("bdi", id), variant && el("span.quiet", ` ${variant}`)];
}

const markLabels = (row) => row.marks.map((mark) => el(`span.pill.${mark}`, mark));

const scorersOf = (run) => run.metrics.filter((metric) => metric.scorer);
const failedScorers = (run, row) =>
  scorersOf(run)
    .filter(({ tag }) => row.tags.includes(tag))
    .map(({ name }) => name);

function wholeIn({ files }) {
  return files.length ? `All of it is in ${files.join(" and ")}, beside this page.` : "";
}

/** Among messages and steps, a string says how many were left out at that place. */
function conversation(messages) {
  if (typeof messages === "string") return prose(messages);
  return messages.map((message) =>
    typeof message === "string"
      ? note(message)
      : el(
          message.role === "assistant" ? ".turn" : ".turn.asked",
          el("p.role", message.role),
          prose(message.content),
        ),
  );
}

function toolCall(call) {
  if (typeof call === "string") return el("li", note(call));
  const shown = (text, absent) => (text ? code(text) : el("span.quiet", absent));
  return el(
    call.failed ? "li.failed" : "li",
    el("p", el("strong", el("bdi", call.name)), call.failed && el("span.pill.bad", "failed")),
    definitions("", [
      ["Arguments", shown(call.arguments, "none")],
      ["Result", shown(call.result, call.result === "" ? "empty" : "not recorded")],
    ]),
  );
}

const toolCalls = (calls) => fold("Tool calls", true, el("ol.calls", calls.map(toolCall)));

function pair(run, row, columns) {
  const sides = run.sides.map(([label, column]) =>
    el(
      "section.side",
      el(
        "h3",
        label,
        folded(row.label) === label && el("span.pill.good", "right label"),
        folded(row.answer) === label &&
          el(`span.pill.${row.outcome === "passed" ? "good" : "bad"}`, "agent's choice"),
      ),
      conversation(columns.get(column)),
    ),
  );
  const swapped =
    "The agent saw these two the other way round. Its choice is marked by the dataset's names; its own words use the names that it saw.";
  return [row.swapped ? note(swapped) : null, el(".pair", sides)];
}

function stepper({ steps, step_count: total }) {
  const view = el(".step");
  const place = set(el("output"), { ariaLive: "polite" });
  const slider = set(el("input"), {
    type: "range",
    min: 0,
    max: steps.length - 1,
    value: 0,
    ariaLabel: "Step",
  });
  const go = (index) => {
    slider.value = index; // which keeps it in range
    const at = slider.valueAsNumber;
    const isLast = at === steps.length - 1;
    const isGap = steps.length !== total && at === steps.length - 2;
    fill(
      place,
      isGap ? "Steps left out" : `Step ${whole(isLast ? total : at + 1)} of ${whole(total)}`,
    );
    fill(view, stepView(steps[at]));
  };
  slider.oninput = () => go(slider.value);
  const by = (offset, sign, ariaLabel) =>
    set(
      button(".control", () => go(slider.valueAsNumber + offset), sign),
      { ariaLabel },
    );
  const controls = el(
    ".stepper",
    by(-1, "←", "Previous step"),
    by(1, "→", "Next step"),
    slider,
    place,
  );
  controls.onkeydown = (event) => {
    if (event.key in ARROWS && event.target !== slider)
      go(slider.valueAsNumber + ARROWS[event.key]);
  };
  go(0);
  return part("Steps", controls, view);
}

function stepView(step) {
  if (step === null || typeof step !== "object") return tree(step);
  const entries = Object.entries(step).map(([key, value]) => [words(key), tree(value)]);
  const isBlock = ([, shown]) => shown instanceof HTMLPreElement;
  return [
    definitions(
      ".facts",
      entries.filter((entry) => !isBlock(entry)),
    ),
    definitions(".blocks", entries.filter(isBlock)),
  ];
}

function trialFacts(run, row, detail) {
  const [calls, tokensIn, tokensOut, cost] = detail.usage ?? [];
  const wasRun = row.outcome !== "not_run";
  const { label = row.label, answer = row.answer } = detail;
  return definitions(".facts", [
    ["Expected", label !== "" && isBrief(label) && label],
    ["Answer", answer !== "" && isBrief(answer) && answer],
    ["Score", wasRun && fixed(row.score * run.scale, run.scale)],
    ["In the baseline", "baseline" in detail && fixed(detail.baseline * run.scale, run.scale)],
    ["Failed", (!detail.scores && failedScorers(run, row).join(", ")) || null],
    ["Group", row.group || null],
    ["Cluster", detail.cluster],
    ["Time", row.seconds > 0 && run.agent.kind !== "column" && duration(row.seconds)],
    ["Calls", calls > 1 && whole(calls)],
    ["Tokens", tokensIn + tokensOut > 0 && `${whole(tokensIn)} in, ${whole(tokensOut)} out`],
    ["Cost", cost > 0 && dollars(cost)],
  ]);
}

function scoreList(run, scores) {
  const rows = scorersOf(run).map((scorer, position) => {
    const [outcome, value, reason] = scores[position] ?? [];
    return el(
      "li",
      el("span", el("strong", scorer.name), advisoryLabel(scorer)),
      outcome ? outcomeLabel(outcome) : el("span.quiet", "does not apply"),
      el("span.value", outcome && fixed(value, 1)),
      outcome === "error" ? code(reason) : prose(reason),
    );
  });
  return el("ul.scores", rows);
}

/** Side by side, where both are long. */
function answerAndLabel({ answer, label }) {
  const parts = [
    ["Answer", answer],
    ["Expected", label],
  ]
    .filter(([, text]) => text && !isBrief(text))
    .map(([title, text]) => fold(title, true, code(text)));
  return parts.length > 1 ? el(".pair.part", parts) : parts;
}

function trialBody(run, row, detail, inputs) {
  // Where the scorers decide, the message only repeats their reasons.
  const isRepeated = detail?.scores && run.scorers_decide;
  const message = !isRepeated && (detail ? detail.message : row.message);
  const top = [
    trialFacts(run, row, detail ?? {}),
    message && el(`pre.wrapped.message.${row.outcome}`, message),
    detail?.scores && scoreList(run, detail.scores),
  ];
  if (!detail)
    return [
      top,
      el("p.notice.warning", "The rest was left out to keep this page small. ", wholeIn(run)),
    ];

  const columns = new Map(inputs[detail.inputs]);
  const isPair = run.sides.length > 0 && run.sides.every(([, column]) => columns.has(column));
  const others = [...columns].filter(
    ([name]) => !isPair || !run.sides.some(([, column]) => column === name),
  );
  const long = others.filter(([, value]) => !isBrief(value));
  const brief = others.filter(([, value]) => isBrief(value) && value);
  const hasMain = isPair || "steps" in detail;
  return [
    top,
    detail.cut &&
      el("p.notice.warning", "Some of this is shortened, and each cut is marked. ", wholeIn(run)),
    isPair && pair(run, row, columns),
    detail.steps && stepper(detail),
    detail.verdicts && fold("What the judge said", true, prose(detail.verdicts)),
    answerAndLabel(detail),
    detail.structure && fold("Output", true, code(detail.structure)),
    detail.tool_calls && toolCalls(detail.tool_calls),
    detail.details && fold("Details", true, tree(detail.details)),
    long.map(([name, value]) => fold(name, !hasMain, scroller(".bounded", conversation(value)))),
    brief.length > 0 && fold("Columns", !hasMain, definitions(".tree", brief)),
    detail.transcript && fold("Transcript", !detail.steps, conversation(detail.transcript)),
    detail.output && fold("Printed by the agent", true, code(detail.output)),
    detail.id && detail.id !== row.id && fold("Id", false, code(detail.id)),
  ];
}

/** `onMove(row)` hears of each row that is shown, and of null when the dialog closes. */
function trialDialog(run, details, inputs, onMove) {
  const title = set(el("h2"), { id: "trial-title" });
  const place = el("span.quiet");
  const body = set(el(".body"), { tabIndex: 0 });
  let rows = [];
  let index = 0;

  function go(to) {
    const row = rows[to];
    if (!row) return;
    index = to;
    fill(title, trialName(row), outcomeLabel(row.outcome), markLabels(row));
    fill(place, `${whole(index + 1)} of ${whole(rows.length)}`);
    fill(body, trialBody(run, row, details[row.rank], inputs)).scrollTop = 0;
    onMove(row);
  }

  const by = (offset, sign, ariaLabel) =>
    set(
      button(".control", () => go(index + offset), sign),
      { ariaLabel },
    );
  const close = button(".control", () => dialog.close(), "Close");
  const controls = el(
    ".controls",
    place,
    by(-1, "←", `Previous ${run.noun}`),
    by(1, "→", `Next ${run.noun}`),
    close,
  );
  const dialog = el("dialog", el(".top", title, controls), body);
  dialog.setAttribute("aria-labelledby", title.id);
  dialog.onclose = () => dialog.open || onMove(null);
  dialog.addEventListener("mousedown", (event) => event.target === dialog && dialog.close());
  dialog.onkeydown = (event) => {
    const offset = ARROWS[event.key];
    const isTaken =
      event.target.closest(".stepper, .scroller") ||
      event.altKey ||
      event.metaKey ||
      event.shiftKey;
    if (!offset || isTaken) return;
    body.focus(); // or the focus would go with the content that is replaced
    go(index + offset);
  };
  return {
    element: dialog,
    open(among, row) {
      rows = among;
      if (!dialog.open) dialog.showModal();
      body.focus();
      go(rows.indexOf(row));
    },
  };
}
