"""Solves Burgers' equation with a physics-informed network, and plots the solution.

    u_t + u u_x = VISCOSITY u_xx,   u(x, 0) = -sin(pi x),   u(-1, t) = u(1, t) = 0

The network sees no solution: it is trained only to satisfy the equation, by Adam and then L-BFGS.
An ordinary Paddle program: run it with `python -m oars examples/pinn_burgers.py burgers.png`.
"""

import argparse

import numpy as np
import paddle
from matplotlib.figure import Figure
from paddle import nn

VISCOSITY = 0.03 / np.pi
POINTS, WIDTH = 3000, 24


class Solution(nn.Layer):
    def __init__(self) -> None:
        super().__init__()
        hidden = [part for n in (2, WIDTH, WIDTH) for part in (nn.Linear(n, WIDTH), nn.Tanh())]
        self.network = nn.Sequential(*hidden, nn.Linear(WIDTH, 1))

    def forward(self, x: paddle.Tensor, t: paddle.Tensor) -> paddle.Tensor:
        # This form meets the initial and boundary conditions whatever the network gives.
        free = self.network(paddle.concat([4 * x, 2 * t - 1], axis=1))
        return t * (1 - x * x) * free - paddle.sin(np.pi * x)


def train(model: Solution, steps: int) -> None:
    x, t = paddle.uniform([POINTS, 1], min=-1, max=1), paddle.rand([POINTS, 1])
    x = x * x.abs()  # more points near the middle, where the front steepens
    x.stop_gradient = t.stop_gradient = False

    @paddle.jit.to_static
    def mean_square_residual(x: paddle.Tensor, t: paddle.Tensor) -> paddle.Tensor:
        u = model(x, t)
        u_x, u_t = paddle.grad(u, [x, t], create_graph=True)
        (u_xx,) = paddle.grad(u_x, x, create_graph=True)
        return (u_t + u * u_x - VISCOSITY * u_xx).square().mean()

    def closure() -> paddle.Tensor:
        model.clear_gradients()
        loss = mean_square_residual(x, t)
        loss.backward()
        return loss

    schedule = paddle.optimizer.lr.CosineAnnealingDecay(0.01, steps, eta_min=0.001)
    adam = paddle.optimizer.Adam(schedule, parameters=model.parameters())
    for _ in range(steps):
        closure()
        adam.step()
        schedule.step()
    print(f"after Adam:   mean square residual {closure().item():.1e}")

    paddle.optimizer.LBFGS(
        max_iter=steps,
        history_size=50,
        tolerance_change=0,
        line_search_fn="strong_wolfe",
        parameters=model.parameters(),
    ).step(closure)
    print(f"after L-BFGS: mean square residual {closure().item():.1e}")


def exact(x: np.ndarray, t: np.ndarray) -> np.ndarray:
    """The Cole-Hopf solution, integrated by Gauss-Hermite quadrature."""
    nodes, weights = np.polynomial.hermite.hermgauss(100)
    angle = np.pi * (x[..., None] - np.sqrt(4 * VISCOSITY * t[..., None]) * nodes)
    density = weights * np.exp(-np.cos(angle) / (2 * np.pi * VISCOSITY))
    return -(np.sin(angle) * density).sum(-1) / density.sum(-1)


def plot(x: np.ndarray, t: np.ndarray, u: np.ndarray, truth: np.ndarray, path: str) -> None:
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    field, slices = figure.subplots(1, 2)
    figure.colorbar(field.pcolormesh(t, x, u, cmap="RdBu_r"), label="u")
    field.set(xlabel="t", ylabel="x", title="The network's solution")
    for row in (0, len(t) // 2, -1):
        slices.plot(x[row], u[row], linewidth=3, label=f"t = {t[row, 0]:g}")
        slices.plot(x[row], truth[row], "k--", linewidth=1)
    slices.set(xlabel="x", ylabel="u", title="Beside the exact solution (dashed)")
    slices.legend()
    figure.savefig(path, dpi=120)


def main() -> None:
    parser = argparse.ArgumentParser(description="Solve Burgers' equation with a neural network.")
    parser.add_argument("plot", help="where to save the picture")
    parser.add_argument("--steps", type=int, default=3000, help="for each of the two optimizers")
    arguments = parser.parse_args()

    paddle.seed(0)
    model = Solution()
    train(model, arguments.steps)

    x, t = np.meshgrid(np.linspace(-1, 1, 401), np.linspace(0, 1, 101))
    columns = [paddle.to_tensor(each.reshape(-1, 1), "float32") for each in (x, t)]
    u, truth = model(*columns).numpy().reshape(x.shape), exact(x, t)
    print(f"relative L2 error {np.linalg.norm(u - truth) / np.linalg.norm(truth):.1e}")
    plot(x, t, u, truth, arguments.plot)


if __name__ == "__main__":
    main()
