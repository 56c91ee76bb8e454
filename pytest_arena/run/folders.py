"""Which folder each run gets."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import PREDICTIONS, display_path, shell_path
from pytest_arena.core.text import first_few, safe_name
from pytest_arena.plan.plan import Plan
from pytest_arena.store.folders import RESCORED, entries_in, holds_one_run, refuse_if_taken, subruns
from pytest_arena.store.journal import JOURNAL, LOCK, header_in


def top_folder(plans: Sequence[Plan]) -> Path:
    settings = plans[0].settings
    if len({(p.settings.output_dir, p.settings.run_id, p.settings.resume_from) for p in plans}) > 1:
        raise ArenaError(
            "Suites that run together share one folder, but these differ in output_dir, run_id or "
            "resume_from. Give those as options, or run the suites apart."
        )
    if (folder := settings.resume_from) is None:
        run_id = settings.run_id or datetime.now().strftime("%Y%m%d_%H%M%S_%f")
        folder = settings.output_dir / run_id
        refuse_if_taken(
            folder,
            f"Continue it with --resume_from {shell_path(folder)}, or use another --run_id.",
        )
    elif not folder.is_dir() or not (holds_one_run(folder) or subruns(folder) or _empty(folder)):
        raise ArenaError(
            f"{display_path(folder)} is not a run folder: it has no {JOURNAL} or {PREDICTIONS}. "
            "--resume_from takes a folder such as outputs/<run_id>."
        )
    return folder


def run_folders(top: Path, plans: Sequence[Plan]) -> dict[str, Path]:
    folders = {plan.name: _run_folder(top, plan, plans) for plan in plans}
    is_resumed = plans[0].settings.resume_from is not None and not _empty(top)
    known = (
        holds_one_run(folder := folders[plan.name])
        or (plan.entry and plan.owner in entries_in(folder.parent))
        for plan in plans
    )
    if is_resumed and not any(known):
        held = (
            [header_in(top).suite or "predictions"]
            if holds_one_run(top)
            else map(display_path, subruns(top))
        )
        raise ArenaError(
            f"{display_path(top)} holds no run of {first_few(folders)}, but {first_few(held)}. "
            "Name the folder of the run to continue, and the suite or test that made it."
        )
    return folders


def _run_folder(top: Path, plan: Plan, plans: Sequence[Plan]) -> Path:
    """A lone suite has the top folder. Several suites, and marked tests, have one each below it."""
    own, header = top / safe_name(plan.owner), header_in(top)
    suites = {other.owner for other in plans if not other.is_marked}
    if plan.entry:
        is_lone = suites == {plan.owner} and not (holds_one_run(top) or _earlier_suites(top))
        return (top if is_lone or plan.owner in entries_in(top) else own) / plan.entry
    if header.is_marked:
        return top if header.suite == plan.name else own
    if plan.is_marked or (own / JOURNAL).exists():
        return own
    if holds_one_run(top):
        owner = header.suite
        if len(suites) > 1 and not owner:
            raise ArenaError(
                f"{display_path(top)} holds one suite's answers. Name it with --domain."
            )
        return top if len(suites) == 1 or owner == plan.name else own
    return top if len(suites) == 1 and not _earlier_suites(top) else own


def _earlier_suites(top: Path) -> bool:
    return not all(header_in(sub).is_marked for sub in subruns(top))


def _empty(folder: Path) -> bool:
    """As a run leaves it that is killed in its first moment."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return all(file.name == LOCK or RESCORED in file.parts for file in files)
