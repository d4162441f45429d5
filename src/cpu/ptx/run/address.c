/* Turns a kernel's addresses into the host's, and refuses every one that is not the kernel's to
 * use. One lane's address is looked up; the lanes that fall in the same span then pass together. */
#include <cuda.h>
#include <inttypes.h>

#include "cpu/ptx/run/machine.h"
#include "cpu/ptx/run/vector.h"

enum { NEARBY_BYTES = 1 << 26 };

typedef struct Request {
  Warp *warp;
  uint32_t lane;
  Access access;
  uint64_t address; /* generic */
} Request;

static bool holds(const Span *span, uint64_t address) { return address - span->base < span->size; }

static uint64_t distance(const Span *span, uint64_t address) {
  if (holds(span, address)) return 0;
  return address < span->base ? span->base - address : address - span->base - span->size + 1;
}

static void keep_nearer(Span *best, Span other, uint64_t address) {
  if (!best->base || distance(&other, address) < distance(best, address)) *best = other;
}

static bool refuse(const Request *request, int code, Error *cause) {
  Error *error = error_with_code(code, "%u-byte %s %s", request->access.size,
                                 request->access.writes ? "write" : "read", cause->message);
  error_free(cause);
  warp_fail(request->warp, request->lane, error);
  return false;
}

static bool refuse_because(const Request *request, const char *cause) {
  return refuse(request, CUDA_ERROR_ILLEGAL_ADDRESS,
                error_new("at 0x%" PRIx64 " %s", request->address, cause));
}

static bool out_of_bounds(const Request *request, const Span *span, const char *kind) {
  const char *name = span->name, *quote = name ? "'" : "";
  return refuse(request, CUDA_ERROR_ILLEGAL_ADDRESS,
                error_new("is out of bounds, at offset %" PRId64
                          " of %s%s%s%s%s, which has %" PRIu64 " bytes",
                          (int64_t)(request->address - span->base), kind, name ? " " : "", quote,
                          name ? name : "", quote, span->size));
}

static bool check_bounds(const Request *request, const Span *span, const char *kind) {
  if (!holds(span, request->address) || !holds(span, request->address + request->access.size - 1))
    return out_of_bounds(request, span, kind);
  if (request->access.writes && !span->writable)
    return refuse_because(request, "is to read-only memory");
  return true;
}

static bool find_shared(const Request *request, Span *span) {
  const Grid *grid = request->warp->grid;
  const Kernel *kernel = grid->kernel;
  uint64_t window = WINDOW(SPACE_SHARED), address = request->address;
  const char *kind = "dynamic shared memory";
  *span = (Span){window + SHARED_DYNAMIC, grid->launch->dynamic_shared_bytes,
                 kernel->shared_storage, NULL, true};
  for (uint32_t i = 0; i < kernel->shared_count && !holds(span, address); i++)
    keep_nearer(span, kernel->shared[i], address);
  if (span->name) kind = "shared variable";
  span->storage += SHARED_RESERVED_BYTES;
  Span reserved = {window + SHARED_RESERVED, SHARED_RESERVED_BYTES, 0, NULL, true};
  if (holds(&reserved, address)) *span = reserved;
  span->storage += (uintptr_t)request->warp->block->shared;
  return check_bounds(request, span, kind);
}

static bool find_local(const Request *request, Span *span) {
  const Warp *warp = request->warp;
  *span =
      (Span){WINDOW(SPACE_LOCAL), warp->stack_top[request->lane],
             (uintptr_t)warp->stacks + (uint64_t)request->lane * warp->stack_capacity, NULL, true};
  return check_bounds(request, span, "the thread's local memory");
}

static bool find_parameter(const Request *request, Span *span) {
  const PtxLaunch *launch = request->warp->grid->launch;
  *span = (Span){WINDOW(SPACE_PARAM), launch->kernel->parameter_bytes,
                 (uintptr_t)launch->parameters, NULL, false};
  return check_bounds(request, span, "the kernel's parameters");
}

static Span nearest_variable(const PtxProgram *program, uint64_t address) {
  const Span *spans = program->spans.items;
  uint32_t low = 0, high = program->spans.count;
  while (low < high) {
    uint32_t middle = (low + high) / 2;
    if (spans[middle].base <= address)
      low = middle + 1;
    else
      high = middle;
  }
  Span best = {0};
  if (low > 0) best = spans[low - 1];
  if (low < program->spans.count) keep_nearer(&best, spans[low], address);
  return best;
}

bool is_constant_address(const PtxProgram *program, uint64_t address) {
  Span span = nearest_variable(program, address);
  return holds(&span, address) && !span.writable;
}

/* Asks the program, then the device. */
static bool discover(const Request *request, Span *span) {
  Grid *grid = request->warp->grid;
  const PtxHost *host = grid->launch->host;
  uint64_t address = request->address, workspace = (uintptr_t)grid->workspace;
  *span = (Span){workspace, sizeof grid->workspace, workspace, NULL, true};
  if (grid->launch->cooperative && holds(span, address)) return true;
  *span = nearest_variable(grid->program, address);
  PtxRegion region;
  if (!holds(span, address) && host->locate(host->context, address, &region)) {
    Span found = {region.base, region.size, region.base, NULL, region.state == PTX_REGION_WRITABLE};
    if (region.state == PTX_REGION_FREED && holds(&found, address))
      return refuse_because(request, "is in memory that has been freed");
    if (region.state == PTX_REGION_UNREACHABLE && holds(&found, address))
      return refuse_because(request, "is in another device's memory, without peer access");
    if (region.state != PTX_REGION_FREED) keep_nearer(span, found, address);
  }
  if (span->base && distance(span, address) < NEARBY_BYTES && address >= 4096) return true;
  return refuse_because(request, address < 4096 ? "is through a null pointer"
                                                : "is out of bounds of every allocation");
}

