"""The peers of files.lua."""

import tempfile

from peer import Sampler, row, wall

COUNT = 1 << 28


@row("npy", "cupy")
def load_npy() -> Sampler:
    import cupy

    folder = tempfile.TemporaryDirectory()
    cupy.save(folder.name + "/x.npy", cupy.arange(1, COUNT + 1, dtype="int32"))

    def sample() -> float:
        loaded = []
        synchronize = cupy.cuda.Device().synchronize
        seconds = wall(1, lambda _: loaded.append(cupy.load(folder.name + "/x.npy")), synchronize)
        assert loaded[0][-1] == COUNT
        return seconds

    return sample
