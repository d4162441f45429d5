/* <inttypes.h>: printf's formats for the types of <stdint.h>, which is always included. */
#pragma once

#define PRId32 "d"
#define PRIu32 "u"
#define PRIx32 "x"
#define PRId64 "lld"
#define PRIu64 "llu"
#define PRIx64 "llx"
