/* The events around operations, and how they become times on the host's clock. */
#include "core/profile/stopwatch.h"

#include "core/base/integers.h"
#include "core/profile/gate.h"
#include "core/profile/profile.h"
#include "core/runtime/wait.h"

#include <stdlib.h>

/* Events take room in the driver's queue, and a full queue blocks the host: for good, if the stream
 * waits for a flag that the script has yet to set. So a stream has a limited number of laps under
 * way. At the limit the host waits for the oldest, and if that takes too long, goes on untimed. */
enum { MAX_LAPS = 128 };

/* Behind so many laps the stream cannot run dry during a launch, and needs no gate. */
enum { BACKLOG_LAPS = 16 };

enum { CALIBRATION_RUNS = 8 };

/* In nanoseconds. */
enum { LAP_PATIENCE = 1000000000, IDLE_PATIENCE = 250000000 };

/* An operation's observation. */
typedef struct Lap {
  struct Lap *next;
  CUevent start, stop;
  /* A launch that outlasts its gate, as one that loads code does, starts about when the call
   * returns. This event, on an idle stream, then marks that moment. */
  CUevent late_start;
  bool is_started, is_gated, is_late;
  uint64_t start_time; /* on the host's clock: the start event was stamped no earlier */
  Measurement measurement;
} Lap;

/* A stream's observation: its laps that are under way, the oldest first. */
typedef struct Lane {
  Link link;
  Stream *stream; /* held */
  Lap *first, *last;
  size_t count;
  bool is_stalled;
  uint64_t end; /* of the last lap that was collected */
  uint64_t introduced;
} Lane;

typedef struct Stopwatch {
  Link lanes;
  Lap *spare_laps;
  /* The start of the last lap that was collected, and its time on the host's clock. Stepping from
   * lap to lap keeps the driver's single-precision milliseconds exact enough. */
  CUevent anchor;
  int64_t anchor_time; /* 0 before the first */
  Gate gate;
  bool wants_gate, has_waited_for_idle;
  int64_t overhead; /* what two events measure with nothing between them */
} Stopwatch;

static const AttachmentType STOPWATCH;

/* NULL until work on the device is first profiled. */
static Stopwatch *stopwatch_of(const Device *device) {
  return attachment_find(device->attachments, &STOPWATCH);
}

static Error *create_event(Device *device, CUevent *event) {
  return *event ? NULL : DEVICE_CALL(device, EventCreate, event, CU_EVENT_DEFAULT);
}

static Error *create_events(Device *device, Lap *lap) {
  TRY(create_event(device, &lap->start));
  TRY(create_event(device, &lap->stop));
  return create_event(device, &lap->late_start);
}

static void destroy_event(Device *device, CUevent event) {
  if (event) error_free(DEVICE_CALL(device, EventDestroy, event));
}

static void keep_lap(Stopwatch *watch, Lap *lap) {
  lap->next = watch->spare_laps;
  watch->spare_laps = lap;
}

static Lap *take_lap(Device *device) {
  Stopwatch *watch = stopwatch_of(device);
  Lap *lap = watch->spare_laps ?: calloc(1, sizeof *lap);
  if (!lap) return NULL;
  watch->spare_laps = lap->next;
  *lap = (Lap){.start = lap->start, .stop = lap->stop, .late_start = lap->late_start};
  Error *error = create_event(device, &watch->anchor) ?: create_events(device, lap);
  if (!error) return lap;
  error_free(error);
  keep_lap(watch, lap);
  return NULL;
}

/* Unlike a query, this neither starts deferred work nor uses up the news of a fault. */
static CUresult elapsed(const Device *device, CUevent start, CUevent stop, int64_t *nanoseconds) {
  float milliseconds = 0;
  CUresult result = device->driver->EventElapsedTime(&milliseconds, start, stop);
  *nanoseconds = (int64_t)((double)milliseconds * 1e6);
  return result;
}

/* Nothing starts before it is queued, so each lap on an idle stream corrects the anchor's time. */
static int64_t place_start(Device *device, Lap *lap) {
  Stopwatch *watch = stopwatch_of(device);
  int64_t step = 0;
  if (watch->anchor_time) elapsed(device, watch->anchor, lap->start, &step);
  watch->anchor_time = larger(watch->anchor_time + step, (int64_t)lap->start_time);
  CUevent previous = watch->anchor;
  watch->anchor = lap->start;
  lap->start = previous;
  return watch->anchor_time;
}

static void report_lap(Lane *lane, Lap *lap, int64_t length) {
  Device *device = lane->stream->device;
  int64_t delay = 0;
  if (lap->is_late) elapsed(device, lap->start, lap->late_start, &delay);
  delay = larger(delay, 0);
  int64_t start = place_start(device, lap) + smaller(delay, length);
  Measurement *measurement = &lap->measurement;
  measurement->start = (uint64_t)larger(start, (int64_t)lane->end);
  measurement->nanoseconds = (uint64_t)larger(length - delay - stopwatch_of(device)->overhead, 0);
  lane->end = measurement->start + measurement->nanoseconds;
  profiler_add_time(lane->stream, &lane->introduced, measurement);
}

