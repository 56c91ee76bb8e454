"""Drawing splits from a table, and writing them all or not at all."""

import json
import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from pytest_arena.core.errors import ArenaError
from pytest_arena.core.files import display_path, read_text
from pytest_arena.core.text import first_few

Row = Mapping[str, str]
#: Each split's name, and its ids in order.
Splits = dict[str, list[str]]

SPLITS = ("train", "val", "test")
SPLIT_SIZE = 100
#: A quick run takes only a split's first rows, so each block of this many has the split's labels
#: in the same shares.
_BLOCK = 10


def squeeze(text: str) -> str:
    """The text with no white space, for telling whether two rows say the same."""
    return "".join(text.split())


def draw_splits(labels: Mapping[str, str], *, seed: int, balance: Sequence[str] = ()) -> Splits:
    """Deal the ids in `labels` into disjoint splits.

    Each split has equally many of the labels in `balance`; with none, the shares of the whole.
    """
    generator = random.Random(seed)
    needed = SPLIT_SIZE * len(SPLITS)
    piles: dict[str, list[str]] = {label: [] for label in balance}
    for row_id in sorted(labels):  # so that the order of the source does not matter
        piles.setdefault(labels[row_id], []).append(row_id)
    for pile in piles.values():
        generator.shuffle(pile)

    need = f"{len(SPLITS)} splits of {SPLIT_SIZE} need"
    if balance:
        each = needed // len(balance)
        if any(len(piles[label]) < each for label in balance):
            found = " and ".join(f"{len(piles[label])} {label}" for label in balance)
            raise ArenaError(f"{need} {each} usable rows of each label, but there are {found}")
        piles = {label: piles[label][:each] for label in balance}
    elif len(labels) < needed:
        raise ArenaError(f"{need} {needed} usable rows, but there are {len(labels)}")

    line = list(islice(_in_proportion(piles), needed))
    # Shuffled within blocks, or a row's position would tell its label.
    blocks = (line[start : start + _BLOCK] for start in range(0, needed, _BLOCK))
    ids = [row_id for block in blocks for row_id in generator.sample(block, _BLOCK)]
    return {name: ids[n * SPLIT_SIZE : (n + 1) * SPLIT_SIZE] for n, name in enumerate(SPLITS)}


def _in_proportion(piles: Mapping[str, list[str]]) -> Iterator[str]:
    """Take from the pile that is furthest behind its share, so any stretch has those shares."""
    total = sum(map(len, piles.values()))
    taken = dict.fromkeys(sorted(piles), 0)
    for step in range(1, total + 1):
        behind = {label: step * len(piles[label]) - total * taken[label] for label in taken}
        label = max(behind, key=behind.__getitem__)
        yield piles[label][taken[label]]
        taken[label] += 1


def read_splits(path: Path) -> Splits:
    """The splits of an ids file. Its ids may be strings or whole numbers."""
    name = display_path(path)
    shape = 'It must look like {"train": [...], "val": [...], "test": [...]}.'
    try:
        stored = json.loads(read_text(path))
    except OSError as error:
        raise ArenaError(f"Cannot read the ids file {name}: {error.strerror}.") from None
    except json.JSONDecodeError as error:
        raise ArenaError(f"{name} is not JSON ({error}). {shape}") from None
    splits = {}
    for split in SPLITS:
        ids = stored.get(split) if isinstance(stored, dict) else None
        if not (ids and isinstance(ids, list) and all(type(i) in (str, int) for i in ids)):
            raise ArenaError(f"{name} has no list of ids under {split!r}. {shape}")
        splits[split] = [str(row_id).strip() for row_id in ids]
    times = Counter(row_id for ids in splits.values() for row_id in ids)
    if repeated := [row_id for row_id in times if times[row_id] > 1]:
        raise ArenaError(f"{name} lists {first_few(repeated)} more than once. Keep one of each.")
    return splits


@contextmanager
def replacing_together(folder: Path) -> Iterator[Path]:
    """A draft folder, whose files take their places in `folder` only once all are whole."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".draft-", dir=folder) as draft:
        yield Path(draft)
        moves = {file: folder / file.name for file in sorted(Path(draft).iterdir())}
        if blocked := [display_path(target) for target in moves.values() if target.is_dir()]:
            raise ArenaError(
                f"A folder is in the way at {first_few(blocked)}. Move it, and try again."
            )
        for file, target in moves.items():
            file.replace(target)
