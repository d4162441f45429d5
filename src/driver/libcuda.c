/* Opens libcuda and fills the driver table from it. */
#include "driver/libcuda.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stddef.h>
#include <string.h>
#include <unistd.h>

#define LIBRARY "libcuda.so.1"

enum { OLDEST_VERSION = 12040 };

static const struct Entry {
  const char *name;
  int version;
  size_t offset;
} ENTRIES[] = {
#define DRIVER_FUNCTION(name, version) {"cu" #name, version, offsetof(Driver, name)},
#include "driver/functions.def"
#undef DRIVER_FUNCTION
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Driver table;
static bool loaded;

/* A kernel module without its library, or a library that will not load, is a broken driver. */
bool libcuda_is_installed(void) {
  if (dlopen(LIBRARY, RTLD_NOW)) return true;
  return strncmp(dlerror(), LIBRARY ":", sizeof LIBRARY) != 0 ||
         access("/dev/nvidiactl", F_OK) == 0;
}

static CUresult refuse(void) { return CUDA_ERROR_NOT_INITIALIZED; }

/* In a forked child the driver refuses most calls, but not all: those on an inherited stream can
 * touch what the parent is using. */
static void refuse_everything(void) {
  Driver old = table;
  CUresult (*function)(void) = refuse;
  for (size_t i = 0; i < sizeof ENTRIES / sizeof *ENTRIES; i++)
    memcpy((char *)&table + ENTRIES[i].offset, (void *)&function, sizeof function);
  table.GetErrorName = old.GetErrorName;
  table.GetErrorString = old.GetErrorString;
}

static Error *fill_table(void) {
  void *library = dlopen(LIBRARY, RTLD_NOW);
  if (!library)
    return error_new("cannot load the NVIDIA driver (%s); install it, or set LUACUDA_DEVICE=cpu to "
                     "run without a GPU",
                     dlerror());
  PFN_cuDriverGetVersion_v2020 get_version = dlsym(library, "cuDriverGetVersion");
  PFN_cuGetProcAddress_v12000 get_address = dlsym(library, "cuGetProcAddress_v2");
  int version = 0;
  if (!get_version || get_version(&version))
    return error_new(LIBRARY " does not answer, so it may be the toolkit's stub; take lib64/stubs "
                             "out of LD_LIBRARY_PATH, or reinstall the NVIDIA driver");
  if (!get_address || version < OLDEST_VERSION)
    return error_new(
        "the NVIDIA driver supports CUDA %d.%d, and luacuda needs 12.4; install driver "
        "550 or newer",
        version / 1000, version % 1000 / 10);
  for (size_t i = 0; i < sizeof ENTRIES / sizeof *ENTRIES; i++) {
    void *function = NULL;
    if (get_address(ENTRIES[i].name, &function, ENTRIES[i].version,
                    CU_GET_PROC_ADDRESS_LEGACY_STREAM, NULL) ||
        !function)
      return error_new("the NVIDIA driver lacks %s; install a newer one", ENTRIES[i].name);
    memcpy((char *)&table + ENTRIES[i].offset, &function, sizeof function);
  }
  if (pthread_atfork(NULL, NULL, refuse_everything)) return error_no_memory();
  table.runs_machine_code = true;
  loaded = true;
  return NULL;
}

Error *libcuda_load(const Driver **driver) {
  pthread_mutex_lock(&lock);
  Error *error = loaded ? NULL : fill_table();
  pthread_mutex_unlock(&lock);
  if (!error) *driver = &table;
  return error;
}
