/* A libFuzzer entry for the cache: its entries, and the scan of a source that makes their keys. */
#include "core/compile/cache.h"
#include "core/compile/includes.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { PART_COUNT = 2 };

static const CacheKey KEY = {1, 2};

/* With a right checksum, which mutation alone would never find, the sizes inside are reached. */
static void decode_with_checksum(Bytes body) {
  CacheKey checksum = KEY;
  cache_key_add(&checksum, body);
  char *entry = malloc(sizeof checksum + body.size);
  if (!entry) return;
  memcpy(mempcpy(entry, &checksum, sizeof checksum), body.data, body.size);
  Bytes whole = {entry, sizeof checksum + body.size}, parts[PART_COUNT], again;
  if (cache_decode(KEY, whole, parts, PART_COUNT) && cache_encode(KEY, parts, PART_COUNT, &again)) {
    if (again.size != whole.size || memcmp(again.data, entry, again.size) != 0) abort();
    entry[body.size] ^= 1;
    if (cache_decode(KEY, whole, parts, PART_COUNT)) abort();
    bytes_free(&again);
  }
  free(entry);
}

/* Without a slash, an #include can name only files of the folder that does not exist. */
static void scan_as_source(Bytes text) {
  if (bytes_contain(text, "/")) return;
  Source source = {.text = text, .path = "no such folder/kernel.cu"};
  Includes includes;
  error_free(includes_scan(&source, &includes));
  includes_free(&includes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  Bytes input = {(const char *)data, size}, parts[PART_COUNT];
  cache_decode(KEY, input, parts, PART_COUNT);
  decode_with_checksum(input);
  scan_as_source(input);
  Strings names = {0};
  error_free(source_guess_kernels(&(Source){.text = input}, &names));
  strings_free(&names);
  return 0;
}
