/* luacuda_lend and luacuda_reclaim. */
#include "host.h"

#include <stdlib.h>

enum { COUNT = 12 };

static lua_State *L;
static CUstream stream;
static int32_t *memory;
static atomic_int releases;

static void begin(void) {
  enter_device(0);
  stream = new_stream();
  memory = new_integers(COUNT);
  L = new_state();
  RUN(L, "add = cuda.kernel [[__global__ void add(int *x, int n) { x[threadIdx.x] += n; }]]\n"
         "add:launch({grid = 1, block = 1}, cuda.zeros(1, 'int32'), 0)\n"
         "one = {grid = 1, block = 1} cuda.synchronize()");
}

static int lend(luacuda_Array array) {
  int status = luacuda_lend(L, &array, stream, count_call, &releases, NULL);
  if (status == LUA_OK) lua_setglobal(L, "x");
  return status;
}

CASE(shares, "lends the host's memory with no copy") {
  begin();
  OK(L, lend((luacuda_Array){memory, "int32", 2, .shape = (int64_t[]){3, 4}}));
  RUN(L, "assert(x.dtype == 'int32' and x.memory == 'device' and x.contiguous and #x == 3)\n"
         "assert(x[2][3] == 7) x[3][4] = 99 cuda.synchronize() return x.ptr");
  EXPECT(lua_tointeger(L, -1) == (lua_Integer)memory);
  EXPECT(read_integer(memory + 11, stream) == 99);
  lua_close(L);
}

CASE(strides, "lends any strides, no elements and no dimensions") {
  begin();
  OK(L, lend((luacuda_Array){memory + 9, "int32", 2, (int64_t[]){3, 2},
                             .strides = (int64_t[]){-4, 2}}));
  RUN(L, "assert(x:bytes() == string.pack('i4i4i4i4i4i4', 10, 12, 6, 8, 2, 4))");
  OK(L, lend((luacuda_Array){memory + 4, "int32", 1, &(int64_t){3}, .strides = &(int64_t){0}}));
  RUN(L, "assert(table.concat(x:totable(), ' ') == '5 5 5')");
  OK(L, lend((luacuda_Array){NULL, "float32", 2, .shape = (int64_t[]){0, 3}}));
  RUN(L, "assert(x.size == 0 and #x:totable() == 0)");
  OK(L, lend((luacuda_Array){.data = memory + 1, .dtype = "int32"}));
  RUN(L, "assert(x:totable() == 2)");
  lua_close(L);
  EXPECT(releases == 4);
}

CASE(kinds, "lends pinned and managed memory, and memory from the default pool") {
  begin();
  int32_t *pinned;
  CUdeviceptr managed, pooled;
  CUmemoryPool pool;
  CU(MemHostAlloc, (void **)&pinned, sizeof *pinned, 0);
  CU(MemAllocManaged, &managed, sizeof *pinned, CU_MEM_ATTACH_GLOBAL);
  CU(DeviceGetDefaultMemPool, &pool, 0);
  CU(MemAllocFromPoolAsync, &pooled, sizeof *pinned, pool, stream);
  /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
  int32_t *places[] = {pinned, (int32_t *)managed, (int32_t *)pooled};
  const char *kinds[] = {"pinned", "managed", "device"};
  for (int i = 0; i < 3; i++) {
    fill_integers(places[i], 1, 5, stream);
    luacuda_Loan loan = lend_integers(L, places[i], 1, stream, NULL);
    lua_pushstring(L, kinds[i]);
    lua_setglobal(L, "kind");
    RUN(L, "assert(x.memory == kind and x[1] == 5) add:launch(one, x, 1)");
    OK(L, luacuda_reclaim(L, loan, stream));
    EXPECT(read_integer(places[i], stream) == 6);
  }
  lua_close(L);
}

