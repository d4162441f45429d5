/* Describes libcuda to the loader, which fills the driver table from it. */
#include "driver/libcuda.h"

#include "driver/library.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

#define SONAME "libcuda.so.1"

enum { OLDEST_VERSION = 12040 };

static const Symbol SYMBOLS[] = {
#define DRIVER_FUNCTION(name, version)                                                             \
  {"cu" #name, offsetof(Driver, name), .abi_version = (version)},
#include "driver/functions.def"
#undef DRIVER_FUNCTION
    {0}};

static Driver *loaded;

static Error *check(void *handle) {
  PFN_cuDriverGetVersion_v2020 get_version = dlsym(handle, "cuDriverGetVersion");
  int version = 0;
  if (!get_version || get_version(&version))
    return error_new(SONAME " does not answer, so it may be the toolkit's stub; take lib64/stubs "
                            "out of LD_LIBRARY_PATH, or reinstall the NVIDIA driver");
  if (version >= OLDEST_VERSION) return NULL;
  return error_new("the NVIDIA driver supports CUDA %d.%d, and luacuda needs 12.4; install driver "
                   "550 or newer",
                   version / 1000, version % 1000 / 10);
}

static void *look_up(void *handle, const Symbol *symbol) {
  PFN_cuGetProcAddress_v12000 get_address = dlsym(handle, "cuGetProcAddress_v2");
  void *function = NULL;
  bool is_found = get_address && get_address(symbol->name, &function, symbol->abi_version,
                                             CU_GET_PROC_ADDRESS_LEGACY_STREAM, NULL) == 0;
  return is_found ? function : NULL;
}

static CUresult refuse(void) { return CUDA_ERROR_NOT_INITIALIZED; }

/* In a forked child the driver refuses most calls, but not all: those on an inherited stream can
 * touch what the parent is using. */
static void refuse_everything(void) {
  Driver old = *loaded;
  CUresult (*function)(void) = refuse;
  for (const Symbol *symbol = SYMBOLS; symbol->name; symbol++)
    memcpy((char *)loaded + symbol->offset, (void *)&function, sizeof function);
  loaded->GetErrorName = old.GetErrorName;
  loaded->GetErrorString = old.GetErrorString;
}

static Error *prepare(void *table, const LibraryFile *file) {
  (void)file;
  loaded = table;
  loaded->runs_machine_code = true;
  return pthread_atfork(NULL, NULL, refuse_everything) ? error_no_memory() : NULL;
}

/* clang-format off */
DEFINE_LIBRARY(LIBCUDA, Driver,
  .name = "the NVIDIA driver",
  .remedy = "install driver 550 or newer, or set LUACUDA_DEVICE=cpu to run without a GPU",
  .editions = {{.soname = SONAME}},
  .symbols = SYMBOLS,
  .check = check,
  .look_up = look_up,
  .prepare = prepare);
/* clang-format on */

/* A kernel module without its library is a broken driver. */
bool libcuda_is_installed(void) {
  return library_is_installed(&LIBCUDA) || access("/dev/nvidiactl", F_OK) == 0;
}

Error *libcuda_load(const Driver **driver) {
  return library_load(&LIBCUDA, (Machine){0}, (const void **)driver);
}
