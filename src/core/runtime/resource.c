/* Counting resources, and choosing the moment to dispose of them. */
#include "core/runtime/resource.h"

#include "core/runtime/errand.h"
#include "core/runtime/failed_checks.h"

#include <stdlib.h>

/* How much may be put off for the sake of a busy device. A resource weighs its bytes and a fixed
 * amount, which bounds their number too. */
#define FIXED_WEIGHT ((size_t)1 << 20)
#define MAX_BLOCKING_WEIGHT (256 * FIXED_WEIGHT)
#define MAX_LAZY_WEIGHT (64 * FIXED_WEIGHT)

/* How many of the latest releases the device is taken to be still working on. */
enum { LIKELY_BUSY = 4 };

static size_t weight(const Resource *resource) {
  Range range = resource->range;
  return FIXED_WEIGHT + (range.end == WHOLE_RANGE.end ? 0 : range.end - range.begin);
}

void resource_init(Resource *resource, const ResourceType *type, Device *device) {
  *resource = (Resource){.type = type,
                         .device = device,
                         .history = &resource->own_history,
                         .range = WHOLE_RANGE,
                         .references = 1};
  list_append(&device->resources, &resource->link);
}

void resource_revive(Resource *resource) {
  resource->references = 1;
  list_append(&resource->device->resources, &resource->link);
}

static Resource *resource_at(Link *link) { return LIST_MEMBER(link, Resource, link); }

/* Of one that is in no list any more. */
void resource_dispose(Resource *resource) {
  /* What it holds may hold it in turn. */
  resource->references++;
  resource->disposed = resource->revoked = true;
  resource->type->dispose(resource);
  history_clear(&resource->own_history);
  if (--resource->references == 0) free(resource);
}

static bool is_unused(Resource *resource) {
  bool unused = false;
  runtime_defer(resource->device->runtime,
                history_query(resource->history, resource->range, ACCESS_WRITE, &unused));
  return unused;
}

static bool oldest_is_unused(const Link *list) {
  return !list_is_empty(list) && is_unused(resource_at(list->next));
}

static Resource *take_blocking(Device *device) {
  Resource *resource = resource_at(list_take_first(&device->retired_blocking));
  device->blocking_weight -= weight(resource);
  return resource;
}

void resources_sweep(Device *device) {
  if (device->runtime->recording) return;
  errands_run(device->runtime);
  while (oldest_is_unused(&device->retired))
    resource_dispose(resource_at(list_take_first(&device->retired)));

  if (list_is_empty(&device->retired_blocking)) return;
  bool due = device->blocking_weight > MAX_BLOCKING_WEIGHT;
  if (!due) runtime_defer(device->runtime, device_query(device, &due));
  while (due && oldest_is_unused(&device->retired_blocking))
    resource_dispose(take_blocking(device));
}

/* Others go on adding to a shared history, and their later work must not put off the disposal. */
static void leave_shared_history(Resource *resource) {
  if (resource->history != &resource->own_history &&
      history_copy(&resource->own_history, resource->history, resource->range))
    resource->history = &resource->own_history;
}

/* Returns whether the resource now waits for its turn. */
static bool drop_reference(Resource *resource) {
  if (--resource->references) return false;
  if (resource->own_history.serial && !resource->disposed)
    failed_checks_forget(resource->device->runtime, &resource->own_history);
  if (resource->disposed) {
    free(resource);
  } else if (resource->type->disposes_in_order) {
    list_remove(&resource->link);
    if (!resource->type->recycle || !resource->type->recycle(resource)) resource_dispose(resource);
  } else {
    Device *device = resource->device;
    bool blocks = !resource->type->never_blocks;
    leave_shared_history(resource);
    list_move(blocks ? &device->retired_blocking : &device->retired, &resource->link);
    if (blocks) device->blocking_weight += weight(resource);
    return true;
  }
  return false;
}

void resource_release(Resource *resource) {
  Device *device = resource->device;
  if (drop_reference(resource)) resources_sweep(device);
}

void resource_release_lazily(Resource *resource) {
  Device *device = resource->device;
  size_t added = weight(resource);
  if (!drop_reference(resource) || (device->lazy_weight += added) < MAX_LAZY_WEIGHT) return;
  device->lazy_weight = 0;
  /* One answer about a recent resource settles the older ones that its streams have used. */
  Link *recent = device->retired.previous;
  for (int i = 0; i < LIKELY_BUSY && recent != &device->retired; i++) recent = recent->previous;
  if (recent != &device->retired && !device->runtime->recording) is_unused(resource_at(recent));
  resources_sweep(device);
}

/* The retired, and then the newest first, as they may be built on older ones. */
static Resource *take_any(Device *device) {
  if (!list_is_empty(&device->retired_blocking)) return take_blocking(device);
  if (!list_is_empty(&device->retired)) return resource_at(list_take_first(&device->retired));
  return list_is_empty(&device->resources) ? NULL : resource_at(list_take_last(&device->resources));
}

void resources_dispose_all(Device *device) {
  Link spared;
  list_init(&spared);
  for (Resource *resource; (resource = take_any(device));) {
    if (resource->lasting_references)
      list_append(&spared, &resource->link);
    else
      resource_dispose(resource);
  }
  while (!list_is_empty(&spared)) list_append(&device->resources, list_take_last(&spared));
}
