"""The peers of learning.lua. Gradients are written by hand, as ours are."""

from types import ModuleType

from program import Array, Program, counter, pattern, rows

RATE, ADAM_RATE, BETA1, BETA2, EPSILON = 0.01, 1e-3, 0.9, 0.999, 1e-8
LOSSES = {64: 0.30741775, 2048: 1.18811317}


@rows(64, 2048, large_steps=10)
def training(xp: ModuleType, width: int) -> Program:
    batch = 2 * width
    inputs, targets = pattern(xp, (batch, width), 1001), pattern(xp, (batch, width), 2002) + 1
    initial = [pattern(xp, (width, width), 1001 * (i + 3), width**-0.5) for i in range(3)]
    relu = xp.relu if xp.__name__ == "torch" else lambda x: xp.maximum(x, 0)

    def forward(weights: list[Array], biases: list[Array]) -> list[Array]:
        layers = [inputs]
        for i in range(3):
            sums = layers[i] @ weights[i] + biases[i]
            layers.append(sums if i == 2 else relu(sums))
        return layers

    def step(weights: list[Array], biases: list[Array]) -> tuple:
        weights, biases = list(weights), list(biases)
        layers = forward(weights, biases)
        slope = (layers[3] - targets) * (RATE / batch)
        for i in (2, 1, 0):
            earlier = (slope @ weights[i].T) * (layers[i] > 0) if i > 0 else None
            weights[i] = weights[i] - layers[i].T @ slope
            biases[i] = biases[i] - slope.sum(0)
            slope = earlier
        return weights, biases

    def is_right(_steps: int, weights: list[Array], biases: list[Array]) -> bool:
        loss = float(((forward(weights, biases)[3] - targets) ** 2).mean())
        return abs(loss / LOSSES[width] - 1) < 1e-4

    return Program(step, is_right, lambda: ([1 * w for w in initial], [0 * w[0] for w in initial]))


@rows(64, 8192)
def adam(xp: ModuleType, side: int) -> Program:
    initial, gradient = pattern(xp, (side, side), 1001), pattern(xp, (side, side), 2002)

    def step(weights: Array, mean: Array, square: Array, t: Array) -> tuple:
        t = t + 1
        mean = BETA1 * mean + (1 - BETA1) * gradient
        square = BETA2 * square + (1 - BETA2) * gradient * gradient
        size = xp.sqrt(square / (1 - BETA2**t)) + EPSILON
        weights -= ADAM_RATE * (mean / (1 - BETA1**t)) / size
        return weights, mean, square, t

    def is_right(steps: int, weights: Array, *_: Array) -> bool:
        return float(abs(initial - steps * ADAM_RATE * xp.sign(gradient) - weights).max()) < 1e-4

    return Program(step, is_right, lambda: (1 * initial, 0 * initial, 0 * initial, counter(xp)))
