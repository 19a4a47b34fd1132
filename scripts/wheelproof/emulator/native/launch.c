#include "launch.h"

#include <pthread.h>
#include <string.h>

#include "group.h"
#include "memory.h"
#include "stop.h"
#include "threads.h"

static void run_on_thread(const void *grid, size_t index, int thread) {
  static Group *groups[MOST_THREADS];
  if (!groups[thread])
    groups[thread] = allocate(sizeof(Group));
  Mishap mishap = run_part(groups[thread], grid, index, POISON, UINT64_MAX);
  if (mishap.kind != NO_MISHAP)
    stop_at_mishap(groups[thread], grid, index, mishap);
}

static void describe(const Launch *launch, Dispatch *dispatch) {
  const Kernel *kernel = launch->function->kernel;
  Dimensions threads = launch->threads;
  Dimensions groups = launch->groups;
  dispatch->packet = (typeof(dispatch->packet)){
      .dimensions = 3,
      .group_size = {threads.x, threads.y, threads.z},
      .grid_size = {groups.x * threads.x, groups.y * threads.y, groups.z * threads.z},
      .scratch_bytes = kernel->scratch_bytes,
      .lds_bytes = launch->lds_bytes,
      .arguments = (uint64_t)dispatch->arguments,
  };
  memcpy(dispatch->arguments, launch->arguments, kernel->argument_bytes);
}

void run_launch(const Launch *launch) {
  static pthread_mutex_t one_launch = PTHREAD_MUTEX_INITIALIZER;
  static Dispatch *dispatch;
  static Grid grid;
  note_launch();
  pthread_mutex_lock(&one_launch);
  if (!dispatch)
    dispatch = device_allocate(sizeof *dispatch, DEVICE_MEMORY);
  describe(launch, dispatch);
  grid.launch = launch;
  grid.dispatch = dispatch;
  number_threads(&grid);

  size_t groups = (size_t)launch->groups.x * launch->groups.y * launch->groups.z;
  if (launch->function->kernel->has_lone_waves)
    in_parallel(groups * grid.waves_in_group, run_on_thread, &grid);
  else /* A workgroup may wait for an earlier one, as in a sort. */
    in_parallel_by_turns(groups, run_on_thread, &grid);
  pthread_mutex_unlock(&one_launch);
}
