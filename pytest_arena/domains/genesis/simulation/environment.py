"""A herd of Unitree Go2 robots on flat ground, each in a world of its own."""

from typing import Any

import genesis as gs
import torch
from genesis.utils.geom import inv_transform_by_quat, quat_to_xyz

from pytest_arena.domains.genesis.job import Job
from pytest_arena.domains.genesis.tasks import TASKS

DT = 0.02
SUBSTEPS = 2
EPISODE_STEPS = 1000  # 20 s
WINDOW_STEPS = 200  # a command holds for 4 s
START_HEIGHT = 0.42
STIFFNESS, DAMPING = 20.0, 0.5
#: An action of 1 asks a joint to turn this many radians from its stance.
ACTION_SCALE = 0.25
MAX_ACTION = 100.0
#: Each joint's angle when standing, in the order of `actions`, `dof_pos` and `dof_vel`.
STANCE = {
    f"{leg}_{part}_joint": angle
    for leg, thigh in (("FR", 0.8), ("FL", 0.8), ("RR", 1.0), ("RL", 1.0))
    for part, angle in (("hip", 0.0), ("thigh", thigh), ("calf", -1.5))
}
REWARD_TENSORS = (
    "base_pos",
    "base_quat",
    "base_euler",
    "base_lin_vel",
    "base_ang_vel",
    "projected_gravity",
    "commands",
    "dof_pos",
    "dof_vel",
    "last_dof_vel",
    "default_dof_pos",
    "actions",
    "last_actions",
    "episode_length_buf",
    "reset_buf",
)
# Among thousands of robots the solver may lose one now and then. More is a broken simulator.
_MAX_SHARE_LOST = 0.01


