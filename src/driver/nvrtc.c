/* Finds and loads NVRTC. Finding is apart from loading because the cache's key needs only the
 * library's identity, and loading its 100 MB costs more than the rest of a cached run. */
#include "driver/nvrtc.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#ifndef LUACUDA_CUDA_ROOT
#define LUACUDA_CUDA_ROOT ""
#endif

#define COUNT(array) (sizeof(array) / sizeof *(array))

static const char *const SONAMES[] = {"libnvrtc.so.13", "libnvrtc.so.12"};

/* Under a toolkit's root, then under the folder that NVIDIA's wheels were installed in. */
static const char *const LIBRARY_DIRS[] = {
    "lib64", "lib", "nvidia/cu13/lib", "nvidia/cuda_nvrtc/lib", "cu13/lib", "cuda_nvrtc/lib"};

/* From the library's folder, each with a file that shows it to be the right one. CUDA 12 has a
 * wheel, and so a folder, for each group of headers; Debian's package uses /usr/include. */
static const struct {
  const char *folder, *witness;
} INCLUDE_DIRS[TOOLKIT_MAX_INCLUDE_DIRS] = {
    {"../include", "cuda_fp16.h"},
    {"../include/cccl", "cuda/std"},
    {"../../cuda_runtime/include", "cuda_fp16.h"},
    {"../../cuda_cccl/include", "cuda/std"},
    {"../../cuda_nvcc/include", "crt"},
    {"../../include", "cuda_fp16.h"},
};

static const char *const DEVICE_RUNTIMES[] = {"libcudadevrt.a",
                                              "../../cuda_runtime/lib/libcudadevrt.a"};

static Toolkit toolkit;
static bool is_located;
static Nvrtc table;
static bool is_loaded;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool join(char path[PATH_MAX], const char *folder, const char *name) {
  return snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX;
}

/* Whether folder/name exists; if so `found` is its real path. */
static bool resolve(char found[PATH_MAX], const char *folder, const char *name) {
  char path[PATH_MAX];
  if (join(path, folder, name) && realpath(path, found)) return true;
  found[0] = '\0';
  return false;
}

static void cut_last_component(char *path) {
  char *slash = strrchr(path, '/');
  if (slash) *slash = '\0';
}

static bool try_folder(const char *folder) {
  for (size_t i = 0; i < COUNT(SONAMES); i++)
    if (resolve(toolkit.library, folder, SONAMES[i])) return true;
  return false;
}

static bool try_root(const char *root) {
  char folder[PATH_MAX];
  for (size_t i = 0; root && *root && i < COUNT(LIBRARY_DIRS); i++)
    if (join(folder, root, LIBRARY_DIRS[i]) && try_folder(folder)) return true;
  return false;
}

/* The program's run path, LD_LIBRARY_PATH and the system's folders. */
static bool try_loader_path(void) {
  void *program = dlopen(NULL, RTLD_LAZY);
  if (!program) return false;
  Dl_serinfo sizes, *search = NULL;
  if (dlinfo(program, RTLD_DI_SERINFOSIZE, &sizes) == 0) search = malloc(sizes.dls_size);
  bool found = false;
  if (search && dlinfo(program, RTLD_DI_SERINFOSIZE, search) == 0 &&
      dlinfo(program, RTLD_DI_SERINFO, search) == 0) {
    const Dl_serpath *folders = search->dls_serpath;
    for (unsigned i = 0; !found && i < search->dls_cnt; i++)
      found = try_folder(folders[i].dls_name);
  }
  free(search);
  dlclose(program);
  return found;
}

static bool try_nvcc(void) {
  char folder[PATH_MAX], root[PATH_MAX];
  for (const char *entry = getenv("PATH"); entry && *entry; entry += *entry == ':') {
    size_t length = strcspn(entry, ":");
    snprintf(folder, sizeof folder, "%.*s", (int)length, entry);
    entry += length;
    if (!resolve(root, folder, "nvcc")) continue;
    cut_last_component(root);
    cut_last_component(root);
    return try_root(root);
  }
  return false;
}

/* Only the loader can read ld.so.cache, and only by loading, so this comes last. */
static bool try_loader_cache(void) {
  for (size_t i = 0; i < COUNT(SONAMES); i++) {
    struct link_map *map;
    void *library = dlopen(SONAMES[i], RTLD_LAZY);
    if (library && dlinfo(library, RTLD_DI_LINKMAP, &map) == 0)
      return realpath(map->l_name, toolkit.library);
  }
  return false;
}

