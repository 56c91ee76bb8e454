"""Answers that are in the table already."""

from dataclasses import dataclass

from pytest_arena.agents.context import TrialContext
from pytest_arena.agents.meter import Ask
from pytest_arena.data.messages import conversation_in
from pytest_arena.records import Answer
from pytest_arena.traces import last_reply


@dataclass
class ColumnAgent:
    """It makes no request, so no limit holds it up and it costs nothing."""

    column: str
    has_memory = False

    def start(self, context: TrialContext) -> Ask:
        cell = context.sample.row[self.column]
        messages = conversation_in(cell)
        return lambda inputs, meter: Answer(last_reply(messages) if messages else cell, messages)

    def close(self) -> None:
        pass
