"""The peers of algorithms.lua. Neither uses TF32, and PyTorch's sort also gives the indices."""

import importlib
from collections.abc import Callable
from types import ModuleType

from peer import Sampler, device, row

SIDE, SORTED, CALLS = 16384, 1 << 26, 10


def transposed(library: ModuleType, x: object) -> object:
    return x.T.contiguous() if library.__name__ == "torch" else library.ascontiguousarray(x.T)


# By name: the input's shape and dtype, and the work given the library.
CASES: dict[str, tuple[tuple[int, ...], str, Callable[..., object]]] = {
    "cumsum": ((SIDE * SIDE,), "float32", lambda _, x: x.cumsum(0)),
    "cumsum_columns": ((SIDE, SIDE), "float32", lambda _, x: x.cumsum(0)),
    "transpose": ((SIDE, SIDE), "float32", transposed),
    "sort": ((SORTED,), "float32", lambda library, x: library.sort(x)),
    "argsort": ((SORTED,), "float32", lambda library, x: library.argsort(x)),
    "sort_rows": ((1 << 16, 256), "float32", lambda library, x: library.sort(x)),
    "matmul": ((4096, 4096), "float32", lambda _, x: x @ x),
    "matmul_half": ((4096, 4096), "float16", lambda _, x: x @ x),
}


def setup(peer: str, name: str) -> Sampler:
    library = importlib.import_module(peer)
    shape, dtype, work = CASES[name]
    if peer == "torch":
        library.backends.cuda.matmul.allow_tf32 = False
        library.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
        x = library.rand(shape, dtype=getattr(library, dtype), device="cuda")
    else:
        x = library.random.random(shape, "float32").astype(dtype)
    return lambda: device(CALLS, lambda: work(library, x))


for case in CASES:
    for each in ["cupy", "torch"]:
        row(case, each)(lambda peer=each, name=case: setup(peer, name))
