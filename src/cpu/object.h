/* Counted records, and the objects that callers hold by handle. A handle is a number that is never
 * used twice, so a stale one is refused rather than followed. */
#pragma once

#include <sys/queue.h>

#include "cpu/call.h"

/* The first member of every counted record. */
typedef struct Counted {
  size_t references;
  void (*destroy)(void *record); /* gives up what the record holds; may be NULL */
} Counted;

/* A zeroed record with one reference, or NULL. */
void *cpu_new(size_t size, void (*destroy)(void *record));

/* Both accept NULL. */
void *cpu_retain(void *record);
void cpu_release(void *record);

typedef struct ObjectType {
  const char *name;
  void (*close)(void *object); /* runs when the handle ends; may be NULL */
  void (*destroy)(void *object);
} ObjectType;

typedef struct Context Context;

typedef struct Object {
  Counted counted;
  const ObjectType *type;
  Context *context;
  void *handle;  /* NULL once closed */
  bool is_owned; /* ends with the object that it is part of, not by a call of its own */
  LIST_ENTRY(Object) siblings;
} Object;

/* A zeroed object whose handle holds its one reference, or NULL. */
void *cpu_open(const ObjectType *type, size_t size, Context *context);
void *cpu_open_part(const ObjectType *type, size_t size, Context *context);

/* Ends the handle and drops its reference. Accepts NULL and closed objects. */
void cpu_close(void *closing);

/* NULL unless `handle` is an open object of the type. */
void *cpu_find(const ObjectType *type, const void *handle);

#define FIND(variable, object_type, handle)                                                        \
  REQUIRE(((variable) = cpu_find(object_type, handle)), INVALID_HANDLE,                            \
          "no such %s: it was destroyed, or never made", (object_type)->name)

/* The whole of a Destroy call that has nothing to wait for. */
CUresult cpu_close_handle(const ObjectType *type, const void *handle);
