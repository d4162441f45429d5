/* NVRTC's log, made fit for a script's author. */
#pragma once

#include "core/base/bytes.h"

/* Rewrites "file(12): error" in place as "file:12: error", which Lua uses and editors follow. */
void compile_log_tidy(Bytes *log);

/* The error of a compile that ended with `status`: the log, and a way out where one is known. */
MUST_CHECK Error *compile_log_error(const char *status, Bytes log);
