/* The bins of spare blocks. */
#include "core/spares.h"

#include "core/operation.h"

#include <stdlib.h>

/* Work on a larger block takes long enough to hide the driver's allocation. */
enum { LARGEST_BLOCK = 8 << 20, MAX_BYTES = 128 << 20, MAX_BLOCKS_IN_BIN = 1 << 16 };

static SpareBin *bin_for(const Stream *stream, size_t size) {
  uint64_t hash = (size + stream->serial) * 0x9e3779b97f4a7c15U;
  return &stream->device->spares.bins[(hash >> 32) % SPARE_BIN_COUNT];
}

Error *queue_pool_free(Stream *stream, CUdeviceptr block, const Use *use) {
  Operation release = {
      .kind = OPERATION_MEMORY, .stream = stream, .uses = use, .use_count = use != NULL};
  TRY(QUEUE(&release, MemFreeAsync, block, release.handle));
  stream->last_free = stream->queued;
  return NULL;
}

static void empty_bin(Device *device, SpareBin *bin) {
  for (size_t i = 0; i < bin->count; i++)
    runtime_defer(device->runtime, queue_pool_free(bin->stream, bin->blocks[i], NULL));
  device->spares.bytes -= bin->count * bin->size;
  free(bin->blocks);
  *bin = (SpareBin){0};
}

static bool grow(SpareBin *bin) {
  size_t capacity = bin->capacity ? 2 * bin->capacity : 16;
  CUdeviceptr *blocks =
      capacity > MAX_BLOCKS_IN_BIN ? NULL : realloc(bin->blocks, capacity * sizeof *blocks);
  if (!blocks) return false;
  bin->blocks = blocks;
  bin->capacity = capacity;
  return true;
}

bool spares_keep(Stream *stream, CUdeviceptr block, size_t size) {
  Device *device = stream->device;
  if (size > LARGEST_BLOCK) return false;
  if (device->driver->watches_memory && !device->spares.forced) return false;
  SpareBin *bin = bin_for(stream, size);
  if (device->spares.bytes + size > MAX_BYTES) spares_free(device, NULL);
  if (bin->stream != stream || bin->size != size) {
    empty_bin(device, bin);
    *bin = (SpareBin){.stream = stream, .size = size};
  }
  if (bin->count == bin->capacity && !grow(bin)) return false;
  bin->blocks[bin->count++] = block;
  device->spares.bytes += size;
  return true;
}

CUdeviceptr spares_take(Stream *stream, size_t size) {
  SpareBin *bin = bin_for(stream, size);
  if (bin->stream != stream || bin->size != size || !bin->count) return 0;
  stream->device->spares.bytes -= size;
  return bin->blocks[--bin->count];
}

void spares_free(Device *device, const Stream *stream) {
  for (SpareBin *bin = device->spares.bins; bin < device->spares.bins + SPARE_BIN_COUNT; bin++)
    if (bin->stream && (!stream || bin->stream == stream)) empty_bin(device, bin);
}
