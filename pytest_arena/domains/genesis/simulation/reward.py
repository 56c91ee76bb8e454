"""Calling the agent's reward function, and telling its faults from the simulator's."""

import faulthandler
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import torch

from pytest_arena.domains.genesis.job import FAULT, REWARD

_MAX_SECONDS = 120
# PPO squares the returns in float32, so a far larger reward would turn into NaN there.
_MAX_REWARD = 1e9


class Unusable(Exception):
    """The function returned something that cannot be trained on."""


class RewardFunction:
    def __init__(self) -> None:
        self._source, self._fault = Path(REWARD).absolute(), Path(FAULT).absolute()
        # One object for the whole training, so that a function can keep its own state on it.
        self._view = SimpleNamespace()
        module = sys.modules["reward"] = ModuleType("reward")
        with self._blaming_the_reward():
            code = compile(self._source.read_text(encoding="utf-8"), self._source, "exec")
            exec(code, vars(module))
            self._function = module.compute_reward

    def __call__(self, state: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
        """Each robot's reward, and the mean of each component."""
        vars(self._view).update(state)
        with self._blaming_the_reward():
            return _checked(self._function(self._view), state["num_envs"], state["device"])

    @contextmanager
    def _blaming_the_reward(self) -> Iterator[None]:
        """Leave a fault file if the block fails. It is written first, in case of a crash."""
        reason = f"the reward code ended its process, or ran for over {_MAX_SECONDS} s in one call"
        self._fault.write_text(reason, encoding="utf-8")
        faulthandler.dump_traceback_later(_MAX_SECONDS, exit=True, file=2)
        try:
            yield
        except BaseException as error:
            self._fault.write_text(self._describe(error), encoding="utf-8", errors="replace")
            raise
        finally:
            faulthandler.cancel_dump_traceback_later()
        self._fault.unlink()

    def _describe(self, error: BaseException) -> str:
        if isinstance(error, Unusable):
            return f"compute_reward returned {error}"
        raised = f"the reward code raised {type(error).__name__}: {error}"
        stack = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in stack if frame.filename == str(self._source)]
        return "\n".join([raised, *(f"{REWARD}, line {f.lineno}: {f.line}" for f in own[-3:])])


def _checked(result: Any, robots: int, device: Any) -> tuple[Any, dict[str, Any]]:
    if not isinstance(result, tuple | list) or len(result) != 3:
        raise Unusable(f"{_kind(result)}, not (total, components, scales)")
    total, components, scales = result
    for name, value in (("components", components), ("scales", scales)):
        if not isinstance(value, Mapping):
            raise Unusable(f"{name} as {_kind(value)}, not as a dict")
    total = _per_robot("the total", total, robots).to(device)
    parts = {str(k): _per_robot(f"the component {k!r}", v, robots) for k, v in components.items()}
    if not _is_sound(total):
        unsound = ", ".join(repr(name) for name, part in parts.items() if not _is_sound(part))
        where = f", as is the component {unsound}" if unsound else ""
        raise Unusable(f"a total that is NaN, infinite or beyond {_MAX_REWARD:g}{where}")
    return total, {name: part.mean().to(device) for name, part in parts.items()}


def _per_robot(name: str, value: Any, robots: int) -> Any:
    if not isinstance(value, torch.Tensor) or value.shape != (robots,):
        raise Unusable(f"{name} as {_kind(value)}, not as a tensor of shape ({robots},)")
    return value.float()


def _is_sound(values: Any) -> bool:
    return bool((values.abs() <= _MAX_REWARD).all())


def _kind(value: Any) -> str:
    if isinstance(value, torch.Tensor):
        return f"a tensor of shape {tuple(value.shape)}"
    if isinstance(value, tuple | list):
        return f"a {type(value).__name__} of {len(value)}"
    return type(value).__name__
