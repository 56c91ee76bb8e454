"""From a suite file and the command line's options to a configured domain."""

import copy
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from pytest_arena.core.errors import ArenaError, BadValue
from pytest_arena.core.files import display_path
from pytest_arena.core.masking import learn_settings
from pytest_arena.core.records import Sample
from pytest_arena.core.settings import (
    ENTRY_KEYS,
    LISTS_OF_ENTRIES,
    Gate,
    JudgeSettings,
    Settings,
    as_ours,
    redeclared,
    special_columns,
)
from pytest_arena.core.text import did_you_mean
from pytest_arena.data.formats.headers import MissingColumns
from pytest_arena.domains import registry
from pytest_arena.domains.base import Domain
from pytest_arena.domains.tabular import TableDomain
from pytest_arena.scorers.scorer import Scorer
from pytest_arena.store.run import Run
from pytest_arena.suites.defaults import known_to, out_of_place, read_defaults
from pytest_arena.suites.entries import read_entries
from pytest_arena.suites.env_file import load_env_file
from pytest_arena.suites.forms import convert_settings
from pytest_arena.suites.scoring import read_gates, read_judge, read_scorers
from pytest_arena.suites.values import NESTED, RawValue, convert, declared
from pytest_arena.suites.yaml_file import read_suite_file
from pytest_arena.usercode.importing import describe_failure, search_in

_ALTERNATIVES = ("subset", "split")
_HOLD_NO_SECRET = ("dataset", "gates")


@dataclass(frozen=True)
class Suite:
    name: str
    file: Path | None
    #: The folder of its file.
    home: Path
    domain: Domain
    #: What the engine goes by: `domain.settings` without the domain's own.
    settings: Settings
    scorers: list[Scorer]
    judge: JudgeSettings | None
    gates: list[Gate]
    #: What was written for each key, and for each gate, so that later errors can name the line.
    written: Mapping[str, RawValue]
    written_gates: Mapping[str, RawValue]
    #: The keys that an option, a keyword or a marker gave.
    overridden: Collection[str]
    #: The keys that `pyproject.toml` gave.
    defaulted: Collection[str]
    #: Those that its `env_file` names.
    variables: Mapping[str, str]
    #: Under `agents` or `matrix`: this suite as each entry has it, but for its `domain`.
    entries: Mapping[str, "Suite"] = field(default_factory=dict)
    #: The name of the entry that this is, if it is one, and the names of them all.
    entry: str = ""
    among: Sequence[str] = ()
    #: The keys that its entry gave.
    entry_keys: Collection[str] = ()

    def each_entry(self) -> list["Suite"]:
        """Each with a copy of the domain as it now is, so that the data is read only once."""
        found = []
        for entry in self.entries.values():
            domain = copy.copy(self.domain)
            own = {key: getattr(entry.settings, key) for key in ENTRY_KEYS}
            ours = own.keys() - redeclared(type(domain.settings))
            domain.settings = replace(domain.settings, **{key: own[key] for key in ours})
            found.append(replace(entry, domain=domain, among=list(self.entries)))
        return found or [self]

    @property
    def slices(self) -> list[str]:
        gated = (column for gate in self.gates for column in gate.slice or ())
        return list(dict.fromkeys([*self.settings.slices, *gated]))

    @property
    def answer_columns(self) -> list[str]:
        columns = (each.settings.answer_column for each in (self, *self.entries.values()))
        return list(dict.fromkeys(filter(None, columns)))

    def samples(self) -> list[Sample]:
        try:
            return list(self.domain.samples())
        except BadValue as error:
            if raw := self.written.get(str(error.keys[0])) if error.keys else None:
                raise raw.error(str(error)) from None
            raise
        except MissingColumns as error:
            found = [raw for raw in self.written.values() if ", line " in raw.place]
            for raw in found:
                members = raw.members()
                if (isinstance(raw.value, str) and raw.value in error.names) or (
                    members.keys() & set(error.names)
                ):
                    raise raw.error(str(error)) from None
                found += members.values()
            raise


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