static void drop_first_lap(Lane *lane) {
  Lap *lap = lane->first;
  lane->first = lap->next;
  lane->count--;
  lane->is_stalled = false;
  keep_lap(stopwatch_of(lane->stream->device), lap);
}

static void collect_lane(Lane *lane) {
  Device *device = lane->stream->device;
  if (!lane->first) return;
  Error *error = device_enter(device);
  while (!error && lane->first) {
    int64_t length;
    CUresult result = elapsed(device, lane->first->start, lane->first->stop, &length);
    if (result == CUDA_ERROR_NOT_READY) break;
    if (result == CUDA_SUCCESS) report_lap(lane, lane->first, length);
    drop_first_lap(lane);
  }
  error_free(error ?: device_leave(device, CUDA_SUCCESS, NULL));
}

static void free_lane(Lane *lane) {
  while (lane->first) drop_first_lap(lane);
  list_remove(&lane->link);
  lane->stream->observation = NULL;
  stream_release(lane->stream);
  free(lane);
}

/* Lanes take turns, so that those of closed streams go at least as fast as new ones come. */
static void tend_lanes(Stopwatch *watch) {
  for (int turn = 0; turn < 2 && !list_is_empty(&watch->lanes); turn++) {
    Lane *lane = LIST_MEMBER(watch->lanes.next, Lane, link);
    list_move(&watch->lanes, &lane->link);
    collect_lane(lane);
    if (lane->stream->closed && !lane->first) free_lane(lane);
  }
}

static Lane *lane_of(Stream *stream) {
  if (stream->observation) return stream->observation;
  tend_lanes(stopwatch_of(stream->device));
  Lane *lane = stream->observation = calloc(1, sizeof *lane);
  if (!lane) return NULL;
  lane->stream = stream;
  stream_retain(stream);
  list_append(&stopwatch_of(stream->device)->lanes, &lane->link);
  return lane;
}

/* False when it is time to stop waiting. An interrupt is raised by its own hook. */
static bool keeps_waiting(Runtime *runtime, Error *error, uint64_t start, uint64_t patience) {
  runtime_defer(runtime, error);
  if (error || clock_nanoseconds() - start >= patience) return false;
  Error *interrupt = wait_pause(runtime, start);
  error_free(interrupt);
  return !interrupt;
}

static bool make_room(Lane *lane) {
  Device *device = lane->stream->device;
  collect_lane(lane);
  for (uint64_t start = clock_nanoseconds(); lane->count == MAX_LAPS && !lane->is_stalled;) {
    /* Asking for the last lap lets a device that defers its work do all of them in one go. */
    Error *error = milestone_query(device, (Milestone){lane->last->stop, NULL}, &(bool){false});
    lane->is_stalled = !keeps_waiting(device->runtime, error, start, LAP_PATIENCE);
    collect_lane(lane);
  }
  return lane->count < MAX_LAPS;
}

/* A lap with no work in it, behind the gate. */
static CUresult run_empty_lap(Device *device, const Lap *lap, CUstream stream, int64_t *length) {
  const Driver *driver = device->driver;
  Gate *gate = &stopwatch_of(device)->gate;
  CUresult result = gate_hold(gate, driver, stream);
  if (!result) result = driver->EventRecord(lap->start, stream);
  if (!result) result = driver->EventRecord(lap->stop, stream);
  gate_open(gate);
  if (!result) result = driver->EventSynchronize(lap->stop);
  return result ?: elapsed(device, lap->start, lap->stop, length);
}

static Error *measure_overhead(Device *device, const Lap *lap) {
  Stream *idle;
  TRY(device_stream(device, STREAM_HOST_READS, &idle));
  TRY(device_enter(device));
  CUresult result = CUDA_SUCCESS;
  int64_t least = INT64_MAX, length = 0;
  for (int run = 0; !result && run < CALIBRATION_RUNS; run++) {
    result = run_empty_lap(device, lap, idle->handle, &length);
    least = smaller(least, length);
  }
  if (!result) stopwatch_of(device)->overhead = least;
  return device_leave(device, result, "cuLaunchKernel");
}

/* Loading can wait for running kernels, and one of them may be waiting for the script. */
static void load_gate_if_idle(Device *device, const Lap *lap) {
  Stopwatch *watch = stopwatch_of(device);
  uint64_t start = clock_nanoseconds(), patience = watch->has_waited_for_idle ? 0 : IDLE_PATIENCE;
  watch->has_waited_for_idle = true;
  for (bool idle = false; !idle;) {
    Error *error = device_query(device, &idle);
    if ((error || !idle) && !keeps_waiting(device->runtime, error, start, patience)) return;
  }
  watch->wants_gate = false;
  Error *error = gate_load(&watch->gate, device) ?: measure_overhead(device, lap);
  if (error) gate_unload(&watch->gate, device);
  error_free(error);
}

