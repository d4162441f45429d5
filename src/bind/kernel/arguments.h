/* Checks a launch's Lua values against a kernel's signature, and packs them for the driver. */
#pragma once

#include "bind/kernel/launch.h"

enum { USES_PER_ARGUMENT = 2 };

typedef struct Arguments {
  void *pointers[MAX_PARAMETERS];
  uint64_t values[MAX_PARAMETERS][4]; /* the widest is a vector of four 8-byte lanes */
} Arguments;

/* Takes `count` values from the index `first` on, and adds what they use to the launch. Structs
 * stay in their strings, so the values must stay on the stack. Allocates nothing. */
void check_arguments(lua_State *L, int first, int count, const Signature *signature, Launch *launch,
                     Arguments *arguments);
