"""What the built-in LLM agent sends: a domain's prompts, as the suite's settings change them."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from msgspec import Struct

from pytest_arena.agents.llm.images import holds_image_data, image_urls
from pytest_arena.agents.templates import fault_in, fill, suspects_in
from pytest_arena.core.errors import ArenaError, RunStopped
from pytest_arena.core.protocols import DomainName, Inputs
from pytest_arena.core.records import Json, Sample
from pytest_arena.core.settings import Settings, special_columns
from pytest_arena.core.templates import fill_names, names_in
from pytest_arena.core.text import as_text, did_you_mean, first_few, one_line
from pytest_arena.data.messages import chat_in, render_input, turns_in
from pytest_arena.scorers.scorer import Scorer, answer_form

_MESSAGE_KEYS = ("content", "name", "tool_calls", "tool_call_id")


class Prompts(Struct, frozen=True):
    settings: Settings
    #: Where the scorers decide, these say what form of answer to ask for.
    scorers: Sequence[Scorer] = ()
    #: Where the paths of images start.
    folder: Path = Path()
    #: The suite names its `input_columns`, so each is meant to be sent even beside a conversation.
    lists_inputs: bool = True
    #: Each call is a turn of a conversation, with the other side's words as its `message`.
    converses: bool = False

    def as_text(self, inputs: Inputs, sample: Sample) -> Inputs:
        """The inputs from which the domain is to make its question."""
        # Options, images and conversations are sent in their own ways.
        apart = {name for scorer in self.scorers for name in scorer.option_columns(sample)}
        apart.update(special_columns(self.settings))
        if self.converses and "message" in inputs:
            apart.update(("message", "messages"))
        if self._is_conversation and not self.lists_inputs:
            apart.update(inputs)
        return {k: v for k, v in inputs.items() if k not in apart or isinstance(v, DomainName)}

    def script(
        self, instructions: str, question: str, form: str, inputs: Inputs, sample: Sample
    ) -> list[Json]:
        """The messages before the first reply. `form` is what must be said about the answer."""
        settings = self.settings
        if fault := self.fault_for(inputs):
            raise RunStopped(fault)

        text_of = partial(self._text_of, inputs)
        if settings.prompt is not None:
            question = "" if self._wraps_turns else fill(settings.prompt, inputs, text_of)
        if settings.system_prompt is not None:
            instructions = fill_names(settings.system_prompt, _own(inputs), text_of)
        options = next(filter(None, (scorer.options(sample) for scorer in self.scorers)), "")
        question = _joined(question, options)
        form = _joined(answer_form(self.scorers, sample), form)
        if settings.system_prompt == "":
            question, form = _joined(question, form), ""

        opening = self._conversation(inputs)
        images = [{"type": "image_url", "image_url": {"url": url}} for url in self._images(inputs)]
        if question or images or not opening:
            own = opening.pop()["content"] if opening and opening[-1]["role"] == "user" else ""
            opening.append({"role": "user", "content": _content(own, question, images)})
        if opening[0]["role"] == "system" and isinstance(opening[0]["content"], str):
            instructions = _joined(opening.pop(0)["content"], instructions)
        if system := _joined(instructions, form):
            opening.insert(0, {"role": "system", "content": system})
        return opening

    def turn(self, inputs: Inputs) -> str:
        """The user's latest words, within the suite's prompt if that has a place for them."""
        if not self._wraps_turns:
            return str(inputs["message"])
        return fill(self.settings.prompt or "", inputs, partial(self._text_of, inputs))

    def has_later_turn(self, inputs: Inputs, sample: Sample) -> bool:
        """Only a script tells in advance."""
        if not ((column := self.settings.turns_column) and "message" in inputs):
            return False
        asked = sum(message["role"] == "user" for message in inputs["messages"])
        return asked < len(turns_in(as_text(sample.inputs[column]), column))

    def fault_for(self, inputs: Inputs) -> str | None:
        prompt, system = self.settings.prompt, self.settings.system_prompt or ""
        if prompt is None:
            return None
        if fault := fault_in(prompt, inputs):
            return f"the suite's prompt {fault}"
        if names_in(prompt + system, inputs) or special_columns(self.settings) or self.converses:
            return None
        names = first_few(inputs, 20)
        return f"the suite's prompt shows the model no input. Write one as {{name}}: {names}."

    def check(self, samples: Iterable[Sample]) -> str | None:
        """Refuse a cell that cannot be sent. Returns a digest of the images, if there are any."""
        columns, digest = special_columns(self.settings), hashlib.sha256()
        if not columns:
            return None
        for number, sample in enumerate(samples, 1):
            try:
                if lacking := [column for column in columns if column not in sample.inputs]:
                    raise ArenaError(f"it has no input {lacking[0]!r}. Check the name.")
                self._conversation(sample.inputs)
                digest.update(json.dumps(self._images(sample.inputs)).encode())
            except ArenaError as error:
                raise ArenaError(f"Sample {number:,} ({one_line(sample.id)}): {error}") from None
        return digest.hexdigest() if self.settings.image_columns else None

    def notices(self, sample: Sample) -> Iterator[str]:
        """What is probably not going to be sent as the user meant it."""
        inputs, settings = sample.inputs, self.settings
        known = [*inputs, "domain", *(("message", "messages") if self.converses else ())]
        for key in ("prompt", "system_prompt"):
            for written, name in suspects_in(getattr(settings, key) or "", known):
                why = did_you_mean(name, inputs).replace(f"'{name}'", f"{{{name}}}")
                if not why and (name in sample.row or "." in name or "-" in name):
                    why = " It is no input."
                is_escaped = written == "{{" + name + "}}"
                if why and not is_escaped:
                    yield f"{key} has {written}, which is sent as it is.{why}"
        used = names_in(f"{settings.prompt} {settings.system_prompt}", inputs)
        used += [*special_columns(settings), *self.as_text(inputs, sample)]
        # Under a setup or a user function, the other columns are likely to be meant for those.
        sends_cells = (settings.messages_column or settings.turns_column) and not settings.setup
        if sends_cells and (unsent := [name for name in inputs if name not in used]):
            yield f"only the conversation is sent. For {first_few(unsent)}, list input_columns"
        for name in inputs.keys() - set(settings.image_columns):
            if holds_image_data(inputs[name]):
                yield f"{name} holds an image, which is sent as text. Name it in image_columns"

    @property
    def _is_conversation(self) -> bool:
        return bool(self.settings.messages_column or self.converses)

    @property
    def _wraps_turns(self) -> bool:
        return self.converses and "{message}" in (self.settings.prompt or "")

    def _text_of(self, inputs: Inputs, name: str) -> str:
        if name == "message" and self.converses:
            return str(inputs[name])
        return "" if name in self.settings.image_columns else render_input(inputs[name])

    def _conversation(self, inputs: Inputs) -> list[Json]:
        """The messages that the first reply continues."""
        if (column := self.settings.messages_column) and column in inputs:
            if not (messages := chat_in(as_text(inputs[column]))):
                raise ArenaError(
                    f"{column!r} holds no conversation in OpenAI's form. "
                    'Write one like [{"role": "user", "content": "Hello"}].'
                )
            return list(map(_bare, messages))
        if self.converses and "message" in inputs:
            return [{"role": "user", "content": self.turn(inputs)}]
        return []

    def _images(self, inputs: Inputs) -> list[str]:
        cells = (inputs.get(column) for column in self.settings.image_columns)
        return [url for cell in cells for url in image_urls(cell, self.folder)]


def label_form(labels: Sequence[str], *, explains: bool) -> tuple[str, Json]:
    """How a model is asked for one of these labels: in words, and as a schema."""
    fields: Json = {"reasoning": {"type": "string"}} if explains else {}
    fields["answer"] = {"type": "string", "enum": list(labels)}
    example = json.dumps(dict.fromkeys(fields, "..."))
    allowed = ", ".join(json.dumps(label, ensure_ascii=False) for label in labels)
    schema = {
        "type": "object",
        "properties": fields,
        "required": list(fields),
        "additionalProperties": False,
    }
    return f"Reply with JSON: {example}. The answer is exactly one of {allowed}.", schema


def _own(inputs: Inputs) -> list[str]:
    return [name for name, value in inputs.items() if not isinstance(value, DomainName)]


def _bare(message: Json) -> Json:
    """Logs keep more about a message than a server takes."""
    kept = {key: message[key] for key in _MESSAGE_KEYS if message.get(key)}
    return {"role": message["role"].strip().lower(), "content": "", **kept}


def _content(own: str | list[Json], question: str, images: list[Json]) -> str | list[Json]:
    if isinstance(own, str):
        question, own = _joined(own, question), []
    if not (own or images):
        return question
    text = [{"type": "text", "text": question}] if question else []
    return [*own, *images, *text]


def _joined(*paragraphs: str) -> str:
    return as_text("\n\n".join(filter(None, paragraphs)))
