"""The errors that users see as a message, never as a traceback."""


class ArenaError(Exception):
    """Bad input. The message names the cause and the fix."""


class Unavailable(ArenaError):
    """A suite lacks its data, an extra, a toolchain or an agent. The message says how to get it.

    Such a suite is skipped, unless the user asked for it by name.
    """


class BadValue(ArenaError):
    """A bad value within a nested setting. Whoever read the suite adds the file and the line."""

    def __init__(self, message: str, *keys: str | int) -> None:
        super().__init__(message)
        #: The way down to the value, such as `("pattern",)`.
        self.keys = keys


class RunStopped(BaseException):
    """No further call should be made: a limit is reached, or the key is refused.

    The sample counts as not run, so a resumed run takes it up. This is not an `Exception`, so
    that a domain's or an agent's `except Exception` lets it through.
    """
