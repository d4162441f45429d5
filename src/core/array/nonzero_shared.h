/* How nonzero.c and the kernels of nonzero.cuh cut a mask into tiles, one for each block. */
#pragma once

enum { TILE_THREADS = 256, THREAD_SHARE = 16, MASK_TILE = TILE_THREADS * THREAD_SHARE };
