#include "launch.h"

#include <pthread.h>
#include <string.h>

#include "group.h"
#include "memory.h"
#include "order.h"
#include "settings.h"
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

/* The parts of a launch are shuffled in runs of neighbours, which share much of what they read. */
enum { MOST_RUNS = 64 };
typedef struct {
  const Grid *grid;
  size_t count, run_length;
  uint8_t order[MOST_RUNS];
  bool runs_backwards[MOST_RUNS];
} Schedule;

static void take_turn(const void *context, size_t turn, int thread) {
  const Schedule *schedule = context;
  size_t length = schedule->run_length;
  size_t run = schedule->order[turn / length];
  size_t place = schedule->runs_backwards[run] ? length - 1 - turn % length : turn % length;
  if (run * length + place < schedule->count)
    run_on_thread(schedule->grid, run * length + place, thread);
}

/* The order depends on no earlier launch. So a failure repeats in a stage that runs alone, and a
   thread mostly gets the parts whose inputs it wrote. */
static void run_shuffled(const Grid *grid, size_t count) {
  Schedule schedule = {.grid = grid, .count = count, .run_length = (count - 1) / MOST_RUNS + 1};
  size_t runs = (count - 1) / schedule.run_length + 1;
  uint64_t state = grid->seed;
  draw_order(&state, schedule.order, runs);
  for (size_t run = 0; run < runs; run++)
    schedule.runs_backwards[run] = draw(&state, 2);
  in_parallel(runs * schedule.run_length, take_turn, &schedule);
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
  if (!dispatch) {
    dispatch = device_allocate(sizeof *dispatch, DEVICE_MEMORY);
    grid.seed = number_setting("SEED");
  }
  describe(launch, dispatch);
  grid.launch = launch;
  grid.dispatch = dispatch;
  number_threads(&grid);

  const Kernel *kernel = launch->function->kernel;
  size_t groups = (size_t)launch->groups.x * launch->groups.y * launch->groups.z;
  if (kernel->may_wait_for_groups) /* As in a sort. A GPU starts the earlier ones first. */
    in_parallel_by_turns(groups, run_on_thread, &grid);
  else
    run_shuffled(&grid, groups * (kernel->has_lone_waves ? grid.waves_in_group : 1));
  pthread_mutex_unlock(&one_launch);
}