def suite_named(name: str, overrides: Mapping[str, RawValue] | None = None) -> Suite:
    """A domain with its default settings, or a suite file."""
    if name.endswith((".yaml", ".yml")):
        return load_suite(Path(name), overrides or {})
    return build_suite(name, {"domain": RawValue(name, "--domain", Path.cwd())}, overrides or {})


def domain_of(run: Run, path: Path) -> Domain:
    """The domain that made the run at `path`, with the settings that it had."""
    folder = (path if path.is_dir() else path.parent).absolute()
    place = f"The run {display_path(folder)}"
    values = {key: RawValue(value, place, folder) for key, value in run.header.settings.items()}
    cls = _domain_class(values["domain"]).settings_class
    known = set(declared(cls))
    if "answer_column" not in redeclared(cls):  # it is stored even if an option overrode it
        known.remove("answer_column")
    known -= {"env_file"} - redeclared(cls)  # reports need no keys
    stored = {key: raw for key, raw in values.items() if key in known}
    return build_suite("", stored, {}, defaults={}).domain


def build_suite(
    name: str,
    values: Mapping[str, RawValue],
    overrides: Mapping[str, RawValue],
    file: Path | None = None,
    *,
    defaults: Mapping[str, RawValue] | None = None,
) -> Suite:
    """`overrides` win over `values`, and those over `defaults`, which are the project's."""
    home = file.parent if file else Path.cwd()
    defaults = read_defaults(home) if defaults is None else defaults
    values = {**defaults, **values}
    if any(key in overrides for key in _ALTERNATIVES):
        values = {key: raw for key, raw in values.items() if key not in _ALTERNATIVES}
    given = {**values, **overrides}
    defaults = {key: raw for key, raw in defaults.items() if given.get(key) is raw}
    variables = _load_environment(given, defaults)
    learn_settings({key: raw.value for key, raw in given.items() if key not in _HOLD_NO_SECRET})
    if "domain" not in given or given["domain"].value is None:
        if "scorers" not in given or given["scorers"].value is None:
            raise _no_domain(given, file)
        values = {**values, "domain": given["scorers"]._replace(value=registry.SCORED)}
        overrides = {key: raw for key, raw in overrides.items() if key != "domain"}
        given = {**values, **overrides}
    domain_class = _domain_class(given["domain"])
    foreign = defaults.keys() - known_to(domain_class, defaults, home)
    # An option or a default is ours, even where the domain has a key of its own by that name.
    theirs = redeclared(domain_class.settings_class)
    options = {k: raw for k, raw in overrides.items() if k in theirs and raw.place.startswith("--")}
    options |= {key: raw for key, raw in defaults.items() if key in theirs}
    values = {k: raw for k, raw in values.items() if k not in foreign and raw is not options.get(k)}
    given = {**values, **{key: raw for key, raw in overrides.items() if key not in options}}
    typed = convert_settings(domain_class.settings_class, given)
    try:
        settings = domain_class.settings_class(**typed)
        # Tests may change the working folder while calls are in flight.
        settings = replace(settings, output_dir=settings.output_dir.absolute())
        domain = domain_class(settings)
    except ArenaError:
        raise
    except Exception as error:  # a user's own domain
        raise ArenaError(f"Loading {name} failed: {describe_failure(error)}") from None
    ours = replace(as_ours(domain.settings, Settings), **convert_settings(Settings, options))
    unfitted = ours
    if unset := out_of_place(defaults, ours, domain):
        ours = replace(ours, **unset)
        domain.settings = replace(domain.settings, **{k: unset[k] for k in unset.keys() - theirs})
    label = getattr(getattr(domain, "columns", None), "label", None)
    nested = {key: (given | options)[key] for key in NESTED if getattr(ours, key) is not None}
    gates = read_gates(nested["gates"], ours.slices) if "gates" in nested else {}
    suite = Suite(
        name=name or domain.name,
        file=file,
        home=home,
        domain=domain,
        settings=_with_one_answerer(ours, domain, given, overrides),
        scorers=read_scorers(nested["scorers"], label, ours.unsandboxed)
        if "scorers" in nested
        else [],
        judge=read_judge(nested["judge"]) if "judge" in nested else None,
        gates=[gate for gate, _ in gates.values()],
        written=given,
        overridden=set(overrides),
        defaulted=set(defaults),
        variables=variables,
        written_gates={name: raw for name, (_, raw) in gates.items()},
    )
    if lists := [key for key in LISTS_OF_ENTRIES if getattr(ours, key) is not None]:
        listed = read_entries({key: (given | options)[key] for key in lists}, overrides)
        base = replace(
            suite.settings, **{k: getattr(unfitted, k) for k in unset if k in ENTRY_KEYS}
        )
        suite = replace(suite, entries={n: _entry(suite, base, n, listed[n]) for n in listed})
    if isinstance(domain, TableDomain):
        answers, asked = suite.answer_columns, special_columns(ours)
        domain.also_read(
            [*answers, *asked, *suite.slices, *(name for s in suite.scorers for name in s.columns)],
            answers=answers,
            labels=[name for s in suite.scorers for name in s.hidden_columns],
            asked=asked,
        )
    return suite


