/* What strided.c tells the kernels of strided.cuh. */
#pragma once

enum { TILE = 64, TILE_THREADS = 256 };
