"""Answers that are in the table already."""

from dataclasses import dataclass

from pytest_arena.core.records import Answer
from pytest_arena.core.traces import last_reply
from pytest_arena.data.messages import conversation_in
from pytest_arena.metering.meter import Ask, LoadedAgent
from pytest_arena.usercode.context import TrialContext


@dataclass
class ColumnAgent(LoadedAgent):
    """It makes no request, so no limit holds it up and it costs nothing."""

    column: str

    def start(self, context: TrialContext) -> Ask:
        cell = context.sample.row[self.column]
        messages = conversation_in(cell)
        return lambda inputs, meter: Answer(last_reply(messages) if messages else cell, messages)