static bool find_global(const Request *request, Span *span) {
  Worker *worker = request->warp->worker;
  uint64_t address = request->address;
  const Span *known = worker->spans, *end = known + COUNT_OF(worker->spans);
  while (known < end && !holds(known, address)) known++;
  PtxHeap *heap = worker->grid->launch->host->heap;
  if (known < end) {
    *span = *known;
  } else if (heap_holds(heap, address)) {
    *span = (Span){address, heap_room(heap, address), address, NULL, true};
    return span->size >= request->access.size ||
           refuse_because(request, "is out of bounds of a block from malloc, or after its free");
  } else {
    if (!discover(request, span)) return false;
    worker->spans[worker->span_count++ % COUNT_OF(worker->spans)] = *span;
  }
  return check_bounds(request, span, span->name ? "variable" : "an allocation");
}

/* Finds the span that allows the whole request, or faults. */
static bool find_span(const Request *request, Span *span) {
  static bool (*const FINDERS[])(const Request *, Span *) = {[SPACE_GLOBAL] = find_global,
                                                             [SPACE_SHARED] = find_shared,
                                                             [SPACE_LOCAL] = find_local,
                                                             [SPACE_PARAM] = find_parameter};
  /* Rounded, so that an address just below a window counts as out of that window's bounds. */
  uint64_t space = (request->address + WINDOW(1) / 2) / WINDOW(1);
  if (space >= SPACE_GENERIC || request->access.space == SPACE_GLOBAL) space = SPACE_GLOBAL;
  if (!FINDERS[space](request, span)) return false;
  if (request->address & (request->access.alignment - 1))
    return refuse(request, CUDA_ERROR_MISALIGNED_ADDRESS,
                  error_new("is misaligned, at offset %" PRIu64 " of its memory",
                            request->address - span->base));
  return true;
}

static uint64_t generic_address(Space space, uint64_t address) {
  bool is_short = space == SPACE_SHARED || space == SPACE_LOCAL;
  if (is_short) return WINDOW(space) + (uint64_t)(int32_t)address;
  /* A device function's parameter whose address is taken lives in local memory. */
  return space == SPACE_PARAM && address <= UINT32_MAX ? WINDOW(SPACE_LOCAL) + address : address;
}

char *lane_locate(Warp *warp, uint32_t lane, Access access, uint64_t address) {
  Request request = {warp, lane, access, generic_address(access.space, address)};
  Span span;
  if (!find_span(&request, &span)) return NULL;
  return (char *)(uintptr_t)(request.address - span.base + span.storage);
}

typedef struct Window {
  uint64_t shift, mask; /* an address's offset in the span is (address + shift) & mask */
  uint64_t last, misalignment, skew, storage;
} Window;

/* Returns the lanes that do not pass. Their pointers are nonsense. */
VECTORIZED static Mask translate(Window window, const Value *base, char **pointers) {
  Value refused = 0;
  EVERY_LANE (lane) {
    uint64_t offset = (base[lane] + window.shift) & window.mask;
    refused |=
        (Value)((offset > window.last) | (((offset + window.skew) & window.misalignment) != 0))
        << lane;
    pointers[lane] = (char *)(uintptr_t)(window.storage + offset);
  }
  return (Mask)refused;
}

static bool locate_one_by_one(Warp *warp, Access access, const Value *base, uint64_t offset,
                              char **pointers, Mask lanes) {
  EACH_LANE (lane, lanes) {
    uint64_t local = generic_address(access.space, base[lane] + offset) - WINDOW(SPACE_LOCAL);
    if (access.space != SPACE_GLOBAL && local < warp->stack_top[lane] &&
        local + access.size <= warp->stack_top[lane] && !(local & (access.alignment - 1)))
      pointers[lane] = warp->stacks + (size_t)lane * warp->stack_capacity + local;
    else if (!(pointers[lane] = lane_locate(warp, lane, access, base[lane] + offset)))
      return false;
  }
  return true;
}

bool warp_locate(Warp *warp, Access access, const Value *base, uint64_t offset, char **pointers) {
  Mask pending = warp->active;
  uint32_t lane = first_lane(pending);
  Request request = {warp, lane, access, generic_address(access.space, base[lane] + offset)};
  if (request.address / WINDOW(1) != SPACE_LOCAL && (pending & (pending - 1))) {
    Span span;
    if (!find_span(&request, &span)) return false;
    Window window = {offset - span.base,
                     access.space == SPACE_SHARED ? UINT32_MAX : UINT64_MAX,
                     span.size - access.size,
                     access.alignment - 1,
                     span.base,
                     span.storage};
    pending &= translate(window, base, pointers);
  }
  return !pending || locate_one_by_one(warp, access, base, offset, pointers, pending);
}
