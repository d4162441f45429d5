/* The JSON of a trace. Numbers are printed as integers, which no locale changes. */
#include "core/profile/trace.h"

#include "core/base/file.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A byte of a name takes at most six. */
enum { BUFFER_SIZE = 64 << 10, MAX_EVENT_SIZE = 6 * (MAX_NAME_BYTES + PLACE_SOURCE_SIZE) + 512 };

/* A device is shown as a process, and a stream as a thread. */
enum { HOST_ID = 1, FIRST_DEVICE_ID = 2, FIRST_STREAM_ID = 100 };

static const char *const STREAM_NAMES[STREAM_ROLE_COUNT] = {[STREAM_MAIN] = "main stream",
                                                            [STREAM_UPLOAD] = "upload stream",
                                                            [STREAM_DOWNLOAD] = "download stream",
                                                            [STREAM_HOST_READS] = "host reads"};

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd" /* U+FFFD */

struct Trace {
  File *file;
  Error *error;
  uint64_t origin, span_count, numbered_streams;
  size_t written, used;
  char buffer[BUFFER_SIZE];
};

static void flush(Trace *trace) {
  if (!trace->error)
    trace->error =
        file_write(&(FilePart){.file = trace->file}, trace->written, trace->buffer, trace->used);
  trace->written += trace->used;
  trace->used = 0;
}

PRINTF_LIKE(2) static void put(Trace *trace, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  trace->used +=
      (size_t)vsnprintf(trace->buffer + trace->used, BUFFER_SIZE - trace->used, format, arguments);
  va_end(arguments);
}

/* The length of the well-formed UTF-8 character that starts the text, or 0. */
static size_t character_size(const unsigned char *text, size_t size) {
  static const uint32_t LEAST[] = {0, 0, 0x80, 0x800, 0x10000};
  if (*text < 0x80) return 1;
  size_t length = *text < 0xc0 || *text > 0xf4 ? 0 : *text < 0xe0 ? 2 : *text < 0xf0 ? 3 : 4;
  if (length == 0 || length > size) return 0;
  uint32_t code = *text & (0x7fU >> length);
  for (size_t i = 1; i < length; i++) {
    if ((text[i] & 0xc0) != 0x80) return 0;
    code = code << 6 | (text[i] & 0x3fU);
  }
  bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  return code >= LEAST[length] && code <= 0x10ffff && !is_surrogate ? length : 0;
}

/* Two rules beyond JSON's are for Perfetto. It refuses a trace in which a string ends in \\, and it
 * shows a \u escape as written, so that is the last resort. */
static void put_escaped(Trace *trace, Bytes text) {
  const unsigned char *at = (const unsigned char *)text.data, *end = at + text.size;
  for (size_t size; at < end; at += size ?: 1) {
    size = character_size(at, (size_t)(end - at));
    if (size == 0) {
      put(trace, REPLACEMENT_CHARACTER);
    } else if (*at == '"' || (*at == '\\' && at + 1 < end)) {
      put(trace, "\\%c", *at);
    } else if (*at < ' ' || *at == '\\') {
      put(trace, "\\u%04x", *at);
    } else {
      memcpy(trace->buffer + trace->used, at, size);
      trace->used += size;
    }
  }
}

static void put_microseconds(Trace *trace, const char *key, uint64_t nanoseconds) {
  put(trace, ",\"%s\":%" PRIu64 ".%03" PRIu64, key, nanoseconds / 1000, nanoseconds % 1000);
}

static void begin_event(Trace *trace, char phase, int process, uint64_t thread) {
  bool is_first = trace->written + trace->used == 0;
  if (trace->used + MAX_EVENT_SIZE > BUFFER_SIZE) flush(trace);
  put(trace, "%s\n{\"ph\":\"%c\",\"pid\":%d,\"tid\":%" PRIu64,
      is_first ? "{\"traceEvents\":[" : ",", phase, process, thread);
}

