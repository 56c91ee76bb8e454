"""The `Model` that a domain consults."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from pytest_arena.agents.context import TrialContext
from pytest_arena.agents.llm.cache import Cache, Reply
from pytest_arena.agents.llm.client import Client
from pytest_arena.agents.llm.template import fault_in, fill
from pytest_arena.agents.meter import Ask, Meter
from pytest_arena.agents.prices import price
from pytest_arena.domains.base import DomainName, Inputs
from pytest_arena.errors import ArenaError, RunStopped
from pytest_arena.records import Answer, Json, Usage
from pytest_arena.scorers.replies import exact_label, find_label, without_thinking
from pytest_arena.scorers.scorer import Scorer, answer_form
from pytest_arena.settings import ModelSettings, Settings
from pytest_arena.text import as_text
from pytest_arena.traces import Message

T = TypeVar("T")


@dataclass
class LLMAgent:
    """Puts a trial's inputs to a model, in the way that `consult` knows."""

    model: ModelSettings
    suite: Settings
    consult: Callable[["Conversation", Inputs], object]
    #: A suite's prompts are for its agent, not for whoever grades it.
    is_main: bool
    #: Keep replies in the run folder, for trials that start over.
    keeps_replies: bool = False
    #: Where the scorers decide, these say what form of answer to ask for.
    scorers: Sequence[Scorer] = ()
    has_memory = True

    def __post_init__(self) -> None:
        if (self.model.input_price is None) != (self.model.output_price is None):
            raise ArenaError("Give both input_price and output_price, or neither.")
        self.client = Client(self.model)
        self.cache = Cache(self.suite.cache) if self.suite.cache else None
        if price(self.model, 1, 1) is None and self.suite.max_cost is not None:
            raise ArenaError(
                f"The price of {self.model.model} is not known, so --arena-max-cost cannot hold. "
                "Give its input_price and output_price, or limit it with --arena-max-calls."
            )

    def start(self, context: TrialContext) -> Ask:
        cache = self.cache or (
            Cache(context.run_folder / "replies") if self.keeps_replies else None
        )
        return Conversation(self, cache, context).ask

    def close(self) -> None:
        self.client.close()


class Conversation:
    """The model of one trial."""

    _meter: Meter

    def __init__(self, agent: LLMAgent, cache: Cache | None, context: TrialContext) -> None:
        self.memory: list[str] = []
        self._agent, self._cache, self._context = agent, cache, context
        self._settings = agent.suite
        self._inputs: Inputs = {}
        self._messages: list[Message] = []
        self._instructions = ""
        self._asked = 0

    def ask(self, inputs: Inputs, meter: Meter) -> Answer:
        self._inputs = {"domain": DomainName(self._context.domain), **inputs}
        self._meter, self._messages = meter, []
        listed = {n for s in self._agent.scorers for n in s.option_columns(self._context.sample)}
        shown = {name: value for name, value in self._inputs.items() if name not in listed}
        return Answer(self._agent.consult(self, shown), self._messages)

    def write(self, instructions: str, question: str) -> str:
        return without_thinking(self._reply(*self._prompts(instructions, question)).text)

    def choose(self, instructions: str, question: str, labels: Sequence[str]) -> str:
        instructions, question = self._prompts(instructions, question)
        fields: Json = {"reasoning": {"type": "string"}} if self._settings.explain else {}
        fields["answer"] = {"type": "string", "enum": list(labels)}
        form = json.dumps(dict.fromkeys(fields, "..."))
        allowed = ", ".join(json.dumps(label, ensure_ascii=False) for label in labels)
        instructions += f"\n\nReply with JSON: {form}. The answer is exactly one of {allowed}."
        schema = {
            "type": "object",
            "properties": fields,
            "required": list(fields),
            "additionalProperties": False,
        }
        reply = self._reply(instructions, question, schema)
        if reply.finish_reason == "length":  # what was cut short may be only a draft
            return exact_label(reply.text, labels) or reply.text
        return find_label(reply.text, labels, question) or reply.text

    def read(
        self, instructions: str, question: str, schema: Json, reader: Callable[[Reply], T]
    ) -> T:
        """What `reader` makes of the reply. One on which it raises is not kept in the cache."""
        return reader(self._reply(instructions, question, schema, check=reader))

    def _prompts(self, instructions: str, question: str) -> tuple[str, str]:
        if not self._agent.is_main:
            return instructions, question
        if (template := self._settings.prompt) is not None:
            if fault := fault_in(template, self._inputs):
                raise RunStopped(fault)
            question = fill(template, self._inputs)
        scorers, sample = self._agent.scorers, self._context.sample
        options = next(filter(None, (scorer.options(sample) for scorer in scorers)), "")
        return (
            _paragraphs(self._settings.system_prompt or instructions, answer_form(scorers)),
            _paragraphs(question, options),
        )

    def _reply(
        self,
        instructions: str,
        question: str,
        schema: Json | None = None,
        check: Callable[[Reply], object] = bool,
    ) -> Reply:
        settings, client, context = self._agent.model, self._agent.client, self._context
        messages = [
            {"role": "system", "content": as_text(instructions)},
            {"role": "user", "content": as_text(question)},
        ]
        structured = {"name": "answer", "strict": True, "schema": schema}
        # Nothing is sent unasked: reasoning models refuse a temperature and `max_tokens`.
        optional = {
            "temperature": settings.temperature,
            "max_completion_tokens": settings.max_tokens,
            "reasoning_effort": settings.reasoning_effort,
            "response_format": schema and {"type": "json_schema", "json_schema": structured},
        }
        request: Json = {"model": settings.model, "messages": messages}
        request |= {name: value for name, value in optional.items() if value is not None}
        self._messages += messages[instructions == self._instructions :]
        self._instructions = instructions

        self._asked += 1
        asking = [context.sample.fingerprint(), *context.trial, self._asked]
        key = [client.url, request, asking]
        if self._cache and (reply := self._cache.get(key)):
            self._meter.add(Usage(cached_calls=1))
        else:
            reply = client.complete(request, self._meter)
            if self._cache:
                check(reply)
                self._cache.put(key, reply._replace(text=context.redact(reply.text)))
        self._messages.append({"role": "assistant", "content": as_text(reply.text)})
        if reply.finish_reason == "length" and check is bool:
            context.hint = "the reply hit the token limit: raise --arena-max-tokens"
        return reply


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
