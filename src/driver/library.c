/* Remembers which file serves which machine, and fills each file's table. */
#include "driver/library.h"

#include "driver/toolkit.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static Error *search_system(const Library *library, LibraryFile *file) {
  for (file->edition = library->editions; file->edition->soname; file->edition++) {
    snprintf(file->path, sizeof file->path, "%s", file->edition->soname);
    if (dlopen(file->path, RTLD_LAZY)) return NULL;
  }
  return error_new("cannot load %s (%s): %s", library->name, dlerror(), library->remedy);
}

static Error *search(const Library *library, Machine machine, const LibraryFile **result) {
  LibraryState *state = library->state;
  LibraryFile found = {0};
  TRY(library->wheel ? toolkit_search(library, machine, &found) : search_system(library, &found));
  int index = 0;
  while (index < state->file_count && strcmp(state->files[index].path, found.path) != 0) index++;
  if (index == LIBRARY_MAX_FILES)
    return error_new("these devices need more than %d versions of %s", index, library->name);
  if (index == state->file_count) state->files[state->file_count++] = found;
  *result = &state->files[index];
  return NULL;
}

static Error *recall_or_search(const Library *library, Machine machine, const LibraryFile **file) {
  LibraryState *state = library->state;
  for (int i = 0; i < state->choice_count; i++) {
    if (memcmp(&state->choices[i].machine, &machine, sizeof machine) != 0) continue;
    *file = state->choices[i].file;
    return *file ? NULL : error_new("%s was not found: %s", library->name, library->remedy);
  }
  *file = NULL;
  Error *error = search(library, machine, file);
  if (error && (!library->is_optional || error == error_no_memory())) return error;
  if (state->choice_count < LIBRARY_MAX_CHOICES) {
    state->choices[state->choice_count].machine = machine;
    state->choices[state->choice_count++].file = *file;
  }
  return error;
}

Error *library_find(const Library *library, Machine machine, const LibraryFile **file) {
  pthread_mutex_lock(&library->state->finding);
  Error *error = recall_or_search(library, machine, file);
  pthread_mutex_unlock(&library->state->finding);
  return error;
}

static Error *fill_table(const Library *library, const LibraryFile *file, char *table) {
  void *handle = library->wheel ? toolkit_open(library, file) : dlopen(file->path, RTLD_LAZY);
  if (!handle)
    return error_new("cannot load %s (%s): %s", library->name, dlerror(), library->remedy);
  if (library->check) TRY(library->check(handle));
  for (const Symbol *symbol = library->symbols; symbol->name; symbol++) {
    void *function =
        library->look_up ? library->look_up(handle, symbol) : dlsym(handle, symbol->name);
    if (!function && !symbol->is_optional)
      return error_new("%s lacks %s, so it is too old: %s", file->path, symbol->name,
                       library->remedy);
    memcpy(table + symbol->offset, &function, sizeof function);
  }
  return library->prepare ? library->prepare(table, file) : NULL;
}

Error *library_open(const Library *library, const LibraryFile *file, const void **result) {
  LibraryState *state = library->state;
  size_t index = (size_t)(file - state->files);
  char *table = (char *)library->tables + index * library->table_size;
  pthread_mutex_lock(&state->opening);
  Error *error = state->is_open[index] ? NULL : fill_table(library, file, table);
  state->is_open[index] = !error;
  pthread_mutex_unlock(&state->opening);
  if (!error) *result = table;
  return error;
}

bool library_is_open(const Library *library, const LibraryFile *file) {
  LibraryState *state = library->state;
  pthread_mutex_lock(&state->opening);
  bool is_open = state->is_open[file - state->files];
  pthread_mutex_unlock(&state->opening);
  return is_open;
}

Error *library_load(const Library *library, Machine machine, const void **table) {
  const LibraryFile *file = NULL;
  TRY(library_find(library, machine, &file));
  return library_open(library, file, table);
}

/* The loader's message starts with the file that it could not open, which may be a dependency. */
bool library_is_installed(const Library *library) {
  for (const Edition *edition = library->editions; edition->soname; edition++) {
    if (dlopen(edition->soname, RTLD_LAZY)) return true;
    const char *message = dlerror();
    size_t length = strlen(edition->soname);
    if (strncmp(message, edition->soname, length) != 0 || message[length] != ':') return true;
  }
  return false;
}
