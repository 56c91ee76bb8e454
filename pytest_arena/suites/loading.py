"""From a suite file and the command line's options to a configured domain."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_arena.domains import registry
from pytest_arena.domains.base import Domain
from pytest_arena.errors import ArenaError
from pytest_arena.files import display_path
from pytest_arena.importing import describe_failure, search_in
from pytest_arena.settings import Settings, as_ours, redeclared
from pytest_arena.store.run import Run
from pytest_arena.suites.values import RawValue, convert, convert_all, declared
from pytest_arena.suites.yaml_file import read_suite_file
from pytest_arena.text import did_you_mean

_ALTERNATIVES = ("subset", "split")


@dataclass(frozen=True)
class Suite:
    name: str
    #: The folder of its file.
    home: Path
    domain: Domain
    #: What the engine goes by: `domain.settings` without the domain's own.
    settings: Settings


def stem(path: Path) -> str:
    return path.stem.removesuffix(".arena")


def find_suite_file(name: str, *folders: Path) -> Path | None:
    """The suite of this name in the first of these folders that has one."""
    places = [f"{name}.arena.yaml", f"{name}.arena.yml"]
    places += [f"evalsuites/{name}.yaml", f"evalsuites/{name}.yml"]
    return next(
        filter(Path.is_file, (folder / place for folder in folders for place in places)), None
    )


def load_suite(path: Path, overrides: Mapping[str, RawValue]) -> Suite:
    if not path.is_file():
        raise ArenaError(
            f"There is no suite file {display_path(path)}. `arena init` writes examples."
        )
    path = path.absolute()
    search_in(path.parent, first=False)  # modules, like paths, are relative to the suite
    return build_suite(stem(path), read_suite_file(path), overrides, path)


def suite_named(name: str) -> Suite:
    """A domain with its default settings, or a suite file."""
    if name.endswith((".yaml", ".yml")):
        return load_suite(Path(name), {})
    return build_suite(name, {"domain": RawValue(name, "--domain", Path.cwd())}, {})


def domain_of(run: Run, path: Path) -> Domain:
    """The domain that made the run at `path`, with the settings that it had."""
    folder = (path if path.is_dir() else path.parent).absolute()
    place = f"The run {display_path(folder)}"
    values = {key: RawValue(value, place, folder) for key, value in run.header["settings"].items()}
    known = declared(_domain_class(values["domain"]).settings_class)
    return build_suite("", {key: raw for key, raw in values.items() if key in known}, {}).domain


def build_suite(
    name: str,
    values: Mapping[str, RawValue],
    overrides: Mapping[str, RawValue],
    file: Path | None = None,
) -> Suite:
    if any(key in overrides for key in _ALTERNATIVES):
        values = {key: raw for key, raw in values.items() if key not in _ALTERNATIVES}
    given = {**values, **overrides}
    if "domain" not in given or given["domain"].value is None:
        raise _no_domain(given, file)
    domain_class = _domain_class(given["domain"])
    # An option is ours, even where the domain has a key of its own by that name.
    theirs = redeclared(domain_class.settings_class)
    options = {k: raw for k, raw in overrides.items() if k in theirs and raw.place.startswith("--")}
    given = {**values, **{key: raw for key, raw in overrides.items() if key not in options}}
    typed = convert_all(domain_class.settings_class, given)
    try:
        settings = domain_class.settings_class(**typed)
        # Tests may change the working folder while calls are in flight.
        settings = replace(settings, output_dir=settings.output_dir.absolute())
        domain = domain_class(settings)
    except ArenaError:
        raise
    except Exception as error:  # a user's own domain
        raise ArenaError(f"Loading {name} failed: {describe_failure(error)}") from None
    ours = replace(as_ours(domain.settings, Settings), **convert_all(Settings, options))
    return Suite(name or domain.name, file.parent if file else Path.cwd(), domain, ours)


def _domain_class(named: RawValue) -> type[Domain]:
    spec = convert(named, declared(Settings)["domain"])
    try:
        return registry.domain_class(spec)  # type: ignore[arg-type]
    except ArenaError as error:
        raise type(error)(f"{named.place}: {error}") from None


def _no_domain(given: Mapping[str, RawValue], file: Path | None) -> ArenaError:
    for key, raw in given.items():
        if key != "domain" and "'domain'" in did_you_mean(key, declared(Settings)):
            return ArenaError(f"{raw.place}: unknown key {key!r}. Did you mean 'domain'?")
    if file is None:
        return ArenaError('Say how answers are scored, as with domain="classification".')
    return ArenaError(
        f"{display_path(file)} names no domain. Add a line like `domain: classification`."
    )
