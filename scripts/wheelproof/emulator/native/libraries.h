/* What the host's versions of AMD's libraries share. */
#pragma once

#include <stdlib.h>

#include "hip.h"

enum { LIBRARY_SUCCESS = 0 };

/* A handle, a plan or a descriptor of any library. libraries/signatures.py keeps in it what the
   program has set, so that the helper process has nothing to remember. */
typedef struct {
  char description[1000];
  Stream *stream;
} Handle;

#define DEFINE_DESCRIPTOR(create, destroy)                                                         \
  EXPORT int create(Handle **handle) {                                                             \
    *handle = allocate(sizeof **handle);                                                           \
    return LIBRARY_SUCCESS;                                                                        \
  }                                                                                                \
  EXPORT int destroy(Handle *handle) {                                                             \
    free(handle);                                                                                  \
    return LIBRARY_SUCCESS;                                                                        \
  }

#define DEFINE_HANDLE(create, destroy, set_stream)                                                 \
  DEFINE_DESCRIPTOR(create, destroy)                                                               \
  EXPORT int set_stream(Handle *handle, Stream *stream) {                                          \
    handle->stream = stream;                                                                       \
    return LIBRARY_SUCCESS;                                                                        \
  }

/* A call's arguments. For one that computes, the first is a Handle. */
enum { MOST_ARGUMENTS = 24 };
typedef struct {
  uint64_t each[MOST_ARGUMENTS];
} Words;

/* Call a function of libraries/. The last two parameters are those of note_host_call. */
int call_helper(const char *function, const Words *words, const char *noted_as, bool *is_noted);

/* An array in the device's memory is held to its allocation, as a kernel's accesses are. */
void require_allocated(const void *first, const void *last, size_t bytes, bool writes);
