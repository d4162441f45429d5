/* Gives the embedded stand-ins for the C and C++ libraries their standard names.
 *
 * A header that NVRTC gets in memory hides every file of that name, even a neighbour that a user's
 * header or NVIDIA's includes in quotes. So the standard names are files, in a temporary folder on
 * the include path, and each includes the embedded header behind it. */
#pragma once

#include "core/base/string_list.h"

/* Adds each standard name, and the text that goes with it. */
MUST_CHECK Error *standard_headers_list(Strings *names, Strings *texts);

/* Writes them to a new folder, for standard_headers_remove. NULL when that cannot be done. */
char *standard_headers_write(const Strings *names, const Strings *texts);

/* Accepts a NULL folder. */
void standard_headers_remove(char *folder);