CASE(read_only, "lets nothing write to a read-only loan") {
  begin();
  OK(L, lend((luacuda_Array){memory, "int32", 1, &(int64_t){COUNT}, .read_only = 1}));
  RUN(L, "assert(x.read_only and x[2] == 2 and x:clone():fill(7)[2] == 7)\n"
         "raises('read-only', function() x[1] = 0 end)\n"
         "raises('read-only', x.fill, x:slice(1, 2), 0)\n"
         "raises('read-only', x.copy_from, x, x:clone())\n"
         "raises('read-only', add.launch, add, one, x, 1)\n"
         "local store = cuda.kernel(function(y) y[1] = 0 end)\n"
         "raises('read-only', store.launch, store, 1, x) return x");
  const luacuda_Array *array;
  struct DLManagedTensor *tensor;
  REFUSED(L, luacuda_acquire(L, -1, LUACUDA_WRITE, stream, &array), "read-only");
  REFUSED(L, luacuda_to_dlpack(L, -1, stream, &tensor), "read-only");
  luacuda_Array fixed = {memory + COUNT - 1, "int32", .read_only = 1};
  RUN(L, "x:close() cuda.synchronize()");
  OK(L, luacuda_lend(L, &fixed, stream, NULL, NULL, NULL));
  lua_setglobal(L, "x");
  RUN(L, "raises('read-only', x.fill, cuda.wrap(x.ptr, 1, 'int32'), 0) fixed = x");
  lend_integers(L, memory + COUNT - 2, 1, stream, NULL);
  RUN(L, "raises('read-only', x.fill, cuda.wrap(x.ptr, 2, 'int32'), 0)");
  lua_close(L);
  EXPECT(read_integer(memory, stream) == 1);
}

CASE(refusals, "refuses a bad array, names the cause, and does not call its release") {
  begin();
  int64_t one = 1, huge[] = {INT64_MAX, INT64_MAX};
  int32_t *pageable = malloc(sizeof *pageable);
  const struct {
    luacuda_Array array;
    const char *text;
  } bad[] = {
      {{memory, "float", 1, .shape = &one}, "luacuda_lend: unknown dtype 'float'"},
      {{memory, NULL, 1, .shape = &one}, "unknown dtype"},
      {{memory, "int32", 17, .shape = &one}, "rank 17 is out of range 0..16"},
      {{memory, "int32", -1, .shape = &one}, "rank -1"},
      {{memory, "int32", 1, .shape = NULL}, "the shape is NULL"},
      {{memory, "int32", 1, .shape = &(int64_t){-1}}, "negative"},
      {{memory, "int32", 2, .shape = huge}, "more than any memory"},
      {{memory, "int32", 1, &(int64_t){2}, .strides = huge}, "more than any memory"},
      {{memory, "int32", 1, .shape = &(int64_t){COUNT + 1}}, "the memory has 48"},
      {{memory, "int32", 1, &(int64_t){2}, .strides = &(int64_t){-1}}, "offset -4"},
      {{(char *)memory + 2, "int32", 1, .shape = &one}, "not aligned"},
      {{pageable, "int32", 1, .shape = &one}, "ordinary host memory"},
      {{NULL, "int32", 1, .shape = &one}, "0x0 is not in memory that CUDA knows"},
  };
  for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) REFUSED(L, lend(bad[i].array), bad[i].text);
  luacuda_Loan loan = 1;
  REFUSED(L, luacuda_lend(L, NULL, stream, count_call, &releases, &loan), "the array is NULL");
  EXPECT(loan == 0 && lua_gettop(L) == 0);
  lua_close(L);
  free(pageable);
  EXPECT(releases == 0);
}

static void run_frames(CUstream in, CUstream out) {
  for (int frame = 1; frame <= 3; frame++) {
    delay(in);
    fill_integers(memory, COUNT, 10 * frame, in);
    luacuda_Loan loan = lend_integers(L, memory, COUNT, in, NULL);
    RUN(L, "add:launch(one, x, 1)");
    delay(script_stream(L));
    RUN(L, "add:launch({grid = 1, block = 1, stream = cuda.device().upload_stream}, x, 0)\n"
           "add:launch(one, x, 1)");
    OK(L, luacuda_reclaim(L, loan, out));
    EXPECT(read_integer(memory, out) == 10 * frame + 2);
  }
}

