#include "group.h"

#include <stdlib.h>
#include <string.h>
#include <xmmintrin.h>

#include "memory.h"
#include "order.h"
#include "stop.h"

/* Give the group's first `count` waves poisoned LDS and scratch. */
static void prepare_memory(Group *group, uint32_t count) {
  size_t each = (size_t)group->launch->function->kernel->scratch_bytes * LANES;
  if (each * count > group->scratch_capacity) {
    free(group->scratch);
    group->scratch_capacity = each * count;
    group->scratch = allocate(group->scratch_capacity + OVERREAD);
  }
  fill_words(group->scratch, each * count, POISON);
  group->lds_bytes = group->launch->lds_bytes;
  fill_words(group->lds, group->lds_bytes, POISON);
  for (uint32_t i = 0; i < count; i++) {
    group->waves[i].group = group;
    group->waves[i].scratch = group->scratch + each * i;
  }
}

static void run_wave(Wave *wave) {
  if (wave->flushes_subnormals)
    _mm_setcsr(FLUSHING_MODE);
  for (const Instruction *next = wave->resume_at; next;)
    next = HANDLERS[next->opcode](wave, next);
  if (wave->flushes_subnormals)
    _mm_setcsr(IEEE_MODE);
}

/* The waves take turns, in a new order each time round, until all have ended. */
static void run_waves(Group *group, uint32_t count, uint64_t seed) {
  enum { ALL_ENDED = INT32_MAX };
  for (group->barriers_passed = 0; group->barriers_passed != ALL_ENDED;) {
    uint32_t fewest_signals = ALL_ENDED;
    uint8_t order[MOST_WAVES];
    draw_order(&seed, order, count);
    for (uint32_t turn = 0; turn < count; turn++) {
      Wave *wave = &group->waves[order[turn]];
      if (!wave->has_ended)
        run_wave(wave);
      if (!wave->has_ended)
        fewest_signals = MIN(fewest_signals, wave->signals);
    }
    group->barriers_passed = fewest_signals;
  }
}

static void start_and_run(Group *group, const Grid *grid, size_t index, uint32_t fill) {
  const Launch *launch = grid->launch;
  uint32_t first = 0;
  uint32_t count = grid->waves_in_group;
  if (launch->function->kernel->has_lone_waves) {
    first = index % count;
    index /= count;
    count = 1;
  }
  group->launch = launch;
  group->id[0] = index % launch->groups.x;
  group->id[1] = index / launch->groups.x % launch->groups.y;
  group->id[2] = index / launch->groups.x / launch->groups.y;
  prepare_memory(group, count);
  for (uint32_t i = 0; i < count; i++)
    start_wave(&group->waves[i], grid, first + i, fill);
  run_waves(group, count, grid->seed + (index << 32));
}

Mishap run_part(Group *group, const Grid *grid, size_t index, uint32_t fill, uint64_t most_jumps) {
  group->jumps_left = most_jumps;
  if (setjmp(group->on_mishap)) {
    _mm_setcsr(IEEE_MODE);
    return group->mishap;
  }
  start_and_run(group, grid, index, fill);
  return (Mishap){.kind = NO_MISHAP};
}
