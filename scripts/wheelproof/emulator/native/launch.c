#include "launch.h"

#include <pthread.h>
#include <string.h>

#include "group.h"
#include "memory.h"
#include "order.h"
#include "settings.h"
#include "stop.h"
#include "threads.h"

/* The parts of a launch, in runs of neighbours, which share much of what they read. */
enum { MOST_RUNS = 64 };
typedef struct {
  Grid grid;
  size_t count, run_length;
  uint8_t order[MOST_RUNS];
  bool runs_backwards;
} Schedule;

static void run_on_thread(const void *context, size_t turn, int thread) {
  static Group *groups[MOST_THREADS];
  const Schedule *schedule = context;
  size_t length = schedule->run_length;
  size_t place = schedule->runs_backwards ? length - 1 - turn % length : turn % length;
  size_t index = schedule->order[turn / length] * length + place;
  if (index >= schedule->count)
    return;
  if (!groups[thread])
    groups[thread] = allocate(sizeof(Group));
  Mishap mishap = run_part(groups[thread], &schedule->grid, index, POISON, UINT64_MAX);
  if (mishap.kind != NO_MISHAP)
    stop_at_mishap(groups[thread], &schedule->grid, index, mishap);
}

/* A workgroup may wait for an earlier one, as in a sort, and a GPU starts those first. */
static void run_in_order(Schedule *schedule) {
  schedule->run_length = schedule->count;
  schedule->order[0] = 0;
  schedule->runs_backwards = false;
  in_parallel_by_turns(schedule->count, run_on_thread, schedule);
}

/* The order depends on no earlier launch. So a failure repeats in a stage that runs alone, and a
   thread mostly gets the parts whose inputs it wrote. */
static void run_shuffled(Schedule *schedule, uint64_t seed) {
  size_t length = schedule->run_length = (schedule->count + MOST_RUNS - 1) / MOST_RUNS;
  size_t runs = (schedule->count + length - 1) / length;
  draw_order(&seed, schedule->order, runs);
  schedule->runs_backwards = draw(&seed, 2);
  in_parallel(runs * length, run_on_thread, schedule);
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
  static Schedule schedule;
  static uint64_t seed;
  note_launch();
  pthread_mutex_lock(&one_launch);
  if (!dispatch) {
    dispatch = device_allocate(sizeof *dispatch, DEVICE_MEMORY);
    seed = number_setting("SEED");
  }
  describe(launch, dispatch);
  Grid *grid = &schedule.grid;
  grid->launch = launch;
  grid->dispatch = dispatch;
  grid->seed = seed;
  number_threads(grid);

  const Kernel *kernel = launch->function->kernel;
  size_t groups = (size_t)launch->groups.x * launch->groups.y * launch->groups.z;
  schedule.count = groups * (kernel->has_lone_waves ? grid->waves_in_group : 1);
  if (kernel->may_wait_for_groups)
    run_in_order(&schedule);
  else
    run_shuffled(&schedule, seed);
  pthread_mutex_unlock(&one_launch);
}
