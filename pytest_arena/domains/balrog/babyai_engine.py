"""BabyAI's levels on minigrid, and its view in words."""

from typing import Any

from minigrid.core.constants import IDX_TO_COLOR, IDX_TO_OBJECT, STATE_TO_IDX
from minigrid.envs.babyai import GoToObj, PickupLoc, PutNextLocal, UnlockLocal
from minigrid.envs.babyai.core import verifier
from minigrid.envs.babyai.core.roomgrid_level import RoomGridLevel

from pytest_arena.core.text import count

_DOOR_STATES = {number: state for state, number in STATE_TO_IDX.items()}


class _PickUpOne(PickupLoc):  # type: ignore[misc]
    def __init__(self, max_steps: int) -> None:
        super().__init__(max_steps=max_steps)
        self.num_dists = 1  # this counts the object to pick up
        self.locations = False


class _PickUpThenGoTo(RoomGridLevel):  # type: ignore[misc]
    def gen_mission(self) -> None:
        self.place_agent()
        objects = self.add_distractors(num_distractors=2, all_unique=True)
        self.check_objs_reachable()
        carried, visited = (verifier.ObjDesc(thing.type, thing.color) for thing in objects)
        first, then = verifier.PickupInstr(carried), verifier.GoToInstr(visited)
        wordings = [verifier.BeforeInstr(first, then), verifier.AfterInstr(then, first)]
        self.instrs = self._rand_elem(wordings)


def make_level(task: str, max_steps: int) -> Any:
    """The level must know `max_steps`: a win long after its own limit has a negative reward."""
    level, options = {
        "goto": (GoToObj, {}),
        "pickup": (_PickUpOne, {}),
        "open": (UnlockLocal, {}),
        "putnext": (PutNextLocal, {"num_objs": 2}),
        "pick_up_seq_go_to": (_PickUpThenGoTo, {"num_rows": 1, "num_cols": 1}),
    }[task]
    return level(max_steps=max_steps, **options)


def describe(image: Any) -> str:
    """A line for each thing in minigrid's view, in which the player is at the bottom, facing up."""
    columns = image.tolist()
    cells = [
        (x - len(columns) // 2, forward, cell)
        for x, column in enumerate(columns)
        for forward, cell in enumerate(reversed(column))
    ]
    cells.sort(key=lambda cell: abs(cell[0]) + cell[1])  # the nearest first
    carried, things = [], []
    walls: dict[str, str] = {}
    for right, forward, (number, colour, state) in cells:
        kind = IDX_TO_OBJECT[number]
        if kind in ("unseen", "empty") or (kind == "wall" and right and forward):
            continue
        if kind == "wall":  # only the nearest ahead and on either side
            side = _side(right) if right else "forward"
            walls.setdefault(side, f"a wall {_offset(right, forward)}")
            continue
        name = f"{IDX_TO_COLOR[colour]} {kind}"
        if kind == "door":
            name = f"{_DOOR_STATES[state]} {name}"
        name = f"{'an' if name.startswith('open') else 'a'} {name}"
        if right or forward:
            things.append(f"{name} {_offset(right, forward)}")
        else:
            carried.append(f"You carry {name}")
    return "\n".join([*carried, *walls.values(), *things]) or "nothing but floor"


def _side(right: int) -> str:
    return "right" if right > 0 else "left"


def _offset(right: int, forward: int) -> str:
    legs = {_side(right): abs(right), "forward": forward}
    return " and ".join(f"{count(steps, 'step')} {way}" for way, steps in legs.items() if steps)
