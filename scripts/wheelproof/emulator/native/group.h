/* Run one part of a launch: a workgroup, or one wave of a kernel that has lone waves. */
#pragma once

#include "wave.h"

/* What the runtime puts into the device's memory for a launch. */
typedef struct {
  struct { /* HSA's kernel dispatch packet. */
    uint16_t header, dimensions, group_size[3], reserved;
    uint32_t grid_size[3], scratch_bytes, lds_bytes;
    uint64_t kernel, arguments, reserved_too, completion_signal;
  } packet;
  uint8_t arguments[MOST_ARGUMENT_BYTES];
} Dispatch;

typedef struct {
  const Launch *launch;
  const Dispatch *dispatch;
  uint64_t seed; /* Of the order of its workgroups and waves. */
  uint32_t threads_in_group, waves_in_group;
  uint32_t thread_ids[MOST_WAVES][LANES]; /* What each wave finds in v0. */
} Grid;

/* Work out the rest of a grid from its launch. */
void number_threads(Grid *grid);

/* Make this the wave `number` of its group. Registers that get no value hold `fill`. */
void start_wave(Wave *wave, const Grid *grid, uint32_t number, uint32_t fill);

/* Registers start as `fill`, and the part gives up as ENDLESS after `most_jumps`. */
Mishap run_part(Group *group, const Grid *grid, size_t index, uint32_t fill, uint64_t most_jumps);

/* Say what went wrong in a part that has just run, and stop the process. */
_Noreturn void stop_at_mishap(Group *group, const Grid *grid, size_t index, Mishap mishap);
