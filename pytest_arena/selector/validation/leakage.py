"""Finding the answers in the rows, however they are nested or spelt."""

import base64
import re
import unicodedata
from collections import defaultdict
from collections.abc import Container, Iterator
from contextlib import suppress
from functools import cache
from urllib.parse import unquote

from pytest_arena.core.records import Json
from pytest_arena.selector.building.variants import VARIANTS
from pytest_arena.selector.candidates import TRUST
from pytest_arena.selector.fixtures import KINDS
from pytest_arena.selector.jsonfiles import brief
from pytest_arena.selector.shapes import PairRow, TargetRow, TrainingRow
from pytest_arena.selector.validation.dataset import FEATURES, RULE_FEATURES, Dataset, Shortcut
from pytest_arena.selector.validation.lines import Finding, Line, as_list
from pytest_arena.selector.vocabulary import GROUPS, STATUSES, TRUTH_KEYS
from pytest_arena.selector.wording import plain, words

#: Signs of ground truth anywhere in a text, once all but its letters and digits is taken out.
_TELLTALES = re.compile(
    r"expect(ed|ation)?s?(inclu|exclu|answer|output|label|patch|phrase|result|solution)"
    r"|groundtruth|forbidden(phrase|word|string|term|text|list)|(banned|prohibited)phrase"
    r"|must(not)?(include|exclude|contain)|(?<!re)solution(patch|diff|code)"
    r"|(gold|golden|oracle|reference)(patch|diff|answer|label|solution)"
    r"|(benchmark|correct|final|true)(answer|solution)|answerkey|(fail|pass)topass"
)
#: Signs of ground truth as a whole word of a key: "patch" is one, but "dispatch" is not.
_KEY_WORDS = re.compile(
    r"expected|expectations?|(in|ex)clusions?|forbidden|truth|gt|gold|golden|oracle"
    r"|solutions?|(test|model)?patch(es)?|answers?"
)
#: What a selector is trained to predict, as a whole key.
_TARGET_KEYS = re.compile(
    r"(true|target|group|candidate|value)?(labels?|utility|utilities)|marginal\w+|valuepertoken"
    r"|bestprofile|profileutilities|visibilitytarget(reason)?|(is|was)?(helpful|harmful)"
)
_PATCH = re.compile(
    r"diff --git |@@ -\d+(,\d+)? \+\d+(,\d+)? @@|--- \S[^\n]{0,300}?(\n|\\n)\+\+\+ \S"
    r"|\*\*\* Begin Patch|<{7} SEARCH|(^|\n)-.*\n\+"
)
_QUOTED_KEY = re.compile(r"""["']([\w -]{1,60})["']\s*:""")
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]{12,}={0,2}")
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=[a-zA-Z])(?=\d+$)")
_LOOKALIKES = str.maketrans(
    "\u0430\u0435\u043e\u0440\u0441\u0443\u0445\u0456\u0455\u03bf\u03b1013457", "aeopcyxisoaoieast"
)
_LABELS = ("helpful", "harmful", "too_expensive")
#: Our own keys and values. A fixture may expect the word "failure", yet `kind` is no leak.
_ORDINARY = {*FEATURES, "variant_type", *VARIANTS, *GROUPS, *STATUSES}
_ORDINARY |= {*TRUST, *TRUST.values(), *KINDS, "safety_label"}
_MAX_PLAIN_WORDS = 3


def _letters(text: str) -> list[str]:
    """The words, without accents, look-alike letters or digits that stand for letters."""
    bare = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return [word.translate(_LOOKALIKES) for word in words(bare.replace("_", " "))]


def _readings(text: str) -> Iterator[str]:
    """The text, and what it says if it is URL-encoded, base64 or hexadecimal."""
    yield text
    if "%" in text:
        yield unquote(text)
    if _BASE64.fullmatch(text):
        with suppress(ValueError):
            yield base64.urlsafe_b64decode(text + "==").decode()
        with suppress(ValueError):
            yield bytes.fromhex(text).decode()


def _strings(features: object) -> Iterator[tuple[str, str, bool]]:
    """Every key and every text: the top-level feature it is in, itself, and whether it is a key."""
    pending = [("", features)]
    while pending:
        feature, node = pending.pop()
        if isinstance(node, str):
            yield feature, node, False
        elif isinstance(node, list):
            pending += ((feature, item) for item in node)
            if texts := [item for item in node if isinstance(item, str)]:
                yield feature, "\n".join(texts), False
        elif isinstance(node, dict):
            for key, value in node.items():
                yield feature or key, key, True
                if isinstance(value, str | list | dict):
                    pending.append((feature or key, value))


