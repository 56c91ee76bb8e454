"""Finding the label that a model settled on. What is ambiguous is no answer."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress

# An answer comes last, and this bounds the work on a runaway reply.
_TAIL = 20_000
_SHORT_LINE = 4  # words
_DECORATION = " \t\r\n*_`\"'.!“”‘’[]()"  # noqa: RUF001
_OPENERS = r"""[\s*_`"'“‘\[({]{0,12}"""  # noqa: RUF001
_KEYS = r"answer|verdict|label|decision|winner|grade|choice|response|prediction|action"
_DECLARES = (
    rf"(?P<final>(?P<mine>\bmy )?final[\s_]+)?"
    rf"(?:{_KEYS})[\s*_\"']{{0,4}}(?:(?:is|would be)\b\s?:?|[:=>])"
    r"|\\boxed(?:\{\\text)?|\bI (?:choose|pick|prefer|select)\b"
)
_DOUBT = re.compile(
    r"\b(not|no|never|neither|nor|cannot|than|worse|if|unless|maybe)\b|n.t\b|\?", re.I
)
_DENIED = re.compile(r"\s*(is|was|seems|would be)\s*(not|n.t|wrong|worse|incorrect)\b", re.I)
# With no declaration, the words just before a label, or just after it, must affirm it.
_AFFIRMS_NEXT = re.compile(rf"(\b(is|be|as|say|go with)|it.s)( an?| the)?{_OPENERS}$", re.I)
_AFFIRMS_LAST = re.compile(
    r"\W*(wins|is (the |clearly )?(better|best|right|stronger|winner))", re.I
)
_QUOTATION = re.compile(r'"([^"\n]+)"|“([^”\n]+)”|`([^`\n]+)`|(?<!\w)\'([^\'\n]+)\'(?!\w)')


def without_thinking(reply: str) -> str:
    """Drop the reasoning that some servers leave in the reply. Unfinished, it is all there is."""
    answer = reply.rpartition("</think>")[2]
    return "" if answer.lstrip().startswith("<think>") else answer


def exact_label(reply: str, labels: Sequence[str]) -> str | None:
    """The label, if the reply is that alone, or the JSON object that was asked for."""
    text = without_thinking(reply).strip().removeprefix("# ")
    for candidate in (reply.strip(), text):
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            unfenced = candidate.strip("`").removeprefix("json")
            text = str(json.loads(unfenced, parse_float=str)["answer"])
            break
    for spelling in (text.strip(), text.strip(_DECORATION)):
        if found := _label_spelt(spelling, labels):
            return found
    return None


def find_label(reply: str, labels: Sequence[str], question: str = "") -> str | None:
    if found := exact_label(reply, labels):
        return found
    text = _without_quotations(without_thinking(reply)[-_TAIL:], question, labels).strip()
    any_label = "|".join(_pattern(label) for label in sorted(labels, key=len, reverse=True))
    # Not within a word, as in "non-spam", nor the key of a JSON object.
    mention = rf'(?<![^\W_])(?<!\w-)(?P<label>{any_label})(?![^\W_]|-\w|"\s*:)'
    mentioned = re.compile(mention, re.I)

    if found := exact_label(text.rpartition("\n")[2], labels):
        return found
    if declared := list(re.finditer(rf"(?:{_DECLARES}){_OPENERS}{mention}", text, re.I)):
        # "Final answer: X" outranks what follows; "the final answer is X" may be the sample's.
        last = ([m for m in declared if m["mine"] or (m["final"] and ":" in m[0])] or declared)[-1]
        hedge = r"[\W_]{0,8}(?:\bor\b|\band\b|/|\|)[\W_]{0,8}(?:\w+ )?| "
        hedged = re.match(rf"(?:{hedge}){mention}|\**\?", text[last.end() :], re.I)
        return None if hedged else _label_spelt(last["label"], labels)

    bold = list(re.finditer(rf"\*\*{mention}\.?\*\*(?!:)", text, re.I))
    sentences = re.split(r"(?<=[.!?])\s+|\n+", text)
    # Without a declaration, only a single plain statement of a single label will do.
    matches = bold or (list(mentioned.finditer(text)) if len(sentences) == 1 else [])
    if len({_label_spelt(match["label"], labels) for match in matches}) != 1:
        return None
    statement = next((s for s in reversed(sentences) if matches[-1][0] in s), text)
    before, _, after = statement.rpartition(matches[-1][0])
    if bold:
        is_sure = not (_DOUBT.search(before) or _DENIED.match(after))
    else:
        is_affirmed = _AFFIRMS_NEXT.search(before) or _AFFIRMS_LAST.match(after)
        is_sure = bool(is_affirmed) and not _DOUBT.search(mentioned.sub("", statement))
    return _label_spelt(matches[-1]["label"], labels) if is_sure else None


def _pattern(label: str) -> str:
    """Models write `model_a` as "Model A" or `model\\_a` too."""
    return r"(?:\\?_| )".join(map(re.escape, re.split("[_ ]", label)))


def _label_spelt(spelling: str, labels: Sequence[str]) -> str | None:
    exact = [label for label in labels if label.lower() == spelling.lower()]
    alike = exact or [label for label in labels if re.fullmatch(_pattern(label), spelling, re.I)]
    return alike[0] if alike else None


def _without_quotations(text: str, question: str, labels: Sequence[str]) -> str:
    """Drop what the model only quotes from the sample, which may itself claim an answer."""
    asked = question.lower()

    def unless_quoted(match: re.Match[str]) -> str:
        quoted = next(group for group in match.groups() if group).strip()
        from_sample = " " in quoted and quoted.lower().rstrip(".,") in asked
        return "" if from_sample and not exact_label(quoted, labels) else match[0]

    def is_copied(line: str) -> bool:
        # A short line, such as "Answer: yes", is likely the model's own even if the sample has it.
        return line.startswith(">") or (len(line.split()) > _SHORT_LINE and line.lower() in asked)

    own_lines = [line for line in text.splitlines() if not is_copied(line.strip())]
    return _QUOTATION.sub(unless_quoted, "\n".join(own_lines))
