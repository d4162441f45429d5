/* What matmul.c tells the kernels of matmul.cuh. */
#pragma once

#include "core/vendor/product_shared.h"

enum { THREADS = 256, TILE = 64 };
