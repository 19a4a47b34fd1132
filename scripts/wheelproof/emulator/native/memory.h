/* The device's memory: one range of the host's addresses, in which none is ever used twice. So a
   kernel's pointers are the host's, and an access to freed memory shows like any other stray one.

   As on a GPU, a read may go on to the end of an allocation's last page. A write may go on only
   to the next multiple of 256 bytes, where XLA's usual allocator would start another buffer. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "stop.h"

/* What memory and registers hold until they are written: a NaN, and half of no valid address. */
#define POISON 0x7fc0deadU

#define DEVICE_BYTES (64ULL << 30)
#define ARENA_BYTES (1ULL << 42)
enum { PAGE = 4096 };

typedef struct {
  uint64_t start : 62, type : 2, end; /* Of the page's allocation. Zeros if it has none. */
} Page;

typedef struct {
  uint64_t start;
  Page *pages;
} Arena;
extern Arena arena;

/* hipMemoryType. Kernels can reach the host's pinned memory too. */
typedef enum { NO_MEMORY, PINNED_HOST_MEMORY, DEVICE_MEMORY } MemoryType;

typedef struct {
  uint64_t start, bytes; /* `start` is 0 for none. */
  MemoryType type;
} Allocation;

/* Returns poisoned memory, or NULL if the device has not that much. */
void *device_allocate(size_t bytes, MemoryType type);

Allocation allocation_around(uint64_t address);

/* Returns false if no allocation starts there. */
bool device_free(void *pointer);

/* start_up/memory_stats.py reads this too. */
typedef struct {
  size_t allocations, bytes, most_bytes, largest, limit;
} MemoryUse;

EXPORT MemoryUse device_memory_use(void);

void fill_words(void *memory, size_t bytes, uint32_t word);

static inline uint64_t round_up(uint64_t value, uint64_t step) {
  return (value + step - 1) / step * step;
}

static inline bool is_in_arena(uint64_t address) {
  return arena.start && address - arena.start < ARENA_BYTES;
}

static inline Page *page_at(uint64_t address) {
  return &arena.pages[(address - arena.start) / PAGE];
}

static inline uint64_t end_of_access(uint64_t address, bool writes) {
  return round_up(page_at(address)->end, writes ? 1 : PAGE);
}

/* Do the `bytes` bytes at `first`, those at `last`, and all between belong to one allocation? */
static inline bool may_access(uint64_t first, uint64_t last, size_t bytes, bool writes) {
  if (!is_in_arena(first))
    return false;
  uint64_t end = end_of_access(first, writes);
  return last < end && bytes <= end - last;
}
