"""Loading the optional packages that the games run on."""

import importlib
import warnings
from types import ModuleType

from pytest_arena.core.errors import ArenaError, Unavailable

_INSTALL = "pip install 'pytest-arena[balrog]'"


def load_engine(domain: str, module: str) -> ModuleType:
    """Import one of this package's engine modules, before any episode's thread needs it."""
    try:
        with warnings.catch_warnings(action="ignore"):  # minihack uses pkg_resources
            return importlib.import_module(f"{__package__}.{module}")
    except ModuleNotFoundError as error:
        raise Unavailable(
            f"{domain} needs the balrog extra (there is no module {error.name}). Run: {_INSTALL}"
        ) from None
    except Exception as error:
        raise ArenaError(
            f"The engine of {domain} does not load: {type(error).__name__}: {error}. "
            f"Run: {_INSTALL} --force-reinstall"
        ) from None
