/* Writes of all of a buffer's elements. They take a result that is pending with no pass of its own,
 * and where recipes read the buffer it may move house; see core/array/fusing/write.h. */
#pragma once

#include "bind/buffer/buffer.h"
#include "bind/buffer/element.h"

typedef struct Write Write;

/* Both functions are called again after each collection. Only the first may raise. */
struct Write {
  Stream *(*prepare)(lua_State *L, const Write *write);
  Error *(*queue)(lua_State *L, const Write *write, Stream *stream, const Buffer *target);
  void *context;
  bool is_of_value; /* it calls value_write, and passes on `may_give_up` */
  bool may_give_up;
};

/* The indices are absolute, and `options` may be 0. */

void overwrite(lua_State *L, int target, Write *write);
void write_element(lua_State *L, int target, Element element);

/* The source has the target's dtype and shape. */
void write_buffer(lua_State *L, int target, int source, int options);
void write_bytes(lua_State *L, int target, const void *bytes, int options);
