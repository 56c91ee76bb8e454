from typing import Any

import torch


def compute_reward(env: Any) -> tuple[Any, dict[str, Any], dict[str, float]]:
    """Pay for height and for rising, and charge a little for leaning."""
    components = {
        "height": env.base_pos[:, 2],
        "rise": torch.relu(env.base_lin_vel[:, 2]),
        "lean": env.projected_gravity[:, :2].square().sum(dim=1),
    }
    scales = {"height": 1.0, "rise": 0.5, "lean": -1.0}
    total = sum(scales[name] * value for name, value in components.items())
    return total, components, scales
