/* Hands notices from the driver's threads to the runtime's own. */
#pragma once

#include "core/runtime/operation.h"

typedef struct CallbackQueue CallbackQueue;

typedef struct Notice {
  int64_t token;
  Device *device;
  CUresult result; /* the stream's state when it got there */
} Notice;

MUST_CHECK Error *callback_queue_create(CallbackQueue **queue);

/* Notices that the driver still owes keep the queue alive. */
void callback_queue_release(CallbackQueue *queue);

/* Readable exactly while a notice is due. */
int callback_queue_descriptor(const CallbackQueue *queue);

/* Asks for a notice once the stream has done its work so far, or has faulted. */
MUST_CHECK Error *callback_queue_add(CallbackQueue *queue, Stream *stream, int64_t token);

size_t callback_queue_due(CallbackQueue *queue);

/* Takes the oldest due notice, if there is one. */
bool callback_queue_take(CallbackQueue *queue, Notice *notice);

/* After a fatal fault the driver delivers what it owes a moment later; this waits for that. */
void callback_queue_settle(CallbackQueue *queue);
