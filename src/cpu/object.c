/* Reference counts and the table of handles. */
#include "cpu/object.h"

#include <search.h>
#include <stdlib.h>

#include "cpu/context.h"

/* Clear of the small numbers that name the default streams. */
enum { FIRST_HANDLE = 0x1000 };

static void *objects_by_handle;
static uint64_t handles_made;

void *cpu_new(size_t size, void (*destroy)(void *record)) {
  Counted *counted = calloc(1, size);
  if (counted) *counted = (Counted){1, destroy};
  return counted;
}

void *cpu_retain(void *record) {
  if (record) ((Counted *)record)->references++;
  return record;
}

void cpu_release(void *record) {
  Counted *counted = record;
  if (!counted || --counted->references) return;
  if (counted->destroy) counted->destroy(record);
  free(record);
}

static int compare_handles(const void *left, const void *right) {
  uintptr_t a = (uintptr_t)((const Object *)left)->handle;
  uintptr_t b = (uintptr_t)((const Object *)right)->handle;
  return (a > b) - (a < b);
}

void *cpu_open_part(const ObjectType *type, size_t size, Context *context) {
  Object *object = cpu_new(size, type->destroy);
  if (!object) return NULL;
  object->type = type;
  object->context = context;
  object->is_owned = true;
  object->handle = cpu_pointer(FIRST_HANDLE + handles_made++);
  if (tsearch(object, &objects_by_handle, compare_handles)) return object;
  free(object);
  return NULL;
}

void *cpu_open(const ObjectType *type, size_t size, Context *context) {
  Object *object = cpu_open_part(type, size, context);
  if (!object) return NULL;
  object->is_owned = false;
  LIST_INSERT_HEAD(&context->objects, object, siblings);
  return object;
}

void cpu_close(void *closing) {
  Object *object = closing;
  if (!object || !object->handle) return;
  tdelete(object, &objects_by_handle, compare_handles);
  object->handle = NULL;
  if (!object->is_owned) LIST_REMOVE(object, siblings);
  if (object->type->close) object->type->close(object);
  cpu_release(object);
}

void *cpu_find(const ObjectType *type, const void *handle) {
  Object key = {.handle = (void *)handle};
  Object **found = tfind(&key, &objects_by_handle, compare_handles);
  return found && (*found)->type == type ? *found : NULL;
}

CUresult cpu_close_handle(const ObjectType *type, const void *handle) {
  Object *object;
  FIND(object, type, handle);
  REQUIRE(!object->is_owned, INVALID_VALUE, "this %s cannot be destroyed by itself", type->name);
  cpu_close(object);
  return CUDA_SUCCESS;
}
