/* Graphs: the work of a finished capture, in the order in which it replays. */
#pragma once

#include "cpu/capture.h"

CUresult cpu_make_graph(const Capture *capture, CUgraph *handle);