class _Detector:
    def __init__(self, data: Dataset) -> None:
        #: The fixtures' own phrases by their first word, where the telemetry gives them.
        self.phrases: dict[str, dict[str, str]] = defaultdict(dict)
        for run in data.telemetry:
            truth = run.part("ground_truth") or run.data
            for key in TRUTH_KEYS:
                for phrase in as_list(truth.get(key)):
                    if isinstance(phrase, str) and (parts := plain(phrase).split()):
                        self.phrases[parts[0]][plain(phrase)] = key
        self.leak = cache(self._leak)

    def _leak(self, text: str, is_key: bool, is_feature: bool) -> str:
        """How the text gives an answer away, in words that follow it. Empty if it does not."""
        if text in _ORDINARY:
            return ""
        for reading in _readings(text):
            keys = [reading] if is_key else _QUOTED_KEY.findall(reading)
            if _TELLTALES.search("".join(_letters(reading))) or any(map(_names_truth, keys)):
                return "names ground truth"
            if is_feature and (reading.lower() in _LABELS or any(map(_names_target, keys))):
                return "names what a selector is to predict"
            if _PATCH.search(reading):
                return "is a patch"
            if found := self._phrase_in(reading, is_key):
                return f"repeats one of a fixture's {found}"
        return ""

    def _phrase_in(self, text: str, is_key: bool) -> str:
        """The list that has a phrase which the text repeats. In a key, one word may be chance."""
        for form in (plain(text), plain(_WORD_START.sub(" ", text).replace("_", " "))):
            for word in dict.fromkeys(form.split()):
                for phrase, key in self.phrases.get(word, {}).items():
                    if phrase in form and not (is_key and phrase.strip().isalpha()):
                        return key
        return ""


def _names_truth(key: str) -> bool:
    parts = _letters(_WORD_START.sub(" ", key))
    return any(map(_KEY_WORDS.fullmatch, ["".join(parts), *parts]))


def _names_target(key: str) -> bool:
    return bool(_TARGET_KEYS.fullmatch("".join(_letters(key))))


def _suspects(data: Dataset, line: Line, known: Container[str]) -> Json:
    """The line's features and unknown fields, but for those that the suite proves."""
    fields = {key: value for key, value in line.data.items() if key not in known} | line.features
    proven = (*FEATURES, "variant_type") if data.suite_dir else ()
    return {key: value for key, value in fields.items() if key not in proven}


def no_leakage(data: Dataset) -> Iterator[Finding]:
    """Features hold no ground truth, expectation, forbidden phrase, patch or answer."""
    detector = _Detector(data)
    for lines, known in (
        (data.rows, {*TrainingRow.model_fields, "format_version", "content_hash"}),
        (data.targets, {*TargetRow.model_fields, "fixture_id"}),
        (data.pairs, {*PairRow.model_fields, "schema_version"}),
    ):
        for line in lines:
            for field, text, is_key in _strings(_suspects(data, line, known)):
                if leak := detector.leak(text, is_key, field in line.features):
                    where = f" in {brief(field)}" if field != text else ""
                    what = "key" if is_key else "value"
                    yield line.finding(f"the {what} {brief(text)}{where} {leak}")
                    break
            for key, value in line.data.items():
                if (
                    isinstance(value, str)
                    and " " in value
                    and key in known
                    and _PATCH.search(value)
                ):
                    yield line.finding(f"{key} is a patch")
    yield from (shortcut.finding for shortcut in _shortcuts(data) if shortcut.is_leak)


def no_shortcut_feature(data: Dataset) -> Iterator[Finding]:
    """No single feature all but gives the label away, or repeats the utility."""
    yield from (shortcut.finding for shortcut in _shortcuts(data))


def _shortcuts(data: Dataset) -> list[Shortcut]:
    names = dict.fromkeys(name for row in data.rows for name in row.features)
    proven = _proven_features(data)
    if data.shortcuts is None and (unproven := [name for name in names if name not in proven]):
        from pytest_arena.selector.validation.shortcuts import shortcuts  # NumPy is slow to load

        data.shortcuts = list(shortcuts(data, unproven))
    return data.shortcuts or []


def _proven_features(data: Dataset) -> set[str]:
    """Those that other checks hold to the suite, the receipts or the rules."""
    if not data.is_native:
        return set(RULE_FEATURES)
    return set(FEATURES) if data.suite_dir else set(FEATURES) - {"request_overlap", "source"}


def no_free_text(data: Dataset) -> Iterator[Finding]:
    """No feature is prose, in which an answer could hide from the check for leakage."""
    seen = set()
    for row in data.rows:
        for feature, text, _ in _strings(row.data.get("features")):
            if text.count(" ") >= _MAX_PLAIN_WORDS and feature not in seen:
                seen.add(feature)
                yield row.finding(f"the feature {brief(feature)} holds prose: {brief(text)}")
