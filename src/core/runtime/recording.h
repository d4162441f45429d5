/* Recording queued work into a CUDA graph.
 *
 * No stream of the script is ever captured. Each hands its work to a stand-in, which forks from the
 * start of the graph and is joined at its end. So allocations and frees go on as usual on the real
 * streams, a host's stream is left alone, and a failed recording can spoil none of them. */
#pragma once

#include "core/runtime/operation.h"

/* What a graph reads and writes. Each entry holds a reference to its resource. */
typedef struct UseList {
  Use *uses;
  size_t count, capacity;
  bool crosses_devices; /* some work is on another device than what it uses */
  Mailbox *mailboxes;   /* held: one for each device on which a kernel can fail */
} UseList;

void use_list_release(UseList *list);

/* Sets runtime->recording. */
MUST_CHECK Error *recording_begin(Device *device);

/* Always ends the recording. On success the caller owns `graph` and `uses`. */
MUST_CHECK Error *recording_end(Runtime *runtime, CUgraph *graph, UseList *uses);

/* A number that tells this recording from all others, or 0 outside one. */
uint64_t recording_serial(const Runtime *runtime);

/* Where the list of the graph's mailboxes starts. */
Mailbox **recording_mailboxes(Recording *recording);

/* Replaces a stream with its stand-in. */
MUST_CHECK Error *recording_stand_in(Recording *recording, Stream **stream);

/* Adds a use to the graph's own, and gives the history that orders it within the graph. */
MUST_CHECK Error *recording_hold(Stream *stand_in, Use use, History **history);
