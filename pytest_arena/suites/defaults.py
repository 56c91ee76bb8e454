"""`[tool.arena]` in `pyproject.toml`: settings for every suite that does not have its own."""

import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import display_path, read_text
from pytest_arena.core.records import Json
from pytest_arena.core.settings import ANSWERERS, LISTS_OF_ENTRIES, OF_ONE_RUN, Settings
from pytest_arena.core.text import did_you_mean, one_line
from pytest_arena.domains import registry
from pytest_arena.domains.base import Domain
from pytest_arena.suites.forms import convert_settings
from pytest_arena.suites.values import RawValue, convert, declared
from pytest_arena.suites.yaml_file import read_suite_file
from pytest_arena.usercode.importing import is_function

PYPROJECT = "pyproject.toml"


def read_defaults(folder: Path) -> dict[str, RawValue]:
    """Those of the nearest file that has the table, in this folder or above it."""
    for file in (parent / PYPROJECT for parent in (folder, *folder.parents)):
        if not (file.is_file() and "arena" in (text := read_text(file))):
            continue
        try:
            tools = tomllib.loads(text).get("tool")
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise ArenaError(f"{display_path(file)} is not valid TOML: {error}.") from None
        if isinstance(tools, dict) and "arena" in tools:
            if not isinstance(table := tools["arena"], dict):
                raise ArenaError(f"{display_path(file)}: write the defaults under [tool.arena].")
            defaults = {
                k: RawValue(v, _place(file, text, k), file.parent) for k, v in table.items()
            }
            for key in defaults.keys() & OF_ONE_RUN:
                raise defaults[key].error(
                    f"{key} belongs to one run, and as a default would hold for every run. "
                    f"Remove it, and give --arena-{key.replace('_', '-')} where you mean it."
                )
            # A bad value is refused now, and not on the day that some suite leaves the key out.
            convert_settings(Settings, {k: defaults[k] for k in table if k in declared(Settings)})
            return defaults
    return {}


def default_folder(key: str) -> Path | None:
    """What `pyproject.toml` says of a folder that a command was not given."""
    raw = read_defaults(Path.cwd()).get(key)
    return Path(str(convert(raw, declared(Settings)[key]))) if raw else None


def known_to(
    cls: type[Domain], defaults: Mapping[str, RawValue], home: Path
) -> dict[str, RawValue]:
    """Without the keys of other domains. A key that no domain has is refused."""
    own = declared(cls.settings_class)
    for key, raw in defaults.items():
        if key not in own:
            keys = set(own)
            for other in _other_domains(home, raw.folder):
                keys |= (theirs := declared(other.settings_class)).keys()
                if key in theirs:
                    convert_settings(other.settings_class, {key: raw})
                    break
            else:
                raise raw.error(f"unknown key {one_line(key)!r}.{did_you_mean(key, keys)}")
    return {key: raw for key, raw in defaults.items() if key in own}


def out_of_place(defaulted: Collection[str], settings: Settings, domain: Domain) -> Json:
    """The defaults that a suite would be refused or warned for, had it written them itself.

    Each comes with the value that undoes it.
    """
    if not defaulted:
        return {}

    def has_own(*keys: str) -> bool:
        return any(getattr(settings, key) and key not in defaulted for key in keys)

    agent, dataset = settings.agent, settings.dataset
    takes_no_model = agent and settings.model and _takes_no_model(agent)
    reads_column = has_own("answer_column") or (
        settings.answer_column and not has_own("agent", "model")
    )
    names_its_own = has_own(*ANSWERERS, *LISTS_OF_ENTRIES) or not domain.needs_agent
    is_listed = any(getattr(settings, key) for key in LISTS_OF_ENTRIES)
    has_entries = has_own(*LISTS_OF_ENTRIES) or (is_listed and not names_its_own)
    rules = {
        "agent": has_own("answer_column", "selector") or (has_own("model") and takes_no_model),
        "answer_column": has_own("agent", "model"),
        "selector": has_own("agent", "model"),
        "model": reads_column or has_own("selector") or (takes_no_model and not domain.roles()),
        "base_url": not (agent or settings.model),
        "subset": has_own("split", "dataset"),
        "split": has_own("subset") or (has_own("dataset") and Path(str(dataset)).is_file()),
        "swap": not domain.sides or reads_column,
        "early_stop": not settings.is_gated
        or any((settings.gates, has_entries, settings.shard, settings.update_baseline)),
        "race": not has_entries or settings.shard,
        **dict.fromkeys(LISTS_OF_ENTRIES, names_its_own),
    }
    return {
        key: getattr(Settings, key) for key, holds in rules.items() if holds and key in defaulted
    }


def _takes_no_model(agent: str) -> bool:
    """Only a class is handed the model."""
    with suppress(ArenaError, OSError):  # the plan will say what is wrong, if it needs the agent
        return is_function(agent)
    return False


def _other_domains(home: Path, project: Path) -> Iterator[type[Domain]]:
    """The built-in and installed ones, and then those of the suites nearby."""
    yield from map(registry.domain_class, (*registry.GENERIC, *registry.BENCHMARKS))
    for name in registry.installed():
        with suppress(ArenaError):
            yield registry.domain_class(name)
    for folder in dict.fromkeys((home, home.parent, project)):
        for file in sorted([*folder.glob("*.arena.y*ml"), *folder.glob("evalsuites/*.y*ml")]):
            with suppress(ArenaError, KeyError):  # its own run will say what is wrong
                named = convert(read_suite_file(file)["domain"], declared(Settings)["domain"])
                yield registry.domain_class(str(named))


def _place(file: Path, text: str, key: str) -> str:
    """tomllib keeps no positions, so the line is looked for."""
    written = rf"^\[tool\.arena\].*?^(?:[ \t]*|\[+tool\.arena\.){re.escape(key)}[ \t]*[=.\]]"
    found = re.search(written, text, re.MULTILINE | re.DOTALL)
    line = text.count("\n", 0, found.end()) + 1 if found else None
    return f"{display_path(file)}, {f'line {line}' if line else '[tool.arena]'}"
