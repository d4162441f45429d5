"""The peers of norms.lua. NumPy checks some of the lines, in float64."""

from types import ModuleType

import numpy as np
from program import Array, Program, astype, download, matches, pattern, rows, spot_check

EPSILON = 1e-5


@rows(64, 8192)
def softmax(xp: ModuleType, side: int) -> Program:
    x = pattern(xp, (side, side), 1001, 4)

    def step() -> Array:
        powers = xp.exp(x - xp.amax(x, 1, keepdims=True))
        return powers / powers.sum(1, keepdims=True)

    def is_row_right(y: Array, i: int) -> bool:
        powers = np.exp(download(x[i]))
        return matches(y[i], 1e-3 / side, powers / powers.sum())

    return Program(step, lambda y: spot_check(side, lambda i: is_row_right(y, i)))


def standardise(xp: ModuleType, side: int, axis: int) -> Program:
    x = pattern(xp, (side, side), 1001, 4)
    gain, bias = pattern(xp, (side,), 2002), pattern(xp, (side,), 3003)
    gains, biases = download(gain), download(bias)

    def step() -> Array:
        centred = x - x.mean(axis, keepdims=True)
        variance = (centred * centred).mean(axis, keepdims=True)
        return centred / xp.sqrt(variance + EPSILON) * gain + bias

    def is_line_right(y: Array, i: int) -> bool:
        row, column = (i, slice(None)) if axis == 1 else (slice(None), i)
        line = download(x[row, column])
        expected = (line - line.mean()) / line.std() * gains[column] + biases[column]
        return matches(y[row, column], 1e-4, expected)

    return Program(step, lambda y: spot_check(side, lambda i: is_line_right(y, i)))


@rows(64, 8192)
def layer_norm(xp: ModuleType, side: int) -> Program:
    return standardise(xp, side, 1)


@rows(64, 8192)
def batch_norm(xp: ModuleType, side: int) -> Program:
    return standardise(xp, side, 0)


@rows(64, 8192)
def gated_norm(xp: ModuleType, side: int) -> Program:
    x = astype(xp, pattern(xp, (side, side), 1001), xp.float16)
    gate = astype(xp, pattern(xp, (side, side), 2002, 4), xp.float16)
    gain = astype(xp, pattern(xp, (side,), 3003), xp.float16)
    gains = download(gain)

    def step() -> Array:
        gated = astype(xp, x * gate / (1 + xp.exp(-gate)), xp.float32)
        scaled = gated / xp.sqrt((gated * gated).mean(1, keepdims=True) + EPSILON)
        return astype(xp, scaled, xp.float16) * gain

    def is_row_right(y: Array, i: int) -> bool:
        row = download(x[i]) * download(gate[i]) / (1 + np.exp(-download(gate[i])))
        return matches(y[i], 2e-2, row / np.sqrt(np.mean(row * row)) * gains)

    return Program(step, lambda y: spot_check(side, lambda i: is_row_right(y, i)))