CASE(ordering, "orders a script's work after the host's, and the host's after a reclaim") {
  begin();
  run_frames(stream, stream);
  run_frames(stream, new_stream());
  run_frames(NULL, CU_STREAM_LEGACY);
  run_frames(CU_STREAM_PER_THREAD, CU_STREAM_PER_THREAD);
  OK(L, luacuda_push_stream(L, stream));
  run_frames(stream, stream);
  run_frames(stream, new_stream());
  lua_close(L);
}

CASE(never_waits, "makes the host's stream wait, not the host") {
  begin();
  close_gate(stream);
  luacuda_Loan loan = lend_integers(L, memory, COUNT, stream, &releases);
  RUN(L, "cuda.synchronize() assert(not x:ready()) add:launch(one, x, 1)");
  OK(L, luacuda_reclaim(L, loan, stream));
  OK(L, luacuda_poll(L));
  EXPECT(releases == 0);
  open_gate();
  EXPECT(read_integer(memory, stream) == 2);
  OK(L, luacuda_poll(L));
  EXPECT(releases == 1);
  lua_close(L);
}

CASE(closed_first, "orders a reclaim after the work on a buffer that the script has closed") {
  begin();
  luacuda_Loan loan = lend_integers(L, memory, COUNT, stream, &releases);
  delay(script_stream(L));
  RUN(L, "add:launch(one, x, 5) x:close() x = nil collectgarbage()");
  OK(L, luacuda_reclaim(L, loan, stream));
  EXPECT(read_integer(memory, stream) == 6);
  lua_close(L);
  EXPECT(releases == 1);
}

CASE(passing_streams, "lets the host destroy a stream right after the call, and holds few") {
  begin();
  Usage before = usage();
  for (int frame = 0; frame < 300; frame++) {
    CUstream passing = new_stream();
    if (frame % 100 == 0) delay(passing);
    fill_integers(memory, 1, frame, passing);
    luacuda_Loan loan = lend_integers(L, memory, COUNT, passing, NULL);
    CU(StreamDestroy, passing);
    RUN(L, "return x[1]");
    EXPECT(lua_tointeger(L, -1) == frame);
    lua_pop(L, 1);
    OK(L, luacuda_reclaim(L, loan, stream));
  }
  EXPECT(usage().driver_objects < before.driver_objects + 100);
  lua_close(L);
}

CASE(dead, "leaves nothing of a reclaimed loan alive, whatever the script has kept") {
  begin();
  luacuda_Loan loan = lend_integers(L, memory, COUNT, stream, &releases);
  RUN(L, "local kept = x\n"
         "view, row = x:slice(2, 5), x:reshape({3, 4})[2]\n"
         "graph = cuda.graph(function() add:launch(one, kept, 1) end)\n"
         "closure = cuda.kernel(function() kept[1] = kept[1] + 1 end)\n"
         "texture = cuda.texture(x)\n"
         "sample = cuda.kernel '__global__ void sample(cudaTextureObject_t t) {}'\n"
         "graph:launch() closure:launch(one)\n"
         "cuda.current_stream():callback(function() raises('reclaimed', kept.fill, kept, 0) end)");
  OK(L, luacuda_reclaim(L, loan, stream));
  lend_integers(L, memory, COUNT, stream, NULL);
  RUN(L,
      "for _, old in ipairs {view, row} do\n"
      "  for _, use in ipairs {\n"
      "    function() return old[1] end, function() old[1] = 0 end,\n"
      "    function() return old.ptr end, function() return #old end,\n"
      "    old.totable, old.bytes, old.clone, old.transpose, function() old:fill(0) end,\n"
      "    function() x:slice(1, 4):copy_from(old) end, function() add:launch(one, old, 1) end,\n"
      "    function() add:launch({threads = 1, uses = {old}}, x, 1) end,\n"
      "  } do raises('reclaimed', use, old) end\n"
      "end\n"
      "raises('reclaimed', graph.launch, graph)\n"
      "raises('reclaimed', sample.launch, sample, 1, texture)\n"
      "raises('reclaimed', closure.launch, closure, 1)\n"
      "assert(tostring(view) == 'cuda.Buffer (closed)') return view");
  const luacuda_Array *array;
  REFUSED(L, luacuda_acquire(L, -1, LUACUDA_READ, stream, &array), "a reclaimed buffer");
  OK(L, luacuda_finish(L));
  EXPECT(releases == 1 && read_integer(memory, stream) == 3);
  lua_close(L);
  EXPECT(releases == 1);
}

