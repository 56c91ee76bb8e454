"""From a suite file and the command line's options to a configured domain."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_arena.domains import registry
from pytest_arena.domains.base import Domain
from pytest_arena.errors import ArenaError
from pytest_arena.files import display_path
from pytest_arena.settings import Settings
from pytest_arena.suites.values import RawValue, convert, declared
from pytest_arena.suites.yaml_file import read_suite_file
from pytest_arena.text import did_you_mean, one_line

_ALTERNATIVES = ("subset", "split")


@dataclass(frozen=True)
class Suite:
    name: str
    domain: Domain

    @property
    def settings(self) -> Settings:
        return self.domain.settings


def stem(path: Path) -> str:
    return path.stem.removesuffix(".arena")


def load_suite(path: Path, overrides: Mapping[str, RawValue]) -> Suite:
    if not path.is_file():
        raise ArenaError(
            f"There is no suite file {display_path(path)}. `arena init` writes examples."
        )
    path = path.absolute()
    values = read_suite_file(path)
    if "domain" not in values or values["domain"].value is None:
        for key, given in values.items():
            if key != "domain" and "'domain'" in did_you_mean(key, declared(Settings)):
                raise ArenaError(f"{given.place}: unknown key {key!r}. Did you mean 'domain'?")
        raise ArenaError(
            f"{display_path(path)} names no domain. Add a line like `domain: classification`."
        )
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # modules, like paths, are relative to the suite
    return build_suite(stem(path), values, overrides)


def domain_named(name: str) -> Domain:
    """A domain with its default settings, or that of a suite file with the suite's."""
    if name.endswith((".yaml", ".yml")):
        return load_suite(Path(name), {}).domain
    return build_suite(name, {"domain": RawValue(name, "--domain", Path.cwd())}, {}).domain


def build_suite(
    name: str, values: Mapping[str, RawValue], overrides: Mapping[str, RawValue]
) -> Suite:
    if any(key in overrides for key in _ALTERNATIVES):
        values = {key: given for key, given in values.items() if key not in _ALTERNATIVES}
    values = {**values, **overrides}
    named = values["domain"]
    try:
        spec = str(convert(named, declared(Settings)["domain"]))
        domain_class = registry.domain_class(spec)
    except ArenaError as error:
        raise type(error)(f"{named.place}: {str(error).removeprefix(named.place + ': ')}") from None
    known = declared(domain_class.settings_class)
    for key, given in values.items():
        if key not in known:
            hint = did_you_mean(key, known) or f" The keys are {', '.join(sorted(known))}."
            raise ArenaError(f"{given.place}: unknown key {one_line(key)!r}.{hint}")
    typed = {k: convert(given, known[k]) for k, given in values.items() if given.value is not None}
    settings = domain_class.settings_class(**typed)  # type: ignore[arg-type]
    # Tests may change the working folder while calls are in flight.
    settings = replace(settings, output_dir=settings.output_dir.absolute())
    return Suite(name, domain_class(settings))
