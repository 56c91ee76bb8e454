"""Long lists in parts: within the page while it is small, and then in files beside it."""

import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from pytest_arena.core.files import json_bytes, replacing
from pytest_arena.core.records import Json
from pytest_arena.render.html.page import encode

#: A part ends once it has this many bytes.
PART_SIZE = 1_000_000
#: Bytes within the page: for the rows, and for the rows and the details together.
ROOM_FOR_ROWS, ROOM = 2_500_000, 5_000_000
_OUR_FILE = re.compile(r"[a-z]+-\d+-[0-9a-f]{8}\.js")


class Part:
    """Items of a JSON list, in one buffer. Joined at the end, they would take thrice the memory."""

    def __init__(self) -> None:
        self.content, self.size = bytearray(), 0

    def add(self, value: object) -> None:
        self.content += b"," if self.size else b"["
        self.content += json_bytes(value)
        self.size += 1

    @property
    def is_full(self) -> bool:
        return len(self.content) >= PART_SIZE


def in_parts(values: Iterable[object]) -> Iterator[Part]:
    part = Part()
    for value in values:
        part.add(value)
        if part.is_full:
            yield part
            part = Part()
    if part.size:
        yield part


class Parts:
    """Only one part that goes to a file is ever in memory."""

    def __init__(self, page: Path) -> None:
        self._folder = page.with_name(f"{page.stem}_files")
        self._blocks: dict[str, str] = {}
        self._size = 0
        self._files: set[str] = set()

    def write(self, rows: Iterable[Part], details: Iterable[Part]) -> dict[str, str]:
        """Returns the blocks for the page. The nth detail is the nth row's."""
        places = self._add("rows", rows, ROOM_FOR_ROWS)
        index = {
            "folder": self._folder.name,
            "total": sum(place["size"] for place in places),
            "rows": places,
            "details": self._add("details", details, ROOM),
        }
        return {"parts": encode(index), **self._blocks}

    def remove_stale(self) -> None:
        """The files of an earlier page."""
        for path in list(self._folder.glob("*.js")):
            if _OUR_FILE.fullmatch(path.name) and path.name not in self._files:
                path.unlink(missing_ok=True)
        with suppress(OSError):  # it is not empty, or not there
            self._folder.rmdir()

    def _add(self, kind: str, parts: Iterable[Part], room: int) -> list[Json]:
        """Says where each part is. The page takes them until all its parts fill `room` bytes."""
        places, start = [], 0
        for number, part in enumerate(parts):
            name, content = f"{kind}-{number}", part.content
            content += b"]"
            place: Json = {"start": start, "size": part.size}
            if self._size + len(content) <= room:
                self._size += len(content)
                self._blocks[name] = content.replace(b"<", rb"\u003c").decode()
                places.append(place | {"block": name})
            else:
                places.append(place | {"file": self._to_file(name, content)})
            start += part.size
            content.clear()
        return places

    def _to_file(self, name: str, content: bytearray) -> str:
        """As a script, which is all that a page may read from the disk.

        The checksum in its name keeps a page from ever taking another page's file for its own.
        """
        name = f"{name}-{zlib.crc32(content):08x}.js"
        for special, escape in ((b"`", rb"\u0060"), (b"$", rb"\u0024")):
            if special in content:  # a bytearray's `replace` copies it even where nothing matches
                content = content.replace(special, escape)
        with replacing(self._folder / name) as file:
            file.buffer.writelines((b"document.currentScript.json = String.raw`", content, b"`;\n"))
        self._files.add(name)
        return name
