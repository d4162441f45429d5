"""Runs a whole program as each Python peer, as program.lua runs ours.

A program is written once, for a library `xp` that is CuPy or PyTorch. torch.compile gets the whole
step as one graph: with `fullgraph`, a break or too many recompiles is an error, not an eager run.
"""

import importlib
import math
import sys
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from peer import LIBRARIES, SETUPS, Sampler, device, wall
from rows.array import synchronizer

Array = Any  # CuPy's or PyTorch's

SMALL_STEPS, LARGE_STEPS = 100, 6


class Program(NamedTuple):
    """With `start`, a step maps one state to the next, and `is_right` gets the count of steps and
    the last state. With none, a step takes nothing, and `is_right` gets its result."""

    step: Callable[..., Any]
    is_right: Callable[..., bool]
    start: Callable[[], tuple] | None = None


def on_device(xp: ModuleType) -> dict[str, str]:
    return {"device": "cuda"} if xp.__name__ == "torch" else {}


def upload(xp: ModuleType, array: np.ndarray) -> Array:
    return xp.asarray(array, **on_device(xp))


def download(array: Array) -> np.ndarray:
    return np.array(array.tolist(), np.float64)


def astype(xp: ModuleType, array: Array, dtype: object) -> Array:
    return array.to(dtype) if xp.__name__ == "torch" else array.astype(dtype)


def counter(xp: ModuleType) -> Array:
    """Zero, for a number that changes each step: torch.compile would compile for each value."""
    return xp.zeros((), **on_device(xp)) if sys.argv[1] == "torch.compile" else 0


def pattern(xp: ModuleType, shape: tuple[int, ...], seed: int, scale: float = 1) -> Array:
    """Fixed, irregular float32 numbers from -scale to scale, the same as program.lua makes."""
    k = xp.arange(1, math.prod(shape) + 1, dtype=xp.int64, **on_device(xp))
    residues = astype(xp, (k * k + seed * k) % 65521, xp.float64)
    return astype(xp, (residues / 32760 - 1) * scale, xp.float32).reshape(shape)


def spot_check(count: int, holds: Callable[[int], bool]) -> bool:
    """Whether `holds` does for the first position, the last, and one between them."""
    return holds(0) and holds(count // 3) and holds(count - 1)


def matches(line: Array, tolerance: float, expected: np.ndarray) -> bool:
    return bool(abs(download(line) - expected).max() <= tolerance)


def sampler(peer: str, make: Callable[..., Program], size: int, steps: int, large: bool) -> Sampler:
    xp = importlib.import_module(LIBRARIES[peer])
    step, is_right, start = make(xp, size)
    if peer == "torch.compile":
        xp.compiler.reset()
        step = xp.compile(step, dynamic=False, fullgraph=True)
    state = ()

    def advance() -> None:
        nonlocal state
        state = step(*state) if start else step()

    def run(count: int) -> None:
        for _ in range(count):
            advance()

    def sample() -> float:
        nonlocal state
        state = start() if start else ()
        seconds = device(steps - 1, advance) if large else wall(steps, run, synchronizer(xp))
        assert is_right(steps, *state) if start else is_right(state), "wrong result"
        return seconds

    sample()
    return sample


def rows(small: int, large: int, large_steps: int = LARGE_STEPS) -> Callable:
    """Registers a function that makes a program as the rows NAME_small and NAME_large."""

    def register(make: Callable[..., Program]) -> Callable[..., Program]:
        name = make.__module__.removeprefix("rows.") + "." + make.__name__
        for peer in ("cupy", "torch", "torch.compile"):
            SETUPS[name + "_small", peer] = partial(sampler, peer, make, small, SMALL_STEPS, False)
            SETUPS[name + "_large", peer] = partial(sampler, peer, make, large, large_steps, True)
        return make

    return register