class Go2Env:
    def __init__(self, job: Job) -> None:
        # Genesis compiles its kernels afresh for each seed, and its physics draws nothing.
        gs.init(backend=getattr(gs, job.device), seed=0, logging_level="error", theme="raw")
        self.task, self.num_envs, self.device, self.dt = TASKS[job.task], job.robots, gs.device, DT
        self._build_scene()
        torch.manual_seed(job.seed)
        self.default_dof_pos = self._tensor(list(STANCE.values()))
        self._down = self._tensor([0.0, 0.0, -1.0]).repeat(self.num_envs, 1)
        self._command_weights = self._tensor([2.0, 2.0, 0.25])
        self._start = self._robot.get_qpos()[0].clone()
        for name, angle in STANCE.items():
            self._start[self._robot.get_joint(name).qs_idx_local[0]] = angle

        self.commands = self._zeros(3)
        self.actions = self._zeros(len(STANCE))
        self.last_actions = self._zeros(len(STANCE))
        self.last_dof_vel = self._zeros(len(STANCE))
        self.episode_length_buf = self._zeros().long()
        self._peak_height = self._zeros()
        self.reset_buf = ~self._zeros().bool()
        self._restart(self.reset_buf)
        self._draw_commands(self.reset_buf)

    def observe(self) -> Any:
        """The policy's 45 inputs, each scaled to about 1. The body's own speed is not one."""
        parts = (
            self.base_ang_vel * 0.25,
            self.projected_gravity,
            self.commands * self._command_weights,
            self.dof_pos - self.default_dof_pos,
            self.dof_vel * 0.05,
            self.actions,
        )
        return torch.cat(parts, dim=1)

    def state(self) -> dict[str, Any]:
        """The attributes of the `env` that a reward function gets. Editing them moves nothing."""
        copies = {name: getattr(self, name).clone() for name in REWARD_TENSORS}
        return copies | {"num_envs": self.num_envs, "device": self.device, "dt": self.dt}

    def step(self, actions: Any) -> None:
        """Advance by `dt`. A robot that falls, or whose episode is over, starts again at once."""
        self.last_actions, self.actions = self.actions, actions.clamp(-MAX_ACTION, MAX_ACTION)
        self.last_dof_vel = self.dof_vel.clone()
        # As on the real robot, the motors get an action one step late.
        targets = self.default_dof_pos + ACTION_SCALE * self.last_actions
        self._robot.control_dofs_position(targets, self._motors)
        self._scene.step()
        self._sense()
        self.episode_length_buf += 1

        lost = self._lost()
        self.fitness = self._fitness().masked_fill(lost, 0.0)
        self.fallen = lost | (self.base_euler[:, :2].abs() > self.task.max_tilt).any(dim=1)
        self.reset_buf = self.fallen | (self.episode_length_buf >= EPISODE_STEPS)
        self.window_ended = self.reset_buf | (self.episode_length_buf % WINDOW_STEPS == 0)
        self._draw_commands(self.window_ended)
        if self.reset_buf.any():
            self._restart(self.reset_buf)

    def _fitness(self) -> Any:
        if self.task.skill == "hop":
            self._peak_height = torch.maximum(self._peak_height, self.base_pos[:, 2])
            return self._peak_height
        return torch.exp(-4 * (self.commands[:, 0] - self.base_lin_vel[:, 0]) ** 2)

    def _build_scene(self) -> None:
        self._scene = gs.Scene(
            sim_options=gs.options.SimOptions(dt=DT, substeps=SUBSTEPS),
            rigid_options=gs.options.RigidOptions(max_collision_pairs=30),
            show_viewer=False,
        )
        self._scene.add_entity(gs.morphs.Plane())
        self._robot = self._scene.add_entity(
            gs.morphs.URDF(
                file="urdf/go2/urdf/go2.urdf", pos=(0.0, 0.0, START_HEIGHT), visualization=False
            )
        )
        self._scene.build(n_envs=self.num_envs)
        self._motors = [self._robot.get_joint(name).dofs_idx_local[0] for name in STANCE]
        self._robot.set_dofs_kp([STIFFNESS] * len(STANCE), self._motors)
        self._robot.set_dofs_kv([DAMPING] * len(STANCE), self._motors)

    def _sense(self) -> None:
        robot = self._robot
        self.base_pos, self.base_quat = robot.get_pos(), robot.get_quat()
        self.base_euler = quat_to_xyz(self.base_quat, rpy=True, degrees=True)
        self.base_lin_vel = inv_transform_by_quat(robot.get_vel(), self.base_quat)
        self.base_ang_vel = inv_transform_by_quat(robot.get_ang(), self.base_quat)
        self.projected_gravity = inv_transform_by_quat(self._down, self.base_quat)
        self.dof_pos = robot.get_dofs_position(self._motors)
        self.dof_vel = robot.get_dofs_velocity(self._motors)

    def _lost(self) -> Any:
        """The robots that the solver failed on. They count as fallen."""
        state = torch.cat([self.base_pos, self.base_lin_vel, self.dof_pos, self.dof_vel], dim=1)
        lost = self._scene.rigid_solver.get_error_envs_mask() | ~state.isfinite().all(dim=1)
        if (number := int(lost.sum())) > max(_MAX_SHARE_LOST * self.num_envs, 1):
            self._scene.rigid_solver.check_errno()  # names the cause, where Genesis knows it
            raise RuntimeError(f"the physics of {number} of {self.num_envs} robots broke down")
        return lost

    def _restart(self, which: Any) -> None:
        self._robot.set_qpos(self._start, envs_idx=which.nonzero()[:, 0], zero_velocity=True)
        self._sense()
        for history in (self.actions, self.last_actions, self.last_dof_vel):
            history[which] = 0.0
        self.episode_length_buf[which] = 0
        self._peak_height[which] = 0.0

    def _draw_commands(self, which: Any) -> None:
        low, high = self.task.speeds
        drawn = low + (high - low) * torch.rand(self.num_envs, device=self.device)
        self.commands[:, 0] = torch.where(which, drawn, self.commands[:, 0])

    def _tensor(self, values: list[float]) -> Any:
        return torch.tensor(values, device=self.device)

    def _zeros(self, *shape: int) -> Any:
        return torch.zeros(self.num_envs, *shape, device=self.device)
