"""The peers of stencils.lua."""

import math
from collections.abc import Callable
from types import ModuleType

import numpy as np
from program import Array, Program, astype, on_device, rows, upload

DIFFUSION = 0.1


def heat(xp: ModuleType, side: int, rank: int, update: Callable[[Array], None]) -> Program:
    angle = math.pi * (side // 10) / (side - 1)
    positions = xp.arange(side, dtype=xp.float64, **on_device(xp))
    wave = astype(xp, xp.sin(positions * angle), xp.float32)
    initial = wave
    for ones in range(1, rank):
        initial = initial * wave.reshape((side,) + (1,) * ones)
    u, fading = 1 * initial, 1 - 4 * DIFFUSION * rank * math.sin(angle / 2) ** 2

    def start() -> tuple:
        u[...] = initial
        return ()

    def step() -> tuple:
        update(u)
        return ()

    return Program(step, lambda steps: float(abs(u - fading**steps * initial).max()) < 1e-4, start)


@rows(4096, 1 << 26)
def heat_1d(xp: ModuleType, side: int) -> Program:
    def update(u: Array) -> None:
        centre = u[1:-1]
        centre += DIFFUSION * (u[:-2] + u[2:] - 2 * centre)

    return heat(xp, side, 1, update)


@rows(64, 8192)
def heat_2d(xp: ModuleType, side: int) -> Program:
    def update(u: Array) -> None:
        centre = u[1:-1, 1:-1]
        around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        centre += DIFFUSION * (around - 4 * centre)

    return heat(xp, side, 2, update)


@rows(16, 400)
def heat_3d(xp: ModuleType, side: int) -> Program:
    def update(u: Array) -> None:
        centre = u[1:-1, 1:-1, 1:-1]
        around = (
            u[:-2, 1:-1, 1:-1]
            + u[2:, 1:-1, 1:-1]
            + u[1:-1, :-2, 1:-1]
            + u[1:-1, 2:, 1:-1]
            + u[1:-1, 1:-1, :-2]
            + u[1:-1, 1:-1, 2:]
        )
        centre += DIFFUSION * (around - 6 * centre)

    return heat(xp, side, 3, update)


@rows(64, 4096, large_steps=20)
def conjugate_gradients(xp: ModuleType, n: int) -> Program:
    def dot(x: Array, y: Array) -> Array:
        return (x * y).sum()

    def apply(grid: Array) -> Array:
        q = 4.5 * grid[1:-1, 1:-1] - grid[:-2, 1:-1] - grid[2:, 1:-1]
        return q - grid[1:-1, :-2] - grid[1:-1, 2:]

    ticks = upload(xp, np.arange(n + 2) / (n + 1))
    bordered = xp.outer(ticks * (1 - ticks), ticks * (1 - ticks))
    exact, b = 1 * bordered[1:-1, 1:-1], apply(bordered)

    def start() -> tuple:
        bordered[1:-1, 1:-1] = b
        return xp.zeros_like(b), 1 * b, dot(b, b)

    def step(u: Array, r: Array, squares: Array) -> tuple:
        p, q = bordered[1:-1, 1:-1], apply(bordered)
        alpha = squares / dot(p, q)
        u, r = u + alpha * p, r - alpha * q
        next_squares = dot(r, r)
        p *= next_squares / squares
        p += r
        return u, r, next_squares

    return Program(step, lambda _steps, u, *_: float(abs(u - exact).max()) < 1e-9, start)
