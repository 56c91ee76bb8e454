"""NetHack's screen in words. The arguments are NLE's NumPy arrays."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from textwrap import dedent
from typing import Any

#: Each direction's step to the east and to the south, in the order of NLE's keys.
COMPASS = {
    "north": (0, -1),
    "east": (1, 0),
    "south": (0, 1),
    "west": (-1, 0),
    "northeast": (1, -1),
    "southeast": (1, 1),
    "southwest": (-1, 1),
    "northwest": (-1, -1),
}
#: Left to the map, unless it is beside the player.
_SCENERY = re.compile(r"wall|iron bars|(lit )?corridor|(floor|dark part) of a room|stone")
_MOST_OF_A_KIND = 6
_CHOICES = re.compile(r"\[([a-zA-Z$-]+)(?: or [?*]+)?\]")


def decode(characters: Any) -> str:
    return bytes(characters).partition(b"\0")[0].decode("latin-1").strip()


def surroundings(descriptions: Any, x: int, y: int, fountains: Iterable[tuple[int, int]]) -> str:
    """What is on each side of the player, then where everything of note is, nearest first.

    `fountains` has the row and column of each of Boxoban's goals, which the map may hide.
    """
    rows, columns = descriptions[:, :, 0].nonzero()
    known = {
        (column - x, row - y): decode(descriptions[row, column])
        for row, column in zip(rows.tolist(), columns.tolist(), strict=True)
    }
    for row, column in fountains:
        if known[offset := (column - x, row - y)] != "fountain":
            known[offset] += " on a fountain"
    beside, notable = defaultdict(list), defaultdict(list)
    for way, offset in COMPASS.items():
        beside[known.get(offset, "rock or darkness")].append(way)
    for offset in sorted(known, key=lambda offset: abs(offset[0]) + abs(offset[1])):
        if any(offset) and not _SCENERY.fullmatch(known[offset]):
            notable[known[offset]].append(_way_to(*offset))
    lines = ["You stand on a fountain."] if known.get((0, 0), "").endswith("fountain") else []
    lines += [f"Beside you, {', '.join(ways)}: {what}" for what, ways in beside.items()]
    for what, places in notable.items():
        more = "; more beyond" if len(places) > _MOST_OF_A_KIND else ""
        lines.append(f"{what}: {'; '.join(places[:_MOST_OF_A_KIND])}{more}")
    return "\n".join(lines)


def cropped_map(characters: Any) -> str:
    rows = (bytes(row).decode("latin-1").rstrip() for row in characters)
    return dedent("\n".join(rows)).strip("\n")


def inventory(letters: Any, names: Any) -> str:
    items = zip(letters, names, strict=True)
    return "\n".join(f"{chr(key)}: {decode(name)}" for key, name in items if key) or "nothing"


def offered_letters(question: str) -> str:
    """The answers in a question such as `What do you want to zap? [ad-f or ?*]`."""
    if not (found := _CHOICES.search(question)):
        return ""
    spans = re.findall(r"([a-zA-Z])(?:-([a-zA-Z]))?", found[1])
    return "".join(
        chr(key) for first, last in spans for key in range(ord(first), ord(last or first) + 1)
    )


def ending(messages: Sequence[str]) -> str:
    """The last words of a lost game, without the questions that NetHack asks afterwards."""
    return " ".join(message for message in messages if "?" not in message) or "The game is lost."


def _way_to(east: int, south: int) -> str:
    legs = {"east" if east > 0 else "west": east, "south" if south > 0 else "north": south}
    return " and ".join(f"{abs(steps)} {way}" for way, steps in legs.items() if steps)
