"""Playing one trial: its domain puts the sample to the agent, live or by replay."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from pytest_arena.core.records import ONLY_CALL, Record, Sample
from pytest_arena.core.roles import MAIN
from pytest_arena.core.text import as_json, as_text, fold
from pytest_arena.core.traces import messages_in, readable
from pytest_arena.core.verdicts import Play, verdict_of
from pytest_arena.domains.base import Domain
from pytest_arena.metering.usage import CountingUsage
from pytest_arena.store.events import Discard
from pytest_arena.store.identity import DOMAIN
from pytest_arena.trial.failures import OnError, describe_error, ends_the_trial
from pytest_arena.trial.journal import TrialJournal
from pytest_arena.trial.replay import Calls, FindAgent, StartOver, TrialAgent
from pytest_arena.usercode.context import TrialContext
from pytest_arena.usercode.reading import RecordingFiles
from pytest_arena.usercode.threads import ending_forks

#: A way to play: `evaluate`, or what stands in for it or wraps it.
Way = Callable[[Calls], Play]
#: The outcomes that `Domain.evaluate` may give.
_VERDICTS = ("passed", "wrong", "invalid", "error")
_IMPORTED = ONLY_CALL.format(role=MAIN)


def play_trial(
    way: Way,
    context: TrialContext,
    journal: TrialJournal,
    find_agent: FindAgent,
    on_error: OnError,
) -> Play:
    """A fault of the agent or the domain becomes its verdict. Calls of no use are discarded."""
    asked_afresh: set[str] = set()
    while True:
        stored = journal.calls_of_play
        usable = {c.key: c for c in stored if c.is_checkpointed or c.role not in asked_afresh}
        calls = Calls(context, find_agent, usable, journal.add)
        started = context.clock()
        try:
            play = way(calls)
            # A domain that calls its attempt an error wants a new one. One that raised may have a
            # fault of its own, which is no reason to pay for its answers again.
            rejected = list(calls.used.values()) if play.has_failed else []
        except StartOver as role:
            asked_afresh.add(str(role))
            continue
        except BaseException as error:
            if ends_the_trial(error):
                raise
            on_error(error)
            play, rejected = Play.failed(describe_error(error)), []
        break
    play.seconds = context.since(started - calls.replayed_seconds)
    if stored or rejected:
        useless = [call for call in stored if call.key not in calls.used] + rejected
        if keys := [call.key for call in useless if not call.is_checkpointed]:
            journal.add(Discard(keys))
    return play


def evaluate(domain: Domain, calls: Calls, stand_in: TrialAgent | None = None) -> Play:
    context, agent = calls.context, stand_in or TrialAgent(calls)
    sample = _swapped(context.sample, domain) if context.trial.swapped else context.sample
    play = play_of(domain.evaluate(sample, agent), domain)
    imported = calls.used.get(_IMPORTED)
    if imported and imported.answer.text != play.prediction:
        raise calls.lacking(MAIN)  # what was stored is not the answer, but was made from it
    if context.trial.swapped:
        # From here on, a label names the dataset's side, not the position it was shown in.
        play.prediction = _opposite(play.prediction, domain)
        if play.verdict is not None and play.verdict.reason:
            play.verdict.reason = f"with the sides swapped, {play.verdict.reason}"
    return play


def watched(way: Way, calls: Calls) -> Play:
    """For a play in which a domain or a tool may spend, read files or fork between the requests."""
    context = calls.context
    usage = CountingUsage(DOMAIN, "", calls.keep, context.limiter)
    with usage, RecordingFiles(context.opened, DOMAIN):
        try:
            return ending_forks(partial(way, calls))
        finally:
            while context.closers:
                context.closers.pop()()


def play_of(record: object, domain: Domain) -> Play:
    """A user's domain may return anything, and the journal must take what is returned."""
    if not isinstance(record, Record) or (domain.gives_verdict and record.outcome not in _VERDICTS):
        outcomes = ", ".join(_VERDICTS)
        raise TypeError(f"evaluate() must return a Record with one of {outcomes}, not {record!r}")
    if not (math.isfinite(record.score) and 0 <= record.score <= domain.max_score):
        raise ValueError(f"evaluate() gave the score {record.score}, not 0 to {domain.max_score:g}")
    play = Play(
        prediction=as_text(record.prediction),
        details=record.details and as_json(record.details),
        advisory=bool(record.advisory),
    )
    if record.transcript:
        play.transcript = readable(messages_in(record.transcript)) or None
    if domain.gives_verdict:
        play.verdict = verdict_of(record.outcome, float(record.score), as_text(record.message))
    return play


def _swapped(sample: Sample, domain: Domain) -> Sample:
    one, other = domain.sides.values()
    inputs = {**sample.inputs, one: sample.inputs[other], other: sample.inputs[one]}
    return replace(sample, inputs=inputs, label=_opposite(sample.label, domain))


def _opposite(label: str, domain: Domain) -> str:
    one, other = domain.sides
    return {one: other, other: one}.get(fold(label), label)
