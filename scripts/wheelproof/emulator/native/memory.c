#include "memory.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "numbers.h"
#include "stop.h"
#include "threads.h"

enum {
  GRANULE = 256,
  GAP = 64 << 10, /* Between allocations, so that an overrun does not land in the next one. */
  HUGE_PAGE = 2 << 20,
};

Arena arena;
static uint64_t next_free;
static MemoryUse use = {.limit = DEVICE_BYTES};
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *reserve(size_t bytes) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
  if (memory == MAP_FAILED)
    stop_broken("it cannot reserve 4 TB of addresses; see ulimit -v and vm.overcommit_memory");
  madvise(memory, bytes, MADV_DONTDUMP);
  madvise(memory, bytes, MADV_NOHUGEPAGE);
  return memory;
}

static void mark_pages(uint64_t start, uint64_t bytes, Allocation owner) {
  for (uint64_t page = start; page < start + bytes; page += PAGE)
    *page_at(page) = (Page){owner.start, owner.type, owner.start + owner.bytes};
}

Allocation allocation_around(uint64_t address) {
  if (!may_access(address, address, 1, true))
    return (Allocation){0};
  Page page = *page_at(address);
  return (Allocation){page.start, page.end - page.start, page.type};
}

/* Returns the start of a new allocation, or 0. */
static uint64_t claim(size_t bytes, MemoryType type) {
  if (!arena.start) {
    arena.pages = reserve(ARENA_BYTES / PAGE * sizeof *arena.pages);
    arena.start = next_free = (uint64_t)reserve(ARENA_BYTES);
  }
  if (bytes > DEVICE_BYTES - use.bytes)
    return 0;
  if (use.bytes + bytes > (size_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE))
    stop_not_emulated("a program that needs more memory than this machine has");
  uint64_t start = round_up(next_free + GAP, bytes < HUGE_PAGE ? PAGE : HUGE_PAGE);
  if (!is_in_arena(start + bytes + GAP))
    stop_not_emulated("a program that allocates more than 4 TB in all");
  next_free = start + bytes;
  use.allocations++;
  use.bytes += bytes;
  use.most_bytes = MAX(use.most_bytes, use.bytes);
  use.largest = MAX(use.largest, bytes);
  mark_pages(start, bytes, (Allocation){start, bytes, type});
  return start;
}

void fill_words(void *memory, size_t bytes, uint32_t word) {
  for (size_t i = 0; i < bytes / sizeof word; i++)
    ((uint32_t *)memory)[i] = word;
}

typedef struct {
  char *start;
  size_t bytes;
} Range;

static void poison_part(const void *context, size_t index, int thread) {
  (void)thread;
  const Range *range = context;
  size_t offset = index * HUGE_PAGE;
  fill_words(range->start + offset, MIN(range->bytes - offset, HUGE_PAGE), POISON);
}

void *device_allocate(size_t bytes, MemoryType type) {
  if (bytes > DEVICE_BYTES)
    return NULL;
  bytes = round_up(MAX(bytes, 1), GRANULE);
  pthread_mutex_lock(&lock);
  Range range = {(char *)claim(bytes, type), round_up(bytes, PAGE)};
  pthread_mutex_unlock(&lock);
  if (!range.start)
    return NULL;
  if (bytes < HUGE_PAGE) {
    poison_part(&range, 0, 0);
  } else {
    madvise(range.start, range.bytes, MADV_HUGEPAGE);
    in_parallel(round_up(bytes, HUGE_PAGE) / HUGE_PAGE, poison_part, &range);
  }
  return range.start;
}

bool device_free(void *pointer) {
  pthread_mutex_lock(&lock);
  Allocation found = allocation_around((uint64_t)pointer);
  bool is_start = found.start && found.start == (uint64_t)pointer;
  if (is_start) {
    mark_pages(found.start, found.bytes, (Allocation){0});
    use.bytes -= found.bytes;
    madvise(pointer, found.bytes, MADV_DONTNEED);
    if (found.bytes >= HUGE_PAGE) /* Lets Linux join its mappings again; it allows only so many. */
      madvise(pointer, found.bytes, MADV_NOHUGEPAGE);
  }
  pthread_mutex_unlock(&lock);
  return is_start;
}

MemoryUse device_memory_use(void) {
  return use;
}
