/* Helper processes, which run wheelproof's Python. Each has a socket as its standard input. */
#pragma once

#include <stddef.h>

typedef struct {
  const char *name; /* For messages. */
  int socket;
} Helper;

/* Run the `main` of a module below wheelproof.emulator. The second argument may be NULL. */
void start_helper(Helper *helper, char *module, char *first, char *second);

/* These stop the process if the helper has ended. */
void send_to(const Helper *helper, const void *data, size_t bytes);
void receive_from(const Helper *helper, void *data, size_t bytes);
