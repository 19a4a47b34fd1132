/* Run a kernel over a grid. */
#pragma once

#include <stddef.h>

#include "program.h"

typedef struct Function Function;

typedef struct {
  uint32_t number; /* By which the decoder knows it. */
  uint8_t *image;  /* Its code and its constants, in the device's memory. */
  Function *functions;
  bool is_built_in;
} Module;

struct Function {
  Module *module;
  char *name;
  Kernel *kernel;
  Function *next; /* In its module. */
};

typedef struct {
  uint32_t x, y, z;
} Dimensions;

/* It points to nothing of the caller's, so a copy of its bytes can be run later. */
typedef struct {
  const Function *function;
  Dimensions groups, threads;
  uint32_t lds_bytes;
  uint8_t arguments[];
} Launch;

enum { MOST_THREADS_IN_GROUP = 1024, LDS_BYTES = 65536, MOST_ARGUMENT_BYTES = 65536 };

/* What a kernel gets for a pointer to a service of the real runtime. Using it is no fault. */
#define SERVICE_ADDRESS (3ULL << 48)

static inline bool is_service(uint64_t address) {
  return address >> 32 == SERVICE_ADDRESS >> 32;
}

/* Returns once the kernel has ended. If a workgroup cannot, it stops the process. */
void run_launch(const Launch *launch);
