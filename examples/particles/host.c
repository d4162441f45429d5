/* A host that owns particles in device memory and lets a Lua script move them.
 *
 *   particles SCRIPT [FRAMES]
 *
 * The script returns a function update(particles, seconds). Edit it while this runs: it is loaded
 * again, and an error in it only stops the particles until the next edit. */
#include <cuda_runtime_api.h>
#include <lauxlib.h>
#include <luacuda.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { COUNT = 4096, FRAME_RATE = 60, COLUMNS = 72, ROWS = 20 };

typedef struct Particle {
  float x, y, velocity_x, velocity_y;
} Particle;

typedef struct Script {
  lua_State *L; /* its stack holds the update function, or nothing after an error */
  const char *path;
  struct timespec modified;
} Script;

static void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(error));
  exit(EXIT_FAILURE);
}

/* Shows an error, and drops it and the update function. */
static int succeeded(Script *script, int status) {
  if (status == LUA_OK) return 1;
  const char *message = lua_tostring(script->L, -1);
  fprintf(stderr, "%s\n", message ? message : "the script raised a value that is not a string");
  lua_settop(script->L, 0);
  return 0;
}

static void reload_if_changed(Script *script) {
  struct stat file;
  /* While an editor saves, there may be no file for a moment. */
  if (stat(script->path, &file) != 0 ||
      memcmp(&file.st_mtim, &script->modified, sizeof file.st_mtim) == 0)
    return;
  script->modified = file.st_mtim;
  lua_settop(script->L, 0);
  if (succeeded(script, luaL_loadfile(script->L, script->path)))
    succeeded(script, lua_pcall(script->L, 0, 1, 0));
}

/* The script has the particles for this call only. Nothing here waits for the device. */
static void update(Script *script, Particle *particles, cudaStream_t stream) {
  lua_State *L = script->L;
  if (lua_gettop(L) == 0) return;

  const int64_t shape[] = {COUNT, sizeof(Particle) / sizeof(float)};
  luacuda_Array array = {.data = particles, .dtype = "float32", .rank = 2, .shape = shape};
  luacuda_Loan loan;
  lua_pushvalue(L, 1);
  if (!succeeded(script, luacuda_lend(L, &array, stream, NULL, NULL, &loan))) return;
  lua_pushnumber(L, 1.0 / FRAME_RATE);
  succeeded(script, lua_pcall(L, 2, 0, 0));
  succeeded(script, luacuda_reclaim(L, loan, stream));
}

/* Shows the unit square, with more ink where there are more particles. */
static void draw(const Particle *particles) {
  static const char INK[] = " .:+*#";
  size_t counts[ROWS][COLUMNS] = {{0}};
  for (const Particle *p = particles; p < particles + COUNT; p++)
    if (p->x >= 0 && p->x < 1 && p->y >= 0 && p->y < 1)
      counts[ROWS - 1 - (int)(p->y * (double)ROWS)][(int)(p->x * (double)COLUMNS)]++;
  for (int row = 0; row < ROWS; row++) {
    for (int column = 0; column < COLUMNS; column++) {
      size_t level = (counts[row][column] + 3) / 4;
      putchar(INK[level < strlen(INK) ? level : strlen(INK) - 1]);
    }
    putchar('\n');
  }
}

int main(int argc, char **argv) {
  if (argc < 2 || access(argv[1], R_OK) != 0) {
    fprintf(stderr, "usage: particles SCRIPT [FRAMES], where SCRIPT is a Lua file\n");
    return EXIT_FAILURE;
  }
  long frames = argc > 2 ? strtol(argv[2], NULL, 10) : -1;

  static Particle shown[COUNT];
  Particle *particles;
  cudaStream_t stream;
  check(cudaStreamCreate(&stream));
  check(cudaMalloc((void **)&particles, sizeof shown));
  check(cudaMemsetAsync(particles, 0, sizeof shown, stream));

  Script script = {.L = luacuda_newstate(), .path = argv[1]};
  if (!script.L) return EXIT_FAILURE;
  for (long frame = 0; frame != frames; frame++) {
    succeeded(&script, luacuda_poll(script.L));
    reload_if_changed(&script);
    update(&script, particles, stream);
    check(cudaMemcpyAsync(shown, particles, sizeof shown, cudaMemcpyDeviceToHost, stream));
    check(cudaStreamSynchronize(stream));
    if (isatty(STDOUT_FILENO) && frame + 1 != frames) {
      draw(shown);
      printf("\033[%dA", ROWS); /* the next picture goes over this one */
      fflush(stdout);
    }
    usleep(1000000 / FRAME_RATE);
  }
  draw(shown);

  succeeded(&script, luacuda_finish(script.L));
  lua_close(script.L);
  check(cudaFree(particles));
  check(cudaStreamDestroy(stream));
  return EXIT_SUCCESS;
}