def _load_environment(given: Mapping[str, RawValue], defaulted: Collection[str]) -> dict[str, str]:
    """It comes before the domain, whose code may read variables as it is imported."""
    if (named := given.get("env_file")) and named.value is not None:
        try:
            return load_env_file(named, may_be_missing="env_file" in defaulted)
        except ArenaError:
            with suppress(ArenaError, KeyError):
                if "env_file" in redeclared(_domain_class(given["domain"]).settings_class):
                    return {}
            raise
    return {}


def _entry(suite: Suite, base: Settings, name: str, written: Mapping[str, RawValue]) -> Suite:
    """What an entry writes wins over the suite's, and a null takes the suite's away."""
    own = {key: getattr(Settings, key) for key in written} | convert_settings(Settings, written)
    given, named = {**suite.written, **written}, {k: raw for k, raw in written.items() if own[k]}
    settings, defaulted = replace(base, **own), set(suite.defaulted) - written.keys()
    settings = replace(settings, **out_of_place(defaulted & {*ENTRY_KEYS}, settings, suite.domain))
    settings = _with_one_answerer(settings, suite.domain, given, named)
    return replace(
        suite,
        settings=settings,
        written=given,
        defaulted=defaulted,
        entry=name,
        entry_keys=set(named),
    )


def _with_one_answerer(
    settings: Settings,
    domain: Domain,
    given: Mapping[str, RawValue],
    overrides: Mapping[str, RawValue],
) -> Settings:
    """An option that says who answers wins over a suite that says otherwise."""
    rivals = [key for key in ("agent", "model") if getattr(settings, key)]
    selects = bool(settings.selector and domain.load_selector)
    key = "selector" if selects else "answer_column"
    if not (getattr(settings, key) and rivals):
        return settings
    is_overridden = any(rival in overrides for rival in rivals)
    if is_overridden == (key in overrides):
        raise given[rivals[0]].error(f"both {rivals[0]} and {key} say who answers. Keep one.")
    if not is_overridden:
        return settings
    return replace(settings, selector=None) if selects else replace(settings, answer_column=None)


def _domain_class(named: RawValue) -> type[Domain]:
    spec = convert(named, declared(Settings)["domain"])
    try:
        return registry.domain_class(spec)  # type: ignore[arg-type]
    except ArenaError as error:
        raise type(error)(f"{named.place}: {error}") from None


def _no_domain(given: Mapping[str, RawValue], file: Path | None) -> ArenaError:
    for key, raw in given.items():
        if key not in declared(Settings) and (hint := did_you_mean(key, ["domain", "scorers"])):
            return raw.error(f"unknown key {key!r}.{hint}")
    if file is None:
        return ArenaError(
            'Say how answers are scored, as with scorers="exact" or domain="classification".'
        )
    return ArenaError(
        f"{display_path(file)} names no domain and no scorers. Add a line like "
        "`domain: classification` or `scorers: {right: exact}`."
    )
