"""The peers of indexing.lua."""

import importlib
from collections.abc import Callable
from types import ModuleType, SimpleNamespace
from typing import Any

from peer import Sampler, row, wall

Array = Any  # CuPy's or PyTorch's
Picks = SimpleNamespace  # see bench.Picks

WIDTH = 256


def inputs(library: ModuleType, shape: tuple[int, ...]) -> Picks:
    if library.__name__ == "torch":
        values = library.rand(shape, device="cuda")
        order = library.randperm(shape[0], device="cuda")
    else:
        values = library.random.random(shape, "float32")
        order = library.random.random(shape[0]).argsort()
    x, bins, mask = library.zeros_like(values), order // 16, values > 0.5
    return Picks(library=library, x=x, values=values, order=order, bins=bins, mask=mask)


def take(of: Picks) -> Array:
    return of.values[of.order]


def is_taken(of: Picks, taken: Array) -> bool:
    return bool((taken[-1] == of.values[int(of.order[-1])]).all())


def put(of: Picks) -> None:
    of.x[of.order] = of.values


def is_put(of: Picks, _: None) -> bool:
    return bool((of.x[of.order] == of.values).all())


def add_at(of: Picks) -> None:
    if of.library.__name__ == "torch":
        of.x.index_add_(0, of.bins, of.values)
    else:
        of.library.add.at(of.x, of.bins, of.values)


def is_added(of: Picks, _: None) -> bool:
    return abs(float(of.x.sum()) / float(of.values.sum()) - 1) < 1e-3


def is_kept(of: Picks, kept: Array) -> bool:
    return len(kept) == int(of.mask.sum()) and float(kept.min()) > 0.5


def mask_fill(of: Picks) -> None:
    of.x[of.mask] = 1


# By name: the work, a test of its first result, and whether it moves rows.
CASES: dict[str, tuple[Callable[[Picks], Array], Callable[[Picks, Array], bool], bool]] = {
    "take": (take, is_taken, False),
    "take_rows": (take, is_taken, True),
    "put": (put, is_put, False),
    "put_rows": (put, is_put, True),
    "add_at": (add_at, is_added, False),
    "mask": (lambda of: of.values[of.mask], is_kept, False),
    "mask_fill": (mask_fill, lambda of, _: bool((of.x == of.mask).all()), False),
}
SIZES = {"small": (1 << 10, 1000), "large": (1 << 26, 10)}


def setup(peer: str, name: str, size: str) -> Sampler:
    library = importlib.import_module(peer)
    work, is_right, has_rows = CASES[name]
    count, calls = SIZES[size]
    of = inputs(library, (count // WIDTH, WIDTH) if has_rows else (count,))
    assert is_right(of, work(of)), "wrong result"
    synchronize = library.cuda.synchronize if peer == "torch" else library.cuda.Device().synchronize

    def repeat(times: int) -> None:
        for _ in range(times):
            work(of)

    return lambda: wall(calls, repeat, synchronize)


for case in CASES:
    for label in SIZES:
        for each in ["cupy", "torch"]:
            row(f"{case}_{label}", each)(
                lambda peer=each, name=case, size=label: setup(peer, name, size)
            )
