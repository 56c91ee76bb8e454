"""The loop of a process that calls one module's functions: a pickle in, a pickle out."""

import faulthandler
import importlib
import pickle
import signal
import sys
from contextlib import suppress

MAX_MEMORY_BYTES = 2 << 30


def serve(name: str) -> None:
    requests, replies, sys.stdout = sys.stdin.buffer, sys.stdout.buffer, sys.stderr

    def reply(result: object, error: Exception | None = None) -> None:
        replies.write(pickle.dumps((result, error)))
        replies.flush()

    try:
        module = importlib.import_module(name)
    except Exception as error:
        reply(None, ImportError(f"{type(error).__name__}: {error}"))
        return
    with suppress(ImportError, ValueError, OSError):  # not every system has this limit
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    reply(None)
    while True:
        function, arguments, seconds = pickle.load(requests)
        _end_after(seconds)
        try:
            result, failure = getattr(module, function)(*arguments), None
        except Exception as error:
            result, failure = None, error
        _end_after(0)
        reply(result, failure)


def _end_after(seconds: float) -> None:
    """End this process after so long, even if the interpreter is stuck. 0 turns the timer off."""
    if sys.platform != "win32":
        # It counts the processor's time, so that a busy machine changes no result.
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_PROF, seconds)
    elif seconds:
        faulthandler.dump_traceback_later(seconds, exit=True)
    else:
        faulthandler.cancel_dump_traceback_later()
