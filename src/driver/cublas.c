/* Finds cuBLAS, first beside NVRTC and then wherever the loader does, and fills its table. */
#include "driver/cublas.h"

#include "driver/nvrtc.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

/* From NVRTC's folder. CUDA 12 has a wheel, and so a folder, for each library. */
static const char *const NEIGHBOURS[] = {"libcublas.so.13", "libcublas.so.12",
                                         "../../cublas/lib/libcublas.so.12", NULL};

static Cublas table;
static bool is_loaded;

static void *open_beside_nvrtc(void) {
  const Toolkit *toolkit = NULL;
  Error *error = nvrtc_locate(&toolkit);
  void *library = NULL;
  for (const char *const *name = NEIGHBOURS; !error && !library && *name; name++) {
    char path[PATH_MAX];
    int folder = (int)(strrchr(toolkit->library, '/') - toolkit->library);
    if (snprintf(path, sizeof path, "%.*s/%s", folder, toolkit->library, *name) < PATH_MAX)
      library = dlopen(path, RTLD_LAZY);
  }
  error_free(error);
  return library;
}

static void load(void) {
  void *library = open_beside_nvrtc()
                      ?: dlopen("libcublas.so.13", RTLD_LAZY) ?: dlopen("libcublas.so.12", RTLD_LAZY);
#define BIND(name) (table.name = dlsym(library, "cublas" #name))
  is_loaded = library && BIND(GetStatusName) && BIND(Create_v2) && BIND(Destroy_v2) &&
              BIND(SetMathMode) && BIND(SetStream_v2) && BIND(SetWorkspace_v2) &&
              BIND(GemmStridedBatchedEx);
#undef BIND
}

const Cublas *cublas_load(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  return is_loaded ? &table : NULL;
}
