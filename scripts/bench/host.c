/* A host that calls a script once a frame, for rows/embedding.lua. A sample is what lending and
 * reclaiming the buffer add to a frame, beside frames that use a buffer which stays lent. */
#include "peer.h"

#include <lauxlib.h>
#include <luacuda.h>

/* A burst is short enough that the driver's queues never make the host wait. */
enum { COUNT = 256, BURST = 100, BURSTS = 100 };

enum { UPDATE_INDEX = 1, KEPT_INDEX = 2 };

static const char SCRIPT[] =
    "local add = require('cuda').kernel '__global__ void add(int *x) { x[threadIdx.x]++; }'\n"
    "local config = {grid = 1, block = 256}\n"
    "return function(x) add:launch(config, x) end";

static lua_State *L;
static CUstream stream;
static CUdeviceptr memory; /* the first half is lent each frame, and the second for good */
static int waits_each_frame;
static void (*release_callback)(void *context);

static void check(int status) { require(status == LUA_OK, status ? lua_tostring(L, -1) : ""); }

static void lend(CUdeviceptr address, luacuda_Loan *loan) {
  /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
  luacuda_Array array = {(void *)address, "int32", 1, .shape = &(int64_t){COUNT}};
  check(luacuda_lend(L, &array, stream, release_callback, NULL, loan));
}

static void setup_apart(void) {
  waits_each_frame = 0;
  release_callback = NULL;
  require((L = luacuda_newstate()) != NULL, "a new state");
  check(luaL_dostring(L, SCRIPT));
  lend(memory + COUNT * sizeof(int), NULL);
}

static void setup_shared(void) {
  setup_apart();
  check(luacuda_push_stream(L, stream));
}

static void ignore(void *context) { (void)context; }

static void setup_callback(void) {
  setup_apart();
  release_callback = ignore;
}

static void setup_waiting(void) {
  setup_apart();
  waits_each_frame = 1;
}

static double burst(int lends) {
  double start = now();
  for (int frame = 0; frame < BURST; frame++) {
    luacuda_Loan loan = 0;
    lua_pushvalue(L, UPDATE_INDEX);
    if (lends)
      lend(memory, &loan);
    else
      lua_pushvalue(L, KEPT_INDEX);
    check(lua_pcall(L, 1, 0, 0));
    if (lends) check(luacuda_reclaim(L, loan, stream));
    if (waits_each_frame && lends) CU(cuStreamSynchronize, stream);
    if (waits_each_frame && !lends) check(luacuda_finish(L));
  }
  double seconds = now() - start;
  CU(cuCtxSynchronize);
  return seconds;
}

static double sample(void) {
  int counts[2 * COUNT];
  CU(cuMemsetD32, memory, 0, sizeof counts / sizeof *counts);
  CU(cuCtxSynchronize);
  double added = 0;
  for (int i = 0; i < BURSTS; i++) added += burst(1) - burst(0);
  CU(cuMemcpyDtoH, counts, memory, sizeof counts);
  require(counts[0] == BURST * BURSTS && counts[COUNT] == BURST * BURSTS, "the count of frames");
  return added / (BURST * BURSTS);
}

static void release(void) { lua_close(L); }

int main(void) {
  open_context();
  CU(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  CU(cuMemAlloc, &memory, sizeof(int[2 * COUNT]));
  serve((const PeerRow[]){{"embedding.lend", setup_apart, sample, release},
                          {"embedding.lend_shared", setup_shared, sample, release},
                          {"embedding.lend_callback", setup_callback, sample, release},
                          {"embedding.lend_waiting", setup_waiting, sample, release},
                          {0}});
  return 0;
}
