"""The settings that say how a source is to be read."""

from dataclasses import dataclass

from pytest_arena.errors import BadValue


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    split: str | None = None
    sheet: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        try:
            "".encode("utf-8" if self.encoding is None else self.encoding)
        except (LookupError, ValueError):
            raise BadValue(
                f"There is no encoding {self.encoding!r}. "
                "Give one of Python's names, such as utf-8, cp1251 or shift_jis.",
                "encoding",
            ) from None

    def unused(self, name: str, kind: str, *used: str) -> list[str]:
        """A note for each key that is set, and is not among those `used` for this `kind`."""
        given = {"sheet": self.sheet, "encoding": self.encoding}
        return [
            f"`{key}` has no effect on {name}, which is {kind}."
            for key, value in given.items()
            if value is not None and key not in used
        ]
