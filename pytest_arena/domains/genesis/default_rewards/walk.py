from typing import Any

import torch


def compute_reward(env: Any) -> tuple[Any, dict[str, Any], dict[str, float]]:
    """Pay for the right speed, and charge a little for leaning and for jerky actions."""
    miss = env.base_lin_vel[:, 0] - env.commands[:, 0]
    components = {
        "speed": torch.exp(-4 * miss**2),
        "lean": env.projected_gravity[:, :2].square().sum(dim=1),
        "jerk": (env.actions - env.last_actions).square().mean(dim=1),
    }
    scales = {"speed": 1.0, "lean": -2.0, "jerk": -0.02}
    total = sum(scales[name] * value for name, value in components.items())
    return total, components, scales
