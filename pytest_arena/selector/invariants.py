"""The Selector v1 validator as a domain: each invariant is a sample."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from pytest_arena.core.files import sha256
from pytest_arena.core.protocols import Agent
from pytest_arena.core.records import Json, Record, Sample
from pytest_arena.core.settings import Settings, setting
from pytest_arena.core.text import count
from pytest_arena.domains.base import Domain, Source
from pytest_arena.domains.facts import Facts
from pytest_arena.selector import vocabulary
from pytest_arena.selector.building import pipeline
from pytest_arena.selector.fixtures import SHIPPED, fingerprint, load_fixtures
from pytest_arena.selector.validation.checks import CHECKS, validate
from pytest_arena.selector.validation.dataset import Dataset, Files, require_built
from pytest_arena.selector.validation.report import Validation
from pytest_arena.selector.wording import digest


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
        self._validation: Validation | Exception | None = None

    def source(self) -> Source:
        if given := self.settings.dataset or self.settings.fixtures:
            return Source(given)
        return Source(note="Built from the shipped fixtures, which are model-written.")

    def samples(self) -> Iterator[Sample]:
        inputs = {"digest": self._digest()}
        for check in CHECKS:
            row = {"severity": check.severity, "description": check.description}
            yield Sample(id=check.id, inputs=inputs, row=row, group=check.severity)

    def _digest(self) -> str:
        """Of all that is checked, so that a run on other files is not resumed."""
        if not self.settings.dataset:
            return fingerprint(load_fixtures(self.settings.fixtures or SHIPPED))
        folder = Path(self.settings.dataset)
        otherwise = ", or check files that lie apart with `arena selector validate`"
        files = require_built(folder, otherwise=otherwise)
        files += [folder / vocabulary.METADATA, folder / vocabulary.SPLITS_FILE]
        files += sorted((folder / vocabulary.SUITE_FOLDER).glob("*"))
        return digest(*(sha256(path) for path in files if path.is_file()))

    def evaluate(self, sample: Sample, agent: Agent) -> Record:
        validation = self._validated(agent)
        check = next(check for check in validation.checks if check.id == sample.id)
        size = asdict(validation.dataset)
        details = {"check": asdict(check), "verdict": validation.verdict, "size": size}
        if check.passed:
            said = "not checked" if check.skipped else "holds"
            return Record(outcome="passed", prediction=said, details=details)
        return Record(
            outcome="wrong",
            prediction=count(check.count, "finding"),
            message="\n".join([*check.example_lines(), f"What must hold: {check.description}"]),
            details=details,
            advisory=check.severity == "warning",
        )

    def _validated(self, agent: Agent) -> Validation:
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

    def _validate(self, run_folder: Path) -> Validation:
        settings = self.settings
        folder = Path(settings.dataset or run_folder / "dataset")
        if not settings.dataset:
            source = settings.fixtures or SHIPPED
            pipeline.build(folder, source, seed=settings.seed, target=settings.target_fixtures)
        validation = validate(Dataset(Files.within(folder), min_families=settings.min_families))
        validation.write(run_folder)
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

    def page_headline(self, figures: Json) -> tuple[str, str] | None:
        """A dataset is fit to train on or it is not, whatever share of the checks it passes."""
        if not (verdict := figures.get("verdict")):
            return None
        return verdict, {"ready_for_training": "good", "not_ready": "bad"}.get(verdict, "warning")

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
