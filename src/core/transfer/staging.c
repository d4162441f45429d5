/* Each device's staging memory, made on first use: pinning memory takes milliseconds. */
#include "core/transfer/staging.h"

#include "core/runtime/failed_checks.h"

enum { RING_SIZE = 2 * STAGING_SMALL_LIMIT, RING_ALIGNMENT = 256 };

typedef struct Staging {
  Allocation *small, *bulk;
  size_t cursors[2]; /* in the two rings of `small`, by Access */
  size_t next_slot;
} Staging;

static void release(void *attachment, void *device) {
  (void)device;
  Staging staging = *(Staging *)attachment;
  *(Staging *)attachment = (Staging){0};
  if (staging.small) resource_release(&staging.small->resource);
  if (staging.bulk) resource_release(&staging.bulk->resource);
}

static const AttachmentType STAGING = {sizeof(Staging),
                                       {[ON_TRIM] = release, [ON_CLOSE] = release}};

Error *staging_small(const Buffer *like, Device *device, Access access, Buffer *staged) {
  Staging *staging = attachment_get(&device->attachments, &STAGING, device);
  if (!staging) return error_no_memory();
  size_t bytes = 0, *cursor = &staging->cursors[access];
  if (!staging->small)
    TRY(allocation_create_staging(device, (size_t)2 * RING_SIZE, &staging->small));
  TRY(buffer_lay_out(staged, like->dtype, &like->shape, 0, &bytes));
  failed_checks_forget(device->runtime, staging->small->resource.history);
  if (*cursor + bytes > RING_SIZE) *cursor = 0;
  staged->allocation = staging->small;
  staged->address = staging->small->resource.range.begin + (size_t)access * RING_SIZE + *cursor;
  buffer_refresh(staged);
  *cursor += bytes + (-bytes % RING_ALIGNMENT);
  return NULL;
}

Error *staging_slots(Device *device, size_t kept, Buffer *slots, size_t *first) {
  Staging *staging = attachment_get(&device->attachments, &STAGING, device);
  if (!staging) return error_no_memory();
  Shape shape = {1, {(int64_t)STAGING_SLOT_COUNT * STAGING_SLOT_SIZE}};
  size_t bytes = 0;
  TRY(buffer_lay_out(slots, DTYPE_UINT8, &shape, 0, &bytes));
  if (!staging->bulk) TRY(allocation_create_staging(device, bytes, &staging->bulk));
  failed_checks_forget(device->runtime, staging->bulk->resource.history);
  buffer_attach(slots, staging->bulk);
  *first = staging->next_slot;
  staging->next_slot += kept;
  return NULL;
}
