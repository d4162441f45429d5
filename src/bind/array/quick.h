/* The usual call of an operator, in as few instructions as Lua allows: a script of small arrays
 * makes little else. */
#pragma once

#include "bind/array/routine.h"

/* Pushes the result of a row's operation on the first values of the stack, if its routine is among
 * the recent ones, an argument has the result's shape, and the work can be put off. Otherwise it
 * returns false, and leaves every complaint to the general way. */
bool apply_quickly(lua_State *L, Row *row, int outcome, int metatable);
