"""The peers of launch.lua."""

from collections.abc import Callable

from peer import Sampler, row, wall

COUNT, LAUNCHES = 256, 2000
SAXPY = """
extern "C" __global__ void saxpy(float a, const float *x, float *y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}"""


def sampler(
    launch: Callable[[int], None], synchronize: Callable[[], object], y: object, count: int
) -> Sampler:
    def sample() -> float:
        before = float(y[COUNT - 1])
        seconds = wall(count, launch, synchronize)
        assert float(y[COUNT - 1]) == before + 2 * count
        return seconds

    return sample


@row("cpp", "cupy")
def with_cupy() -> Sampler:
    import cupy

    saxpy = cupy.RawKernel(SAXPY, "saxpy")
    x, y = cupy.ones(COUNT, "float32"), cupy.zeros(COUNT, "float32")
    arguments = (cupy.float32(2), x, y, cupy.int32(COUNT))

    def launch(count: int) -> None:
        for _ in range(count):
            saxpy((1,), (COUNT,), arguments)

    return sampler(launch, cupy.cuda.Device().synchronize, y, LAUNCHES)


@row("cpp", "cuda.core")
def with_cuda_core() -> Sampler:
    import cupy
    from cuda import core

    device = core.Device()
    device.set_current()
    stream, config = device.create_stream(), core.LaunchConfig(grid=1, block=COUNT)
    options = core.ProgramOptions(arch=f"sm_{device.arch}")
    saxpy = core.Program(SAXPY, "c++", options).compile("cubin").get_kernel("saxpy")
    x, y = cupy.ones(COUNT, "float32"), cupy.zeros(COUNT, "float32")
    a, n, x_address, y_address = cupy.float32(2), cupy.int32(COUNT), x.data.ptr, y.data.ptr

    def launch(count: int, _alive: object = x) -> None:
        for _ in range(count):
            core.launch(stream, config, saxpy, a, x_address, y_address, n)

    return sampler(launch, device.sync, y, LAUNCHES)


@row("lua", "numba")
def with_numba() -> Sampler:
    import numpy as np
    from numba import cuda

    @cuda.jit
    def saxpy(a, x, y, n):  # noqa: ANN001, ANN202 (Numba infers them)
        i = cuda.grid(1)
        if i < n:
            y[i] += a * x[i]

    x, y = cuda.to_device(np.ones(COUNT, "float32")), cuda.to_device(np.zeros(COUNT, "float32"))
    configured, a = saxpy[1, COUNT], np.float32(2)

    def launch(count: int) -> None:
        for _ in range(count):
            configured(a, x, y, COUNT)

    return sampler(launch, cuda.synchronize, y, LAUNCHES // 10)
