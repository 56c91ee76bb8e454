"""The `Model` that a domain consults."""

import json
from collections.abc import Callable, Sequence

from pytest_arena.agents.context import TrialContext
from pytest_arena.agents.llm.cache import Cache, Reply
from pytest_arena.agents.llm.client import Client
from pytest_arena.agents.llm.prices import price
from pytest_arena.agents.llm.template import fault_in, fill
from pytest_arena.agents.user import Ask, Starter
from pytest_arena.domains.base import Domain, Inputs, Model
from pytest_arena.errors import ArenaError, RunStopped
from pytest_arena.records import Json, Usage
from pytest_arena.scorers.replies import exact_label, find_label, without_thinking
from pytest_arena.text import as_text


def load_llm_agent(
    domain: Domain, consult: Callable[[Model, Inputs], str], *, is_main: bool
) -> Starter:
    settings = domain.settings
    client = Client(settings)
    cache = Cache(settings.cache) if settings.cache else None
    if (settings.input_price is None) != (settings.output_price is None):
        raise ArenaError("Give both input_price and output_price, or neither.")
    if price(settings, 1, 1) is None and settings.max_cost is not None:
        raise ArenaError(
            f"The price of {settings.model} is not known, so --arena-max-cost cannot hold. Give "
            "--arena-input-price and --arena-output-price, or limit it with --arena-max-calls."
        )

    def start(context: TrialContext) -> Ask:
        kept = cache or (Cache(context.run_folder / "replies") if domain.multi_step else None)
        return _TrialModel(client, kept, context, consult, is_main).ask

    return start


class _TrialModel:
    def __init__(
        self,
        client: Client,
        cache: Cache | None,
        context: TrialContext,
        consult: Callable[[Model, Inputs], str],
        is_main: bool,
    ) -> None:
        self.memory: list[str] = []
        self._client, self._cache, self._context, self._consult = client, cache, context, consult
        self._settings = client.settings
        self._is_main = is_main  # a suite's prompts are for its agent, not for the grader
        self._inputs: Inputs = {}
        self._asked = 0

    def ask(self, inputs: Inputs) -> str:
        self._inputs = inputs
        return as_text(self._consult(self, inputs))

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

    def _prompts(self, instructions: str, question: str) -> tuple[str, str]:
        if not self._is_main:
            return instructions, question
        if (template := self._settings.prompt) is not None:
            if fault := fault_in(template, self._inputs):
                raise RunStopped(fault)
            question = fill(template, self._inputs)
        return self._settings.system_prompt or instructions, question

    def _reply(self, instructions: str, question: str, schema: Json | None = None) -> Reply:
        settings, context = self._settings, self._context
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
        context.transcript += messages[1:] if messages[0] in context.transcript else messages

        self._asked += 1
        asking = [context.sample.fingerprint(), *context.trial, self._asked]
        key = [self._client.url, request, asking]
        if self._cache and (reply := self._cache.get(key)):
            context.usage = context.usage.plus(Usage(cached_calls=1))
        else:
            reply = self._client.complete(request, context)
            if self._cache:
                self._cache.put(key, reply._replace(text=context.redact(reply.text)))
        context.transcript.append({"role": "assistant", "content": as_text(reply.text)})
        if reply.finish_reason == "length":
            context.hint = "the reply hit the token limit: raise --arena-max-tokens"
        return reply
