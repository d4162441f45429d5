/* A host whose collector is incremental, and that runs a script each frame and never polls. */
#include "host.h"

enum { FRAMES = 200, TEMPORARY_BYTES = 8000000, MOST_BYTES = 1 << 30 };

static void run_frames(const char *frame) {
  enter_device(0);
  lua_State *L = new_state();
  lua_pushinteger(L, TEMPORARY_BYTES);
  lua_setglobal(L, "bytes");
  RUN(L, "live = {} for i = 1, 130000 do live[i] = {} end x = cuda.ones(bytes // 8, 'float64')");
  for (int i = 0; i < FRAMES; i++) RUN(L, frame);
  RUN(L, "return cuda.device().pool:attribute 'reserved_mem_high'");
  EXPECT(lua_tointeger(L, -1) < MOST_BYTES);
  lua_close(L);
}

CASE(unused, "holds under 1 GiB of results that nothing uses") { run_frames("local _ = x + 1"); }

CASE(moving, "holds under 1 GiB when a buffer that results have read is written") {
  run_frames("local _ = ((x + 1) * 2):slice(1, 1)[1] x:fill(1)");
}