static void library_folder(char folder[PATH_MAX]) {
  memcpy(folder, toolkit.library, PATH_MAX);
  cut_last_component(folder);
}

static Error *locate(void) {
  struct stat status;
  bool found = try_root(getenv("CUDA_HOME")) || try_loader_path() || try_root(LUACUDA_CUDA_ROOT) ||
               try_nvcc() || try_root("/usr/local/cuda") || try_loader_cache();
  if (!found || stat(toolkit.library, &status) != 0)
    return error_new("NVRTC, the kernel compiler (libnvrtc.so.13 or .12), was not found: install "
                     "the CUDA toolkit or run `make setup`, or set CUDA_HOME to the folder that "
                     "holds a toolkit or NVIDIA's wheels");
  toolkit.library_size = status.st_size;
  toolkit.library_time = status.st_mtime;

  char folder[PATH_MAX], witness[PATH_MAX];
  library_folder(folder);
  for (size_t i = 0; i < COUNT(INCLUDE_DIRS); i++) {
    char *include_dir = toolkit.include_dirs[toolkit.include_dir_count];
    if (resolve(include_dir, folder, INCLUDE_DIRS[i].folder) &&
        resolve(witness, include_dir, INCLUDE_DIRS[i].witness))
      toolkit.include_dir_count++;
  }
  for (size_t i = 0; i < COUNT(DEVICE_RUNTIMES); i++)
    if (resolve(toolkit.device_runtime, folder, DEVICE_RUNTIMES[i])) break;
  return NULL;
}

Error *nvrtc_locate(const Toolkit **result) {
  pthread_mutex_lock(&lock);
  Error *error = is_located ? NULL : locate();
  is_located = !error;
  pthread_mutex_unlock(&lock);
  *result = &toolkit;
  return error;
}

/* NVRTC opens its companion by bare name, which the loader finds only on its own path or among the
 * libraries already loaded. */
static void load_builtins(int major, int minor) {
  char folder[PATH_MAX], path[PATH_MAX], name[64];
  library_folder(folder);
  snprintf(name, sizeof name, "libnvrtc-builtins.so.%d.%d", major, minor);
  if (join(path, folder, name)) (void)dlopen(path, RTLD_LAZY);
}

/* During a process's first compile NVRTC answers these signals with exit(4), and it puts their
 * handlers back without their flags. That turn goes to a program that ends at once. */
static void spend_first_compile(void) {
  static const int SIGNALS[] = {SIGINT, SIGTERM, SIGXFSZ};
  struct sigaction actions[COUNT(SIGNALS)];
  nvrtcProgram program;
  if (table.CreateProgram(&program, "#error", NULL, 0, NULL, NULL) != NVRTC_SUCCESS) return;
  for (size_t i = 0; i < COUNT(SIGNALS); i++) sigaction(SIGNALS[i], NULL, &actions[i]);
  signal(SIGINT, SIG_IGN); /* which NVRTC respects */
  table.CompileProgram(program, 1, (const char *[]){"--minimal"});
  for (size_t i = 0; i < COUNT(SIGNALS); i++) sigaction(SIGNALS[i], &actions[i], NULL);
  table.DestroyProgram(&program);
}

static Error *load(void) {
  void *library = dlopen(toolkit.library, RTLD_LAZY);
  if (!library)
    return error_new("cannot load NVRTC (%s): repair it, or set CUDA_HOME to another toolkit",
                     dlerror());
#define NVRTC_BIND(name)                                                                           \
  if (!(table.name = dlsym(library, "nvrtc" #name)))                                               \
    return error_new("%s has no nvrtc" #name ": CUDA 12.4 or newer is needed", toolkit.library);
  NVRTC_FUNCTIONS(NVRTC_BIND)
#undef NVRTC_BIND
  int major = 0, minor = 0;
  table.Version(&major, &minor);
  table.version = major * 1000 + minor * 10;
  load_builtins(major, minor);
  spend_first_compile();
  return NULL;
}

Error *nvrtc_load(const Nvrtc **nvrtc) {
  const Toolkit *located;
  TRY(nvrtc_locate(&located));
  pthread_mutex_lock(&lock);
  Error *error = is_loaded ? NULL : load();
  is_loaded = !error;
  pthread_mutex_unlock(&lock);
  *nvrtc = &table;
  return error;
}
