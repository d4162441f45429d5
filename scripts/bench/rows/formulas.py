"""The peers of formulas.lua. Some rows are checked with the error function, in float64."""

import math
from types import ModuleType

import numpy as np
from program import Array, Program, download, matches, pattern, rows, spot_check

INTEREST, VOLATILITY = 0.02, 0.3


def exact_normal(values: np.ndarray) -> np.ndarray:
    return np.array([0.5 * math.erfc(-value / math.sqrt(2)) for value in values.tolist()])


@rows(64, 8192)
def gelu(xp: ModuleType, side: int) -> Program:
    x, k = pattern(xp, (side, side), 1001, 4), math.sqrt(2 / math.pi)

    def step() -> Array:
        return 0.5 * x * (1 + xp.tanh(k * (x + 0.044715 * x * x * x)))

    def is_row_right(y: Array, i: int) -> bool:
        row = download(x[i])
        return matches(y[i], 5e-4, row * exact_normal(row))

    return Program(step, lambda y: spot_check(side, lambda i: is_row_right(y, i)))


@rows(64, 8192, large_steps=4)
def black_scholes(xp: ModuleType, side: int) -> Program:
    price = pattern(xp, (side, side), 1001, 10) + 30
    strike = pattern(xp, (side, side), 2002, 10) + 30
    years = pattern(xp, (side, side), 3003) + 1.25

    def normal(d: Array) -> Array:
        k = 1 / (1 + 0.2316419 * xp.abs(d))
        series = 1.781477937 + k * (-1.821255978 + k * 1.330274429)
        series = k * (0.31938153 + k * (-0.356563782 + k * series))
        tail = 0.3989422804014327 * xp.exp(-0.5 * d * d) * series
        return xp.where(d > 0, 1 - tail, tail)

    def step() -> tuple[Array, Array]:
        spread = VOLATILITY * xp.sqrt(years)
        d1 = (xp.log(price / strike) + (INTEREST + 0.5 * VOLATILITY**2) * years) / spread
        n1, n2 = normal(d1), normal(d1 - spread)
        owed = strike * xp.exp(-INTEREST * years)
        return price * n1 - owed * n2, owed * (1 - n2) - price * (1 - n1)

    def is_row_right(call: Array, put: Array, i: int) -> bool:
        prices, time = download(price[i]), download(years[i])
        owed, spread = download(strike[i]) * np.exp(-INTEREST * time), VOLATILITY * np.sqrt(time)
        d = np.log(prices / owed) / spread
        calls = prices * exact_normal(d + spread / 2) - owed * exact_normal(d - spread / 2)
        return matches(call[i], 1e-4, calls) and matches(put[i], 1e-4, calls - prices + owed)

    return Program(step, lambda both: spot_check(side, lambda i: is_row_right(*both, i)))
