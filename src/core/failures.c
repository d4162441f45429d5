/* Each device's log of failures in Lua kernels, made when the first that can fail is launched. */
#include "core/failures.h"

#include "core/operation.h"
#include "core/string_list.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_VALUES = 8, MAX_FORMAT = 920, LAUNCH_SLOTS = 253, MAX_FILES = 256, NUMBER_SIZE = 32 };

/* These two match their namesakes in runtime.cuh. */
typedef struct Report {
  uint32_t thread[3];
  _Atomic uint32_t is_complete;
  uint32_t block[4];
  Origin origin;
  int64_t values[MAX_VALUES];
  char format[MAX_FORMAT];
} Report;

typedef struct Flags {
  CUdeviceptr report;
  uint32_t is_claimed, has_failed[LAUNCH_SLOTS];
} Flags;

typedef struct Pinned {
  Report report;
  Flags clear; /* what the device's flags are while nothing has failed */
} Pinned;

struct FailureLog {
  Resource resource;
  Pinned *pinned;
  CUdeviceptr flags;
  Strings files; /* those with launches in them; a launch gives its own by position, from 1 */
  size_t last_file;
  unsigned launch_count;
  bool is_told; /* the report has been raised, and threads may still be failing along with it */
};

/* As Lua writes a float, but always with a point. */
static void write_float(FILE *stream, double value) {
  char text[NUMBER_SIZE];
  snprintf(text, sizeof text, "%.14g", value);
  size_t whole = strspn(text, "-0123456789"), point = strcspn(text + whole, "0123456789ein");
  fprintf(stream, "%.*s%s%s", (int)whole, text, point ? "." : "",
          text[whole] ? text + whole + point : ".0");
}

static void write_message(FILE *stream, const Report *report) {
  size_t count = 0;
  const char *at = report->format, *end = at + strnlen(at, MAX_FORMAT);
  for (; at < end; at++) {
    if (*at != '%' || ++at == end || *at == '%' || count == MAX_VALUES) {
      fputc(at < end ? *at : '%', stream);
      continue;
    }
    int64_t integer = report->values[count++];
    double number;
    memcpy(&number, &integer, sizeof number);
    if (*at == 'f')
      write_float(stream, number);
    else if (*at == 'b')
      fputs(integer ? "true" : "false", stream);
    else
      fprintf(stream, "%" PRId64, integer);
  }
}

static void write_position(FILE *stream, const char *words, const uint32_t position[3],
                           uint32_t rank) {
  fprintf(stream, "%s %s", words, rank > 1 ? "{" : "");
  for (uint32_t axis = 0; axis < rank && axis < 3; axis++)
    fprintf(stream, "%s%" PRIu32, axis ? ", " : "", position[axis] + 1);
  if (rank > 1) fputc('}', stream);
}

static bool has_report(const FailureLog *log) {
  return log && log->pinned && !log->is_told &&
         atomic_load_explicit(&log->pinned->report.is_complete, memory_order_acquire);
}

static Error *describe(const FailureLog *log) {
  const Report *report = &log->pinned->report;
  char *text = NULL;
  size_t size;
  FILE *stream = open_memstream(&text, &size);
  if (!stream) return error_no_memory();
  write_message(stream, report);
  Origin origin = report->origin;
  write_position(stream, " (thread", report->thread, origin.rank);
  write_position(stream, " of block", report->block, origin.rank);
  if (origin.file > 0 && origin.file <= log->files.count)
    fprintf(stream, ", launched at %s:%" PRIu32, log->files.items[origin.file - 1], origin.line);
  fputc(')', stream);
  Error *error = fclose(stream) == 0 && text ? error_with_code(ERROR_IN_LUA_KERNEL, "%s", text)
                                             : error_no_memory();
  free(text);
  return error;
}

/* Launches on any stream may follow, so the copy is waited for. It is no part of a graph. */
static Error *clear(FailureLog *log) {
  Stream *stream;
  TRY(device_stream(log->resource.device, STREAM_HOST_READS, &stream));
  Operation copy = {.kind = OPERATION_MEMORY, .stream = stream};
  TRY(QUEUE(&copy, MemcpyAsync, log->flags, log->pinned->clear.report + offsetof(Pinned, clear),
            sizeof(Flags), copy.handle));
  TRY(stream_wait(stream, stream->queued));
  log->pinned->report.is_complete = 0;
  log->is_told = false;
  return NULL;
}

static void dispose(Resource *resource) {
  FailureLog *log = (FailureLog *)resource;
  Device *device = resource->device;
  if (has_report(log)) runtime_defer(device->runtime, describe(log));
  if (log->flags) runtime_defer(device->runtime, DEVICE_CALL(device, MemFree, log->flags));
  if (log->pinned) runtime_defer(device->runtime, DEVICE_CALL(device, MemFreeHost, log->pinned));
  strings_free(&log->files);
  if (device->failures != log) return;
  device->failures = NULL;
  resource_release(resource);
}

static Error *allocate(FailureLog *log) {
  Device *device = log->resource.device;
  void *host = NULL;
  TRY(DEVICE_CALL(device, MemHostAlloc, &host, sizeof(Pinned),
                  CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP));
  log->pinned = memset(host, 0, sizeof(Pinned));
  TRY(DEVICE_CALL(device, MemHostGetDevicePointer, &log->pinned->clear.report, host, 0));
  TRY(DEVICE_CALL(device, MemAlloc, &log->flags, sizeof(Flags)));
  return clear(log);
}

static Error *open_log(Device *device) {
  static const ResourceType TYPE = {.name = "log of kernel errors", .dispose = dispose};
  FailureLog *log = calloc(1, sizeof *log);
  if (!log) return error_no_memory();
  resource_init(&log->resource, &TYPE, device);
  Error *error = allocate(log);
  if (error)
    resource_release(&log->resource);
  else
    device->failures = log;
  return error;
}

/* Past MAX_FILES, a message goes without the place of its launch. */
static Error *find_file(FailureLog *log, const char *file) {
  Strings *files = &log->files;
  if (log->last_file > 0 && strcmp(files->items[log->last_file - 1], file) == 0) return NULL;
  for (log->last_file = files->count; log->last_file > 0; log->last_file--)
    if (strcmp(files->items[log->last_file - 1], file) == 0) return NULL;
  if (files->count == MAX_FILES) return NULL;
  TRY(strings_add(files, "%s", file));
  log->last_file = files->count;
  return NULL;
}

Error *failures_reset(Device *device) {
  if (!device->failures || !device->failures->is_told || device->runtime->recording) return NULL;
  TRY(device_synchronize(device));
  return clear(device->failures);
}

Error *failures_arm(Device *device, const char *file, int line, Failures *failures) {
  if (!device->failures) TRY(open_log(device));
  FailureLog *log = device->failures;
  if (log->is_told) TRY(failures_reset(device));
  if (file) TRY(find_file(log, file));
  failures->flags = log->flags;
  failures->origin = (Origin){.slot = (uint8_t)(log->launch_count++ % LAUNCH_SLOTS),
                              .rank = 1,
                              .file = file ? (uint16_t)log->last_file : 0,
                              .line = (uint32_t)line};
  return NULL;
}

Error *failures_take(Device *device) {
  if (!has_report(device->failures) || device->runtime->recording) return NULL;
  device->failures->is_told = true;
  return describe(device->failures);
}
