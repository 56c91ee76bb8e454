"""One game of MiniHack, played by the names of its actions."""

import sys
import tempfile
import threading
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium
from minihack import LevelGenerator, MiniHackNavigation, base
from minihack.envs import boxohack
from nle import nethack

from pytest_arena.core.errors import ArenaError
from pytest_arena.domains.balrog import minihack_text
from pytest_arena.domains.balrog.episode import View

_COMPASS = dict(zip(nethack.CompassDirection, minihack_text.COMPASS, strict=True))
_FAR = dict(zip(nethack.CompassDirectionLonger, minihack_text.COMPASS, strict=True))
#: The keys that are offered where a task has them, each with its name and what it does.
_ACTIONS = {
    **{key: (way, f"step or aim {way}") for key, way in _COMPASS.items()},
    **{key: (f"far {way}", f"run {way} until something stops you") for key, way in _FAR.items()},
    nethack.MiscDirection.DOWN: ("down", "descend, or aim at the floor"),
    nethack.MiscDirection.WAIT: ("wait", "let a turn pass"),
    nethack.MiscAction.MORE: ("more", "dismiss a question"),
    nethack.Command.APPLY: ("apply", "use a tool that you carry"),
    nethack.Command.CLOSE: ("close", "shut a door; name its direction next"),
    nethack.Command.OPEN: ("open", "try a door; name its direction next"),
    nethack.Command.EAT: ("eat", "have some food"),
    nethack.Command.FORCE: ("force", "break a chest's lock with your weapon"),
    nethack.Command.KICK: ("kick", "kick; name the direction next"),
    nethack.Command.LOOT: ("loot", "look into a container at your feet"),
    nethack.Command.PICKUP: ("pickup", "take what lies at your feet"),
    nethack.Command.PRAY: ("pray", "ask your god for help"),
    nethack.Command.PUTON: ("puton", "wear a ring or an amulet"),
    nethack.Command.QUAFF: ("quaff", "drink a potion"),
    nethack.Command.SEARCH: ("search", "look for hidden doors and passages beside you"),
    nethack.Command.ZAP: ("zap", "fire a wand; name its letter next, then the direction"),
}
_OPTIONS = {
    "observation_keys": ("chars", "screen_descriptions", "blstats", "inv_letters", "inv_strs"),
    "character": "@",  # drawn from the seed
    "fix_moon_phase": True,  # or luck would follow the calendar
    "max_episode_steps": sys.maxsize,  # NLE's own limit voids a win on the last step
    "penalty_step": 0.0,  # or a fast character's winning move may earn only 0.99
}
#: The index, in NLE's `internal` observation, of the flag that the game waits for an answer.
_IS_ASKING = 1

# NLE is not safe to call from two threads, even for two games.
_NLE_LOCK = threading.RLock()


def check_paths() -> None:
    """MiniHack's shell script splits paths at spaces, and then writes into the working folder."""
    for folder, fix in (
        (base.LIB_DIR, "Install it in an environment whose path has none."),
        (tempfile.gettempdir(), "Set TMPDIR to another folder."),
    ):
        if " " in folder:
            raise ArenaError(f"MiniHack cannot work in {folder}, which has a space. {fix}")


class _Boxoban(boxohack.BoxoHack):  # type: ignore[misc]
    """Plays the level that it is given. Its parent draws one with the global `random`."""

    def __init__(self, level: str, **options: Any) -> None:
        self._level = level
        self._goal_pos_set: Any = None  # `reset` reads this before it sets it
        self._time_penalty = self._reward_shaping_coefficient = 0
        description = self.get_lvl_gen().get_des()
        MiniHackNavigation.__init__(
            self, des_file=description, actions=boxohack.MOVE_ACTIONS, **options
        )

    def get_lvl_gen(self) -> Any:
        floor, places = self.get_env_map([*self._level.splitlines(), ""])
        level = LevelGenerator(map=floor, flags=("noteleport", "premapped"), solidfill=" ")
        for place in places["boulders"]:
            level.add_boulder(place)
        for place in places["fountains"]:
            level.add_fountain(place)
        level.set_start_pos(places["player"])
        return level


class Dungeon:
    def __init__(self, task: str, level: str) -> None:
        """`level` is a Boxoban puzzle, or empty for a task whose level NetHack draws."""
        with _NLE_LOCK:
            if level:
                self._env = _Boxoban(level, **_OPTIONS)
            else:
                entry_point = gymnasium.spec(f"MiniHack-{task}-v0").entry_point
                self._env = gymnasium.envs.registration.load_env_creator(entry_point)(**_OPTIONS)
        offered = {key: about for key, about in _ACTIONS.items() if key in self._env.actions}
        self._actions = dict(offered.values())
        self._keys = {name: key for key, (name, _) in offered.items()}
        self._env.actions = range(256)  # a question's answer may be any key
        self._messages: list[str] = []

    def start(self, goal: str, seed: int) -> View:
        env = self._env
        if not Path(env.nethack._vardir, "lib", "mylevel.lev").is_file():
            # MiniHack ignores this failure, and NetHack would start in some other level.
            raise RuntimeError("MiniHack could not compile the level. Reinstall minihack and nle.")
        self._blank = View(goal=goal, actions=self._actions, text="")
        with _NLE_LOCK:
            env.seed(seed, seed, reseed=False)
            seen, _ = env.reset()
        self._keep_message()
        self._press, env.nethack.step = env.nethack.step, self._press_and_listen
        return self._view(seen)

    def step(self, action: str) -> View:
        self._messages.clear()
        with _NLE_LOCK:
            seen, reward, done, _, _ = self._env.step(self._keys.get(action) or ord(action))
        if not done:
            return self._view(seen)
        # The screen is gone by now.
        text = "You reached the goal." if reward >= 1 else minihack_text.ending(self._messages)
        return replace(self._blank, text=text, progress=float(reward >= 1), done=True)

    def close(self) -> None:
        with _NLE_LOCK:
            self._env.close()

    def _press_and_listen(self, key: int) -> Any:
        """NLE presses on through --More--, and would lose all messages but the last."""
        result = self._press(key)
        self._keep_message()
        return result

    def _keep_message(self) -> None:
        if message := minihack_text.decode(self._env.last_observation[self._env._message_index]):
            self._messages.append(message)

    def _view(self, seen: Any) -> View:
        env, stats = self._env, seen["blstats"]
        is_asking = env.last_observation[env._internal_index][_IS_ASKING] and self._messages
        letters = minihack_text.offered_letters(self._messages[-1]) if is_asking else ""
        x, y = int(stats[nethack.NLE_BL_X]), int(stats[nethack.NLE_BL_Y])
        health = f"{stats[nethack.NLE_BL_HP]} of {stats[nethack.NLE_BL_HPMAX]} hit points"
        fountains = env._goal_pos_set if isinstance(env, _Boxoban) else ()
        sections = {
            "message": "\n".join(self._messages) or "none",
            "surroundings": f"You are at column {x}, row {y}, with {health}.\n"
            + minihack_text.surroundings(seen["screen_descriptions"], x, y, fountains),
            "map": minihack_text.cropped_map(seen["chars"]),
        }
        return replace(
            self._blank,
            actions=self._actions | dict.fromkeys(letters, "give this answer to the question"),
            text="\n\n".join(f"{title}:\n{text}" for title, text in sections.items()),
            status="inventory:\n" + minihack_text.inventory(seen["inv_letters"], seen["inv_strs"]),
        )
