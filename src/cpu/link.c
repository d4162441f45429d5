/* Loading images, and linking PTX into one. */
#include "cpu/link.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cpu/context.h"

static const char INPUT_MARK[] = "\n// luacuda input: ";

typedef struct Linker {
  Object object;
  JitOptions options;
  char *image;
  size_t length;
} Linker;

static void **find_option(JitOptions options, CUjit_option key) {
  for (unsigned i = 0; i < options.count; i++)
    if (options.keys[i] == key) return &options.values[i];
  return NULL;
}

/* The size option gives the room, and takes the length. An empty log leaves the room as it is, for
 * a linker's later calls. */
static void write_log(JitOptions options, CUjit_option log_key, CUjit_option size_key,
                      const char *text) {
  void **log = find_option(options, log_key), **size = find_option(options, size_key);
  size_t room = size ? (unsigned)(uintptr_t)*size : 0;
  if (!log || !*log || !room) return;
  snprintf(*log, room, "%s", text);
  if (*text) *size = cpu_pointer(strlen(*log) + 1);
}

static CUresult log_outcome(JitOptions options, Error *error) {
  write_log(options, CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, "");
  write_log(options, CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
            error ? error->message : "");
  return cpu_result(error);
}

static bool is_machine_code(const char *image) {
  static const char ELF[] = "\177ELF", FATBIN[] = "\x50\xed\x55\xba";
  return !strncmp(image, ELF, strlen(ELF)) || !strncmp(image, FATBIN, strlen(FATBIN));
}

/* Cuts a linker's `image` into its inputs, in place. */
static void split_inputs(char *image, PtxSource *sources) {
  for (size_t i = 0; image; i++) {
    char *name = image + strlen(INPUT_MARK), *text = strchrnul(name, '\n');
    image = strstr(text, INPUT_MARK);
    char *end = image ? image : text + strlen(text);
    if (*text) *text++ = '\0';
    sources[i] = (PtxSource){name, text, end > text ? (size_t)(end - text) : 0};
  }
}

static Error *load(const char *image, PtxProgram **program) {
  if (is_machine_code(image))
    return error_with_code(CUDA_ERROR_NOT_SUPPORTED, "a cubin or a fatbin needs a GPU");
  if (strncmp(image, INPUT_MARK, strlen(INPUT_MARK)) != 0)
    return ptx_load(&(PtxSource){NULL, image, strlen(image)}, 1, program);
  size_t count = 0;
  for (const char *mark = image; mark; mark = strstr(mark + 1, INPUT_MARK)) count++;
  char *inputs = strdup(image);
  PtxSource *sources = calloc(count, sizeof *sources);
  Error *error = error_no_memory();
  if (inputs && sources) {
    split_inputs(inputs, sources);
    error = ptx_load(sources, count, program);
  }
  free(sources);
  free(inputs);
  return error;
}

CUresult cpu_load_image(const char *image, JitOptions options, PtxProgram **program) {
  pthread_mutex_unlock(&cpu_lock);
  Error *error = load(image, program);
  pthread_mutex_lock(&cpu_lock);
  return log_outcome(options, error);
}

static void destroy_linker(void *object) { free(((Linker *)object)->image); }

static const ObjectType LINKER = {"linker", NULL, destroy_linker};

CUresult cpu_LinkCreate(unsigned count, CUjit_option *keys, void **values, CUlinkState *handle) {
  ENTER_CONTEXT(context);
  for (unsigned i = 0; i < count; i++)
    REQUIRE(keys[i] != CU_JIT_FALLBACK_STRATEGY, INVALID_VALUE, "a linker has no fallback");
  Linker *linker = cpu_open(&LINKER, sizeof *linker, context);
  REQUIRE_HOST_MEMORY(linker);
  linker->options = (JitOptions){count, keys, values};
  *handle = linker->object.handle;
  return CUDA_SUCCESS;
}

CUresult cpu_LinkAddData(CUlinkState handle, CUjitInputType type, void *data, size_t size,
                         const char *name, unsigned count, CUjit_option *keys, void **values) {
  (void)count, (void)keys, (void)values;
  ENTER();
  Linker *linker;
  FIND(linker, &LINKER, handle);
  REQUIRE(data && size, INVALID_VALUE, "the input is empty");
  if (type != CU_JIT_INPUT_PTX) return NEEDS_GPU("linking anything but PTX");
  if (!name) name = "input";
  size_t name_length = strcspn(name, "\n"), length = strnlen(data, size);
  char *image =
      realloc(linker->image, linker->length + sizeof INPUT_MARK + name_length + 1 + length);
  REQUIRE_HOST_MEMORY(image);
  char *end = mempcpy(stpcpy(image + linker->length, INPUT_MARK), name, name_length);
  *end++ = '\n';
  end = mempcpy(end, data, length);
  *end = '\0';
  linker->image = image;
  linker->length = (size_t)(end - image);
  return CUDA_SUCCESS;
}

CUresult cpu_LinkComplete(CUlinkState handle, void **image, size_t *size) {
  ENTER();
  Linker *linker;
  FIND(linker, &LINKER, handle);
  REQUIRE(linker->image, INVALID_VALUE, "there is nothing to link");
  PtxProgram *program = NULL;
  CHECK(log_outcome(linker->options, load(linker->image, &program)));
  ptx_free(program);
  *image = linker->image;
  if (size) *size = linker->length + 1;
  return CUDA_SUCCESS;
}

CUresult cpu_LinkDestroy(CUlinkState handle) {
  ENTER_TO_RELEASE();
  return cpu_close_handle(&LINKER, handle);
}
