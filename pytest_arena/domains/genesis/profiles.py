"""How large a training is, and where it runs."""

import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from pytest_arena.core.settings import Settings, setting
from pytest_arena.domains.genesis.job import STEPS_PER_ITERATION

#: The robots and the iterations of each profile.
_SIZES = {"full": (4096, 101), "cpu": (64, 101)}
#: NVIDIA's driver, and what stands for it under WSL.
_GPU_DEVICES = (Path("/dev/nvidiactl"), Path("/dev/dxg"))
_NOTICES = {
    "full": "",
    "cpu": " This is the small profile: its scores are not comparable with the full one's.",
    "custom": " Its scores are not comparable with the full profile's.",
}


class Profile(NamedTuple):
    name: str
    robots: int
    iterations: int
    device: str

    def __str__(self) -> str:
        return (
            f"Profile {self.name}: {self.robots:,} robots x {STEPS_PER_ITERATION} steps x "
            f"{self.iterations:,} iterations, on {self.device}.{_NOTICES[self.name]}"
        )


@dataclass(frozen=True, kw_only=True)
class GenesisSettings(Settings):
    profile: Literal["auto", "full", "cpu"] = setting(
        "auto", "The size of a training. Default: full where torch has a CUDA GPU, else cpu."
    )
    robots: int | None = setting(
        None, "Robots simulated at once, in place of the profile's.", minimum=8
    )
    iterations: int | None = setting(None, "PPO iterations, in place of the profile's.", minimum=1)
    pass_fitness: float = setting(
        0.5, "A trial passes with this fitness. Standing still earns about 0.4.", minimum=0
    )
    simulation_timeout: float = setting(
        4 * 3600.0, "A training or scoring that takes more seconds is an error.", above=0
    )

    def resolve(self) -> Profile:
        """The profile that these settings come to on this machine."""
        device = "cuda" if self.profile != "cpu" and has_gpu() else "cpu"
        is_full = self.profile == "full" or device == "cuda"
        robots, iterations = _SIZES["full" if is_full else "cpu"]
        size = (self.robots or robots, self.iterations or iterations)
        name = next((name for name, known in _SIZES.items() if known == size), "custom")
        return Profile(name, *size, device)

    @property
    def training_size(self) -> str:
        """What a resumed run must share: `profile: auto` means another size on another machine."""
        profile = self.resolve()
        return f"{profile.robots} robots x {profile.iterations} iterations"


@cache
def has_gpu() -> bool:
    """Asks a process of its own, since torch takes seconds to import and holds on to the GPU."""
    if sys.platform == "linux" and not any(device.exists() for device in _GPU_DEVICES):
        return False
    probe = "import sys, torch; sys.exit(not (torch.version.cuda and torch.cuda.is_available()))"
    return subprocess.run([sys.executable, "-P", "-c", probe], capture_output=True).returncode == 0