/* Our events and our gate must not end up in the host's graph. */
static bool is_captured_by_host(const Stream *stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  if (stream->foreign)
    error_free(DEVICE_CALL(stream->device, StreamIsCapturing, stream->handle, &status));
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

void stopwatch_prepare(Operation *operation) {
  Device *device = operation->stream->device;
  if (is_captured_by_host(operation->stream)) return;
  Stopwatch *watch = attachment_get(&device->attachments, &STOPWATCH, device);
  Lane *lane = watch ? lane_of(operation->stream) : NULL;
  operation->observation = lane && make_room(lane) ? take_lap(device) : NULL;
  if (operation->observation && watch->wants_gate)
    load_gate_if_idle(device, operation->observation);
}

void stopwatch_start(Operation *operation) {
  Lap *lap = operation->observation;
  if (!lap) return;
  const Device *device = operation->stream->device;
  const Lane *lane = operation->stream->observation;
  Gate *gate = &stopwatch_of(device)->gate;
  /* A copy needs no multiprocessor, and must not wait for one. */
  if (gate->function && operation->kind == OPERATION_KERNEL && lane->count < BACKLOG_LAPS) {
    uint64_t before = clock_nanoseconds();
    /* Under CUDA_LAUNCH_BLOCKING the gate has come and gone when its launch returns. */
    lap->is_gated = gate_hold(gate, device->driver, operation->handle) == CUDA_SUCCESS &&
                    clock_nanoseconds() - before < GATE_TIMEOUT;
  }
  lap->start_time = clock_nanoseconds();
  lap->is_started = device->driver->EventRecord(lap->start, operation->handle) == CUDA_SUCCESS;
}

void stopwatch_stop(Operation *operation, bool was_queued) {
  Device *device = operation->stream->device;
  Lap *lap = operation->observation;
  operation->observation = NULL;
  if (lap && lap->is_gated && clock_nanoseconds() - lap->start_time > GATE_TIMEOUT)
    lap->is_late = device->driver->EventRecord(
                       lap->late_start, device->streams[STREAM_HOST_READS]->handle) == CUDA_SUCCESS;
  bool is_timed = was_queued && lap && lap->is_started &&
                  device->driver->EventRecord(lap->stop, operation->handle) == CUDA_SUCCESS;
  if (lap && stopwatch_of(device)->gate.function) gate_open(&stopwatch_of(device)->gate);

  Measurement measurement = was_queued ? profiler_count(operation) : (Measurement){0};
  if (is_timed) {
    Lane *lane = operation->stream->observation;
    lap->measurement = measurement;
    *(lane->first ? &lane->last->next : &lane->first) = lap;
    lane->last = lap;
    lane->count++;
  } else if (lap) {
    keep_lap(stopwatch_of(device), lap);
  }
}

Error *stopwatch_wait(Device *device, uint64_t serial) {
  if (!stopwatch_of(device)) return NULL;
  LIST_EACH (link, &stopwatch_of(device)->lanes) {
    const Lane *lane = LIST_MEMBER(link, Lane, link);
    if (lane->first && lane->last->measurement.serial > serial)
      TRY(milestone_wait(device, (Milestone){lane->last->stop, NULL}));
  }
  return NULL;
}

void stopwatch_collect(Device *device) {
  if (!stopwatch_of(device)) return;
  LIST_EACH (link, &stopwatch_of(device)->lanes) collect_lane(LIST_MEMBER(link, Lane, link));
}

void stopwatch_clear(Device *device) {
  Stopwatch *watch = stopwatch_of(device);
  if (!watch) return;
  LIST_EACH (link, &watch->lanes) free_lane(LIST_MEMBER(link, Lane, link));
  for (Lap *lap; (lap = watch->spare_laps); free(lap)) {
    watch->spare_laps = lap->next;
    destroy_event(device, lap->start);
    destroy_event(device, lap->stop);
    destroy_event(device, lap->late_start);
  }
  watch->anchor_time = 0;
  watch->has_waited_for_idle = false;
}

static void open_stopwatch(void *attachment, void *device) {
  Stopwatch *watch = attachment;
  list_init(&watch->lanes);
  /* Deferred work is all queued before any of it runs, which leaves no gap to close. */
  watch->wants_gate = !((Device *)device)->driver->defers_work;
}

static void close_stopwatch(void *attachment, void *device) {
  Stopwatch *watch = attachment;
  stopwatch_collect(device);
  stopwatch_clear(device);
  destroy_event(device, watch->anchor);
  gate_unload(&watch->gate, device);
}

static const AttachmentType STOPWATCH = {
    sizeof(Stopwatch), {[ON_ATTACH] = open_stopwatch, [ON_CLOSE] = close_stopwatch}};
