"""The Selector v1 validator as a domain: each invariant is a sample."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import display_path, sha256
from pytest_arena.core.protocols import Agent
from pytest_arena.core.records import Json, Record, Sample
from pytest_arena.core.settings import Settings, setting
from pytest_arena.core.text import count, first_few
from pytest_arena.domains.base import Domain, Source
from pytest_arena.domains.facts import Facts


@dataclass(frozen=True, kw_only=True)
class SelectorSettings(Settings):
    fixtures: Path | None = setting(None, "Build from these source fixtures, not the shipped ones.")
    target_fixtures: int | None = setting(
        None, "How many fixtures to build. Default: four variants of every source.", minimum=1
    )
    min_families: int = setting(30, "Warn below this many families.", minimum=0)


class SelectorV1(Domain):
    name = "selector_v1"
    description = "Build training data for a state selector, and check its invariants."
    facts = Facts(score_key="pass_rate")
    settings_class = SelectorSettings
    settings: SelectorSettings
    item_noun = "invariant"
    replay_safe = True
    needs_agent = False
    single_process = True
    must_all_pass = True
    interval = False
    result_settings = ("seed", "target_fixtures", "min_families")

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._lock = threading.Lock()
        self._validation: Json | Exception | None = None

    def source(self) -> Source:
        if given := self.settings.dataset or self.settings.fixtures:
            return Source(given)
        return Source(note="Built from the shipped fixtures, which are model-written.")

    def samples(self) -> Iterator[Sample]:
        from pytest_arena.selector.validation.report import CHECKS

        inputs = {"digest": self._digest()}
        for check in CHECKS:
            row = {"severity": check.severity, "description": check.description}
            yield Sample(id=check.id, inputs=inputs, row=row, group=check.severity)

    def _digest(self) -> str:
        from pytest_arena.selector import vocabulary
        from pytest_arena.selector.fixtures import SHIPPED, fingerprint, load_fixtures
        from pytest_arena.selector.validation.dataset import Files
        from pytest_arena.selector.wording import digest

        if not self.settings.dataset:
            return fingerprint(load_fixtures(self.settings.fixtures or SHIPPED))
        folder = Path(self.settings.dataset)
        files = [path for path in Files.within(folder) if path]
        if missing := [path.name for path in files if not path.is_file()]:
            state = f"lacks {first_few(missing)}" if folder.is_dir() else "is not a folder"
            raise ArenaError(
                f"{display_path(folder)} {state}. Name a folder that `arena selector build` wrote, "
                "or "
                "check files that lie apart with `arena selector validate`."
            )
        files += [folder / vocabulary.METADATA, folder / vocabulary.SPLITS_FILE]
        files += sorted(folder.glob("suite/*"))
        return digest(*(sha256(path) for path in files if path.is_file()))

    def evaluate(self, sample: Sample, agent: Agent) -> Record:
        from pytest_arena.selector.validation.report import example_lines

        validation = self._validated(agent)
        check = next(check for check in validation["checks"] if check["id"] == sample.id)
        details = {"check": check, "verdict": validation["verdict"], "size": validation["dataset"]}
        if check["passed"]:
            said = "not checked" if check["skipped"] else "holds"
            return Record(outcome="passed", prediction=said, details=details)
        return Record(
            outcome="wrong",
            prediction=count(check["count"], "finding"),
            message="\n".join([*example_lines(check), f"What must hold: {check['description']}"]),
            details=details,
            advisory=check["severity"] == "warning",
        )

    def _validated(self, agent: Agent) -> Json:
        """Built and checked once. A build that fails is not tried again for each invariant."""
        with self._lock:
            if self._validation is None:
                try:
                    self._validation = self._validate(run_folder=agent.folder.parent.parent)
                except Exception as error:
                    self._validation = error
        if isinstance(self._validation, Exception):
            raise self._validation
        return self._validation

    def _validate(self, run_folder: Path) -> Json:
        from pytest_arena.selector.fixtures import SHIPPED
        from pytest_arena.selector.pipeline import build
        from pytest_arena.selector.validation.dataset import Dataset, Files
        from pytest_arena.selector.validation.report import validate, write_report

        settings = self.settings
        folder = Path(settings.dataset or run_folder / "dataset")
        if not settings.dataset:
            source = settings.fixtures or SHIPPED
            build(folder, source, seed=settings.seed, target=settings.target_fixtures)
        validation = validate(Dataset(Files.within(folder), min_families=settings.min_families))
        write_report(validation, run_folder)
        return validation

    def summarize(self, records: Sequence[Record]) -> Json:
        # The verdict is that of all the checks, even where -k picked a few.
        found = [record.details for record in records if record.details]
        return super().summarize(records) | {
            "verdict": found[-1]["verdict"] if found else None,
            "dataset_size": found[-1]["size"] if found else None,
            "checks": list({each["check"]["id"]: each["check"] for each in found}.values()),
        }

    def ignored_settings(self) -> set[str]:
        if self.settings.dataset:
            return super().ignored_settings() - {"dataset"} | {"fixtures", "target_fixtures"}
        return super().ignored_settings() - {"seed"}

    def highlights(self, report: Json) -> list[str]:
        if not (size := report.get("dataset_size")):
            return []
        verdict = (
            f"Verdict: {report['verdict']} ({count(size['rows'], 'row')}, "
            f"{count(size['fixtures'], 'fixture')}, "
            f"about {count(round(size['independent_cases']), 'independent case')})"
        )
        skipped = ", ".join(check["id"] for check in report["checks"] if check["skipped"])
        lacking = f"Not checked, as the folder lacks our suite/ or splits.json: {skipped}"
        return [verdict, lacking] if skipped else [verdict]
