/* What a CPU device says it can do: the limits of a small GPU of compute capability 8.0. */
#pragma once

#include "cpu/call.h"

extern const int CPU_ATTRIBUTES[CU_DEVICE_ATTRIBUTE_MAX];

#define ATTRIBUTE(name) ((size_t)CPU_ATTRIBUTES[CU_DEVICE_ATTRIBUTE_##name])
