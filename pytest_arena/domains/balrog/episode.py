"""The loop between a game and an agent."""

from collections.abc import Generator, Mapping
from dataclasses import dataclass, field
from typing import Any

from pytest_arena.core.protocols import Agent
from pytest_arena.core.records import Json, Outcome, Record
from pytest_arena.core.text import count, first_few, fold, one_line


@dataclass(frozen=True, kw_only=True)
class View:
    """A game as its player finds it."""

    goal: str
    #: The name of each action that can be played now, and what it does.
    actions: Mapping[str, str]
    #: The observation's `long_term_context`. Of the last view, the first line says how it ended.
    text: str
    #: Its `short_term_context`: what matters only as it is now, such as an inventory.
    status: str = ""
    #: Further keys of the observation, as JSON values.
    extras: Mapping[str, Any] = field(default_factory=dict)
    #: The episode's score if it ends here, from 0 to 1. It passes with 1.
    progress: float = 0.0
    done: bool = False


def run_episode(
    game: Generator[View, str, None], agent: Agent, max_steps: int, default_action: str
) -> Record:
    view = _advance(game, None)
    goal = view.goal
    action: str | None = None
    correction = status = ""
    steps: list[Json] = []
    refused: list[str] = []
    while not view.done and len(steps) < max_steps:
        number = len(steps) + 1
        answer = agent(_inputs(view, number, action, correction))
        step: Json = {"step": number, "observation": view.text}
        if view.status != status:
            step["status"] = status = view.status
        action, correction = _named(answer, view.actions), ""
        if action is None:
            action, step["invalid_answer"] = default_action, one_line(answer)
            correction = f"Your last answer was not a valid action, so {action!r} was played.\n\n"
            refused.append(step["invalid_answer"])
        steps.append(step | {"action": action})
        view = _advance(game, action)

    outcome, message = _verdict(view, len(steps), refused)
    details = {"goal": goal, "steps": steps, "last_observation": view.text}
    if refused:
        details["failed_action_candidates"] = refused
    return Record(
        outcome=outcome,
        score=view.progress,
        prediction=", ".join(step["action"] for step in steps),
        message=message,
        details=details,
    )


def _advance(game: Generator[View, str, None], action: str | None) -> View:
    """The view after the action, or with None the first view."""
    try:
        view = next(game) if action is None else game.send(action)
    except StopIteration:
        raise RuntimeError("play() ended before it yielded a View with done=True") from None
    except Exception as error:  # so that nobody looks for the fault in the agent
        failure = RuntimeError(f"the game failed: {type(error).__name__}: {error}")
        raise failure.with_traceback(error.__traceback__) from None
    if not isinstance(view, View):
        raise TypeError(f"play() must yield Views, not {one_line(repr(view))}")
    if not 0 <= view.progress <= 1:
        raise ValueError(f"play() gave the progress {view.progress}; it must be from 0 to 1")
    return view


def _inputs(view: View, step: int, previous: str | None, correction: str) -> Json:
    listing = "\n".join(f"{name}: {effect}" for name, effect in view.actions.items())
    text = {"long_term_context": correction + view.text, "short_term_context": view.status}
    return {
        "instruction": f"{view.goal}\n\nAt each step, name one of these actions.\n{listing}",
        "observation": {**view.extras, "text": text, "step": step, "actions": list(view.actions)},
        "prev_action": previous,
    }


def _named(answer: str, actions: Mapping[str, str]) -> str | None:
    """The action that an answer names. Case counts only where it tells two actions apart."""
    if answer.strip() in actions:
        return answer.strip()
    return next((name for name in actions if fold(name) == fold(answer)), None)


def _verdict(view: View, steps: int, refused: list[str]) -> tuple[Outcome, str]:
    if view.progress == 1:
        return "passed", ""
    if refused and len(refused) == steps:
        return "invalid", (
            f"named no action in {count(steps, 'step')}; first it answered "
            f"{one_line(refused[0], 40)!r}. The actions are {first_few(view.actions, 40)}"
        )
    ending = view.text.partition("\n")[0]
    message = f"over at step {steps}: {ending}" if view.done else f"unsolved at step {steps}"
    return "wrong", message + (f" ({count(len(refused), 'invalid action')})" if refused else "")