static void put_names(Trace *trace, int process, const char *process_name, uint64_t thread,
                      const char *thread_name) {
  begin_event(trace, 'M', process, thread);
  put(trace, ",\"name\":\"process_name\",\"args\":{\"name\":\"%s\"}}", process_name);
  begin_event(trace, 'M', process, thread);
  put(trace, ",\"name\":\"thread_name\",\"args\":{\"name\":\"%s\"}}", thread_name);
}

static void finish_span(Trace *trace, const Measurement *span, uint64_t time) {
  const Site *site = span->site;
  put_microseconds(trace, "ts", time > trace->origin ? time - trace->origin : 0);
  put(trace, ",\"cat\":\"%s\",\"name\":\"", site->kind);
  put_escaped(trace, site->name);
  put(trace, "\",\"args\":{\"source\":\"");
  put_escaped(trace, bytes_of(site->place.source));
  put(trace, "\",\"line\":%d", site->place.line);
  if (span->bytes) put(trace, ",\"bytes\":%" PRIu64, span->bytes);
  put(trace, "}}");
}

static void put_span(Trace *trace, const Measurement *span, int process, uint64_t thread) {
  begin_event(trace, 'X', process, thread);
  put_microseconds(trace, "dur", span->nanoseconds);
  finish_span(trace, span, span->start);
}

Error *trace_open(const char *path, uint64_t origin, Trace **result) {
  Trace *trace = calloc(1, sizeof *trace);
  if (!trace) return error_no_memory();
  Error *error = file_begin_replacing(path, &trace->file);
  if (error) {
    free(trace);
    return error_prefix(error, "cannot write the trace '%s'", path);
  }
  trace->origin = origin;
  put_names(trace, HOST_ID, "host", HOST_ID, "script");
  *result = trace;
  return NULL;
}

void trace_add_track(Trace *trace, const Stream *stream) {
  if (trace->span_count >= MAX_TRACE_SPANS) return;
  const Device *device = stream->device;
  char device_name[32], numbered[32];
  snprintf(device_name, sizeof device_name, "device %d", device->ordinal);
  StreamRole role = stream_role(stream);
  const char *name = role < STREAM_ROLE_COUNT && STREAM_NAMES[role] ? STREAM_NAMES[role] : numbered;
  if (name == numbered)
    snprintf(numbered, sizeof numbered, "stream %" PRIu64, ++trace->numbered_streams);
  put_names(trace, FIRST_DEVICE_ID + device->ordinal, device_name, FIRST_STREAM_ID + stream->serial,
            name);
}

void trace_add_device_span(Trace *trace, const Measurement *span, const Stream *stream) {
  if (trace->span_count++ >= MAX_TRACE_SPANS) return;
  put_span(trace, span, FIRST_DEVICE_ID + stream->device->ordinal,
           FIRST_STREAM_ID + stream->serial);
}

void trace_add_host_span(Trace *trace, const Measurement *span, bool is_nested) {
  if (trace->span_count++ >= MAX_TRACE_SPANS) return;
  if (is_nested) {
    put_span(trace, span, HOST_ID, HOST_ID);
    return;
  }
  for (const char *phase = "be"; *phase; phase++) {
    begin_event(trace, *phase, HOST_ID, HOST_ID);
    /* Perfetto takes a plain "id" as global, and shows its span apart from the host. */
    put(trace, ",\"id2\":{\"local\":\"0x%" PRIx64 "\"}", trace->span_count);
    finish_span(trace, span, span->start + (*phase == 'e' ? span->nanoseconds : 0));
  }
}

uint64_t trace_dropped_spans(const Trace *trace) {
  return trace->span_count > MAX_TRACE_SPANS ? trace->span_count - MAX_TRACE_SPANS : 0;
}

Error *trace_commit(Trace *trace) {
  put(trace, "\n],\"displayTimeUnit\":\"ns\"}\n");
  flush(trace);
  Error *error = trace->error ?: file_commit(trace->file);
  trace->error = NULL;
  return error_prefix(error, "cannot write the trace '%s'", trace->file->path);
}

void trace_free(Trace *trace) {
  if (!trace) return;
  error_free(trace->error);
  file_close(trace->file);
  free(trace);
}