CASE(wrapped, "ends the wrappings of a reclaimed loan's addresses, and no others") {
  begin();
  for (int has_release = 0; has_release < 2; has_release++) {
    luacuda_Loan other = lend_integers(L, memory + 4, 4, stream, NULL);
    RUN(L, "beside = cuda.wrap(x.ptr, 4, 'int32')");
    luacuda_Loan loan = lend_integers(L, memory, 4, stream, has_release ? &releases : NULL);
    RUN(L, "first = cuda.wrap(x.ptr + 4, 2, 'int32') second = cuda.wrap(first.ptr, 1, 'int32')\n"
           "cuda.wrap(x.ptr, 1, 'int32'):close()\n"
           "graph = cuda.graph(function() add:launch(one, first, 1) end)");
    delay(script_stream(L));
    RUN(L, "graph:launch() add:launch(one, second, 10)");
    OK(L, luacuda_reclaim(L, loan, stream));
    EXPECT(read_integer(memory + 1, stream) == 13 + 11 * has_release);
    RUN(L, "raises('reclaimed', first.totable, first) raises('reclaimed', second.fill, second, 0)\n"
           "raises('reclaimed', graph.launch, graph) assert(beside[1] == 5)");
    OK(L, luacuda_finish(L));
    EXPECT(releases == has_release);
    OK(L, luacuda_reclaim(L, other, stream));
    RUN(L, "raises('reclaimed', beside.totable, beside)");
  }

  OK(L, lend((luacuda_Array){.data = memory, .dtype = "int32"}));
  RUN(L, "kept = cuda.wrap(x.ptr, 1, 'int32') x:close() cuda.synchronize() assert(kept[1] == 1)");
  EXPECT(releases == 1);
  lend_integers(L, memory + 4, 4, stream, &releases);
  RUN(L, "unreclaimed = cuda.wrap(x.ptr, 1, 'int32')");
  lua_close(L);
  EXPECT(releases == 3);
}

static int reclaim_from_lua(lua_State *caller) {
  OK(caller, luacuda_reclaim(caller, (luacuda_Loan)lua_tointeger(caller, 1), stream));
  return 0;
}

static int lend_from_lua(lua_State *caller) {
  lua_pushinteger(caller, (lua_Integer)lend_integers(caller, memory, COUNT, stream, &releases));
  return 1;
}

CASE(in_recording, "lends and reclaims while a script is recording a graph") {
  begin();
  lua_register(L, "lend", lend_from_lua);
  lua_register(L, "reclaim", reclaim_from_lua);
  delay(stream);
  fill_integers(memory, 1, 40, stream);
  RUN(L, "local first, loan = cuda.graph(function()\n"
         "  local loan = lend() add:launch(one, x, 1) return loan end)\n"
         "first:launch()\n"
         "local second = cuda.graph(function() add:launch(one, x, 1) reclaim(loan) end)\n"
         "raises('reclaimed', second.launch, second)");
  EXPECT(read_integer(memory, stream) == 41);
  OK(L, luacuda_finish(L));
  EXPECT(releases == 1);
  lua_close(L);
}

CASE(once, "calls the release exactly once, however the loan ends") {
  begin();
  luacuda_Loan loan = lend_integers(L, memory, COUNT, stream, &releases);
  for (int i = 0; i < 2; i++) OK(L, luacuda_reclaim(L, loan, stream));
  OK(L, luacuda_reclaim(L, 0, stream));
  CU(StreamSynchronize, stream);
  OK(L, luacuda_poll(L));
  EXPECT(releases == 1);

  const char *const endings[] = {"x:close()", "x = nil collectgarbage()", "graph:close()"};
  for (int i = 0; i < 3; i++) {
    OK(L, lend((luacuda_Array){memory, "int32", 1, .shape = &(int64_t){COUNT}}));
    if (i == 2) RUN(L, "graph = cuda.graph(function() x:fill(0) end) x:close()");
    CU(StreamSynchronize, stream);
    OK(L, luacuda_finish(L));
    EXPECT(releases == 1 + i);
    RUN(L, endings[i]);
    OK(L, luacuda_finish(L));
    EXPECT(releases == 2 + i);
  }

  lend_integers(L, memory, COUNT, stream, &releases);
  RUN(L, "x:fill(8)");
  lua_close(L);
  EXPECT(releases == 5 && read_integer(memory, stream) == 8);
}

