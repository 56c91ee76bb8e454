"""What the agent is told."""

from pathlib import Path

from pytest_arena.domains.genesis.tasks import Task

ENVIRONMENT = Path(__file__).parent / "simulation" / "environment.py"

INSTRUCTIONS = (
    "You design reward functions for legged robots that learn by reinforcement. Improve on the "
    "default function for the task that is described. Training is short, so prefer dense and "
    "smooth terms, and keep the total positive for a robot that does well, or it will learn to "
    "fall. Reply with one Python code block that holds the imports and the whole function."
)

_FITNESS = {
    "walk": "exp(-4 * (commands[:, 0] - base_lin_vel[:, 0]) ** 2)",
    "hop": "the greatest height of its body so far in the episode, in metres",
}
_DESCRIPTION = """\
Write the reward function with which PPO teaches a Unitree Go2, a four-legged robot, to {goal}.

The trained robot is judged by its fitness, not by your reward. At each step that is {fitness}. \
It is averaged over windows of 4 s. {command} A robot that rolls or pitches by more than \
{tilt:g} degrees has fallen: it earns nothing for the rest of that window, and starts again. \
It starts 0.42 m high, in the air, and an episode lasts 20 s.

Define `compute_reward(env)` in Python, with torch. It is called after each step, for N robots at \
once, and returns `(total, components, scales)`: the reward, a finite tensor of shape (N,); a dict \
of the named terms, each of shape (N,); and a dict of their weights. Only the total is trained on, \
times dt. `env` has these attributes and no others:

base_pos (N, 3): x, y and height, in metres
base_quat (N, 4): w, x, y, z
base_euler (N, 3): roll, pitch and yaw, in degrees
base_lin_vel, base_ang_vel (N, 3): in the body's frame, in which x is forward and z is up
projected_gravity (N, 3): (0, 0, -1) when the body is level
commands (N, 3): forward speed, sideways speed and turning rate; the last two are always 0
dof_pos, dof_vel, last_dof_vel (N, 12): hip, thigh and calf of the legs FR, FL, RR and RL
default_dof_pos (12,): the joint angles of the standing pose
actions, last_actions (N, 12): a joint's target is its standing angle plus 0.25 * action
episode_length_buf (N,): steps since the robot started
reset_buf (N,): true where this step ended an episode; the other tensors then show the new start
num_envs, device, dt: N, the torch device, and 0.02 s
"""


def describe(task: Task) -> str:
    low, high = task.speeds
    command = (
        f"Each window has a new forward command, from {low:g} to {high:g} m/s."
        if low < high
        else f"The forward command is always {low:g}."
    )
    return _DESCRIPTION.format(
        goal=task.goal, fitness=_FITNESS[task.skill], command=command, tilt=task.max_tilt
    )


def default_reward(task: Task) -> str:
    file = Path(__file__).parent / "default_rewards" / f"{task.skill}.py"
    return file.read_text(encoding="utf-8")
