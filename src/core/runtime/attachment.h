/* What the folders above keep for a device or a runtime, which knows nothing of it but its hooks.
 *
 *   static const AttachmentType STAGING = {sizeof(Staging), {[ON_CLOSE] = release}};
 *   Staging *staging = attachment_get(&device->attachments, &STAGING, device); */
#pragma once

#include <stddef.h>

typedef enum Occasion {
  ON_ATTACH, /* it is new, and zeroed */
  ON_TRIM,   /* its device is about to give back the memory that no resource holds */
  /* Its owner closes, and has yet to dispose of its resources. A device is idle by then, and frees
   * its attachments next. A runtime keeps them until its last release. */
  ON_CLOSE,
  ON_DEVICE_CLOSE, /* one of its runtime's devices is about to */
  OCCASION_COUNT
} Occasion;

typedef struct AttachmentType {
  size_t size;
  /* Each is optional. `owner` is the Device or the Runtime. */
  void (*hooks[OCCASION_COUNT])(void *attachment, void *owner);
} AttachmentType;

/* A list with at most one of each type. */
typedef struct Attachment {
  const AttachmentType *type;
  struct Attachment *next;
  max_align_t contents[];
} Attachment;

/* NULL if there is none. */
static inline void *attachment_find(Attachment *list, const AttachmentType *type) {
  while (list && list->type != type) list = list->next;
  return list ? list->contents : NULL;
}

/* The slow half of attachment_get. */
void *attachment_add(Attachment **list, const AttachmentType *type, void *owner);

/* Makes it the first time. NULL without memory. */
static inline void *attachment_get(Attachment **list, const AttachmentType *type, void *owner) {
  return attachment_find(*list, type) ?: attachment_add(list, type, owner);
}

/* Runs the hooks, the newest attachment's first. */
void attachments_notify(Attachment *list, Occasion occasion, void *owner);

void attachments_free(Attachment **list);
