/* cuda.Graph. Its object is a Graph. */
#pragma once

#include "bind/handle.h"
#include "core/runtime/graph.h"

extern const HandleType GRAPH_TYPE;
