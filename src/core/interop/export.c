/* The lives of exports. */
#include "core/interop/export.h"

#include "core/interop/host_stream.h"
#include "core/interop/loan.h"
#include "core/runtime/unwritten.h"

#include <stdlib.h>

static Runtime *runtime_of(const Export *exported) {
  return buffer_device(&exported->buffer)->runtime;
}

/* The caller has a reference to the runtime of its own. */
static void end_export(Export *exported) {
  Runtime *runtime = runtime_of(exported);
  Allocation *allocation = exported->buffer.allocation;
  allocation->resource.lasting_references--;
  if (allocation->parent) allocation->parent->lasting_references--;
  buffer_release(&exported->buffer);
  free(exported);
  runtime_release(runtime);
}

/* The exports that the closing of the state ends. */
typedef struct Acquired {
  Export *first;
} Acquired;

/* Their streams may be gone, so only a wait for everything covers the host's work on them. */
static void end_acquired(void *attachment, void *runtime) {
  (void)runtime;
  Acquired *acquired = attachment;
  for (Export *exported; (exported = acquired->first);) {
    acquired->first = exported->next;
    error_free(DEVICE_CALL(buffer_device(&exported->buffer), CtxSynchronize));
    end_export(exported);
  }
}

static const AttachmentType ACQUIRED = {sizeof(Acquired), {[ON_CLOSE] = end_acquired}};

Error *export_create(const Buffer *buffer, Access access, CUstream stream, size_t size,
                     Export **created) {
  Runtime *runtime = buffer_device(buffer)->runtime;
  TRY(runtime_refuse_in_recording(runtime, "hand a buffer to the host"));
  if (!attachment_get(&runtime->attachments, &ACQUIRED, runtime)) return error_no_memory();
  /* A host that may write may read too. */
  TRY(unwritten_admit((Use[]){buffer_use(buffer, ACCESS_READ)}, 1));
  TRY(host_stream_take_over(stream, buffer_use(buffer, access)));
  Export *exported = malloc(size);
  if (!exported) return error_no_memory();
  *exported = (Export){.buffer = *buffer, .access = access, .stream = stream};
  Allocation *allocation = exported->buffer.allocation = loan_memory(buffer->allocation);
  resource_retain(&allocation->resource);
  allocation->resource.lasting_references++;
  if (allocation->parent) allocation->parent->lasting_references++;
  runtime_retain(runtime);
  *created = exported;
  return NULL;
}

void export_acquire(Export *exported) {
  Acquired *acquired = attachment_find(runtime_of(exported)->attachments, &ACQUIRED);
  exported->next = acquired->first;
  acquired->first = exported;
}

Error *export_release(Runtime *runtime, const Export *exported, CUstream stream) {
  Acquired *acquired = attachment_find(runtime->attachments, &ACQUIRED);
  Export *none = NULL, **link = acquired ? &acquired->first : &none;
  while (*link && *link != exported) link = &(*link)->next;
  Export *found = *link;
  if (!found) return error_new("the array is not acquired from this state, or has been released");
  *link = found->next;
  Error *error = host_stream_hand_over(stream, buffer_use(&found->buffer, found->access));
  end_export(found);
  return error;
}

static Error *follow_last_use(const Export *exported) {
  Use use = buffer_use(&exported->buffer, ACCESS_WRITE);
  Operation wait = {.kind = OPERATION_MEMORY, .uses = &use, .use_count = 1};
  TRY(device_stream(use.resource->device, STREAM_FREES, &wait.stream));
  return QUEUE(&wait, StreamWaitEvent, wait.handle, exported->last_use, 0);
}

static void end_returned(Errand *ending) {
  Export *exported = LIST_MEMBER(ending, Export, ending);
  Device *device = buffer_device(&exported->buffer);
  if (exported->last_use) {
    Error *error = follow_last_use(exported);
    if (error) error_free(DEVICE_CALL(device, EventSynchronize, exported->last_use));
    error = error_first(error, DRIVER_CALL(device->driver, EventDestroy, exported->last_use));
    runtime_defer(device->runtime, error);
  }
  end_export(exported);
}

/* In the stream's own context. A stream under capture has run none of what it is given. */
static CUevent record_event(const Driver *driver, CUstream stream) {
  CUevent event = NULL;
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  if (driver->StreamIsCapturing(stream, &capture) || capture) return NULL;
  if (!driver->EventCreate(&event, CU_EVENT_DISABLE_TIMING) && !driver->EventRecord(event, stream))
    return event;
  if (event) driver->EventDestroy(event);
  driver->StreamSynchronize(stream);
  return NULL;
}

/* On another thread, the per-thread handle names another stream. The legacy stream waits for those
 * of all threads, but cannot be used while one of them is under capture. */
static CUstream seen_from_any_thread(const Driver *driver, CUstream stream) {
  CUstreamCaptureStatus capture;
  if (stream != CU_STREAM_PER_THREAD) return stream;
  return driver->StreamIsCapturing(CU_STREAM_LEGACY, &capture) ? stream : CU_STREAM_LEGACY;
}

/* Reads only what does not change while the device has an export. */
static CUevent mark_last_use(const Device *device, CUstream stream) {
  const Driver *driver = device->driver;
  CUcontext context = NULL, popped;
  CUevent event = NULL;
  if (driver->CtxPushCurrent(device->context)) return NULL;
  if (!driver->StreamGetCtx(stream, &context) && !driver->CtxPushCurrent(context)) {
    event = record_event(driver, seen_from_any_thread(driver, stream));
    driver->CtxPopCurrent(&popped);
  }
  driver->CtxPopCurrent(&popped);
  return event;
}

void export_return(Export *exported) {
  exported->last_use = mark_last_use(buffer_device(&exported->buffer), exported->stream);
  exported->ending.run = end_returned;
  errand_send(runtime_of(exported), &exported->ending);
}
