/* Reads picked elements. */
#pragma once

#include "core/array/picking.h"

/* `target` is a new buffer of the source's dtype and the picked shape. */
MUST_CHECK Error *gather(Stream *stream, const Picking *picking, const Buffer *target,
                         const Buffer *source);