CASE(running_ahead, "releases an old loan while later ones of the same memory are still at work") {
  begin();
  close_gate(stream);
  luacuda_Loan loan = lend_integers(L, memory, COUNT, stream, &releases);
  RUN(L, "add:launch(one, x, 1)");
  OK(L, luacuda_reclaim(L, loan, stream));
  open_gate();
  CU(StreamSynchronize, stream);
  close_gate(stream);
  loan = lend_integers(L, memory, COUNT, stream, &releases);
  RUN(L, "add:launch(one, x, 1)");
  OK(L, luacuda_reclaim(L, loan, stream));
  OK(L, luacuda_poll(L));
  EXPECT(releases == 1);
  open_gate();
  lua_close(L);
}

CASE(unpolled, "lets few reclaimed loans wait for their release in a host that never polls") {
  begin();
  for (int frame = 1; frame <= 300; frame++) {
    luacuda_Loan loan = lend_integers(L, memory, COUNT, stream, &releases);
    RUN(L, "x:fill(1)");
    OK(L, luacuda_reclaim(L, loan, stream));
    CU(StreamSynchronize, stream);
    EXPECT(frame - releases <= 65);
  }
  lua_close(L);
  EXPECT(releases == 300);
}

CASE(paced, "collects loans that only the collector can end before they pile up") {
  begin();
  enum { LOANS = 100, MEBIBYTES = 64 };
  CUdeviceptr address;
  int64_t bytes = (int64_t)MEBIBYTES << 20;
  CU(MemAlloc, &address, (size_t)bytes);
  RUN(L, "ballast = string.rep('x', 1 << 22) collectgarbage()");
  for (int lent = 1; lent <= LOANS; lent++) {
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    OK(L, lend((luacuda_Array){(void *)address, "uint8", 1, .shape = &bytes}));
    CU(StreamSynchronize, stream);
    EXPECT((lent - releases) * MEBIBYTES < 1024);
  }
  lua_close(L);
  EXPECT(releases == LOANS);
}

CASE(captured, "refuses a stream that the host is capturing, and leaves the capture whole") {
  begin();
  luacuda_Loan loan = lend_integers(L, memory, COUNT, stream, NULL);
  CU(StreamSynchronize, stream);
  RUN(L, "add:launch(one, x, 1)");
  CU(StreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_RELAXED);
  REFUSED(L, lend((luacuda_Array){.data = memory, .dtype = "int32"}), "being captured");
  REFUSED(L, luacuda_reclaim(L, loan, stream), "being captured");
  RUN(L, "raises('reclaimed', x.totable, x)");
  CUgraph graph;
  CU(StreamEndCapture, stream, &graph);
  EXPECT(read_integer(memory, stream) == 2);
  lua_close(L);
}

CASE(second_device, "puts a loan on its memory's device, whichever the stream is on") {
  setenv("LUACUDA_CPU_DEVICES", "2", 1);
  int count;
  CU(DeviceGetCount, &count);
  if (count < 2) skip("needs two devices");
  begin();
  enter_device(1);
  int32_t *far = new_integers(COUNT);
  CUstream far_stream = new_stream();
  fill_integers(far, 1, 7, far_stream);
  luacuda_Loan loan = lend_integers(L, far, COUNT, far_stream, NULL);
  RUN(L, "assert(x.device.ordinal == 1 and x[1] == 7) x:fill(8)");
  OK(L, luacuda_reclaim(L, loan, stream));
  EXPECT(read_integer(far, stream) == 8);
  lua_close(L);
}
