/* Events, as a graph's replay uses them. The stream is not being captured. */
#pragma once

#include "cpu/stream.h"

CUresult cpu_enqueue_record(Stream *stream, CUevent handle);
CUresult cpu_enqueue_wait(Stream *stream, CUevent handle);
