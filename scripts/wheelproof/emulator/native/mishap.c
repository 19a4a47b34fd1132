/* Explain why a kernel could not go on. */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

#include "decoder.h"
#include "group.h"
#include "memory.h"
#include "stop.h"

static bool is_same(Mishap a, Mishap b) {
  return a.kind == b.kind && a.instruction == b.instruction && a.wave == b.wave &&
         a.lane == b.lane && a.address == b.address;
}

/* Run the part again with other values in the registers that nothing has written. If it goes
   another way only then, one of them led to the address. This costs a sound kernel nothing. */
static const char *origin_of_address(Group *group, const Grid *grid, size_t index, Mishap mishap) {
  static const uint32_t OTHER_FILLS[] = {0, ~POISON};
  uint64_t most_jumps = 2 * (UINT64_MAX - group->jumps_left) + 1000;
  for (size_t i = 0; i < sizeof OTHER_FILLS / sizeof *OTHER_FILLS; i++) {
    bool depends = !is_same(mishap, run_part(group, grid, index, OTHER_FILLS[i], most_jumps));
    if (!is_same(mishap, run_part(group, grid, index, POISON, most_jumps)))
      return "Running it again did not show where the address came from";
    if (depends)
      return "The address came from a register that was never written";
  }
  return "The address did not come from a register that was never written";
}

void stop_at_mishap(Group *group, const Grid *grid, size_t index, Mishap mishap) {
  static pthread_mutex_t first_mishap = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&first_mishap);
  const Function *function = grid->launch->function;
  uint32_t address = mishap.instruction->address;
  const char *text = ask_decoder(DISASSEMBLE, function->module->number, &address, sizeof address);
  char where[600]; /* The name of a C++ template can be thousands of letters long. */
  snprintf(where, sizeof where, "`%s` at %+d in kernel %.300s", text,
           (int)(address - function->kernel->address), function->name);
  if (mishap.kind == UNSUPPORTED)
    stop_not_emulated("the instruction %s", where);
  if (mishap.kind == TRAP)
    stop_at_fault("%s aborts the program", where);

  const char *deed = mishap.kind == BAD_READ    ? "reads"
                     : mishap.kind == BAD_WRITE ? "writes"
                                                : "uses scratch offset";
  const char *origin = origin_of_address(group, grid, index, mishap);
  stop_at_fault("%s %s 0x%" PRIx64 ", which is not allocated (lane %u, workgroup %u,%u,%u). %s",
                where, deed, mishap.address, mishap.lane, group->id[0], group->id[1], group->id[2],
                origin);
}
