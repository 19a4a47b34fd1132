/* Launching kernels, and what can be asked about them. */
#include <stdlib.h>
#include <string.h>

#include "hip.h"
#include "memory.h"
#include "numbers.h"

static uint64_t count_of(Dimensions size) {
  return (uint64_t)size.x * size.y * size.z;
}

static uint64_t hidden_value(ArgumentKind kind, const LaunchRequest *request) {
  Dimensions groups = request->groups;
  Dimensions threads = request->threads;
  const uint64_t values[] = {
      [GROUP_COUNT_X] = groups.x, [GROUP_COUNT_Y] = groups.y,
      [GROUP_COUNT_Z] = groups.z, [GROUP_SIZE_X] = threads.x,
      [GROUP_SIZE_Y] = threads.y, [GROUP_SIZE_Z] = threads.z,
      [GRID_DIMENSIONS] = 3,      [DYNAMIC_LDS_BYTES] = request->dynamic_lds_bytes,
      [ALWAYS_ZERO] = 0,          [SERVICE] = SERVICE_ADDRESS,
  };
  return values[kind];
}

/* In place of a pointer to each argument, a caller may give them all in one buffer. */
static const char *packed_arguments(void *const *extra) {
  enum { BUFFER_POINTER = 1 };
  if ((uintptr_t)extra[0] != BUFFER_POINTER)
    stop_not_emulated("a launch whose extra options do not start with its arguments");
  return extra[1];
}

static void gather_arguments(const LaunchRequest *request, uint8_t *gathered) {
  const Kernel *kernel = request->function->kernel;
  for (uint32_t i = 0; i < kernel->argument_count; i++) {
    Argument argument = arguments_of(kernel)[i];
    uint64_t hidden = hidden_value(argument.kind, request);
    const void *value = argument.kind != EXPLICIT ? &hidden
                        : request->arguments ? request->arguments[i]
                                             : packed_arguments(request->extra) + argument.offset;
    memcpy(gathered + argument.offset, value, argument.bytes);
  }
}

static void run_work(const void *launch) {
  run_launch(launch);
}

hipError_t work_of_launch(const LaunchRequest *request, Work *work) {
  enum { LDS_GRANULE = 512 };
  const Kernel *kernel = request->function->kernel;
  uint64_t threads = count_of(request->threads);
  uint64_t lds_bytes = (uint64_t)kernel->lds_bytes + request->dynamic_lds_bytes;
  if (!threads || !count_of(request->groups) || threads > MOST_THREADS_IN_GROUP)
    return failure(hipErrorInvalidConfiguration);
  if (threads > kernel->most_threads)
    return failure(hipErrorLaunchFailure);
  if (lds_bytes > LDS_BYTES)
    return failure(hipErrorInvalidValue);
  if (kernel->argument_bytes > MOST_ARGUMENT_BYTES)
    stop_not_emulated("a kernel with %u bytes of arguments", kernel->argument_bytes);

  size_t bytes = sizeof(Launch) + kernel->argument_bytes;
  Launch *launch = allocate(bytes);
  launch->function = request->function;
  launch->groups = request->groups;
  launch->threads = request->threads;
  launch->lds_bytes = round_up(lds_bytes, LDS_GRANULE);
  gather_arguments(request, launch->arguments);
  *work = (Work){run_work, launch, bytes};
  return hipSuccess;
}

static hipError_t launch_on(Stream *stream, LaunchRequest request) {
  Work work = {0};
  hipError_t error = work_of_launch(&request, &work);
  if (!error)
    enqueue(stream, work);
  free((void *)work.arguments);
  return error;
}

EXPORT hipError_t hipModuleLaunchKernel(Function *function, unsigned groups_x, unsigned groups_y,
                                        unsigned groups_z, unsigned threads_x, unsigned threads_y,
                                        unsigned threads_z, unsigned lds_bytes, Stream *stream,
                                        void **arguments, void **extra) {
  Dimensions groups = {groups_x, groups_y, groups_z};
  Dimensions threads = {threads_x, threads_y, threads_z};
  return launch_on(stream, (LaunchRequest){threads, extra, function, groups, arguments, lds_bytes});
}

EXPORT hipError_t hipLaunchKernel(const void *symbol, Dimensions groups, Dimensions threads,
                                  void **arguments, size_t lds_bytes, Stream *stream) {
  LaunchRequest request = {threads, NULL, NULL, groups, arguments, lds_bytes};
  hipError_t error = hipGetFuncBySymbol(&request.function, symbol);
  return error ? error : launch_on(stream, request);
}

/* What C++ passes in kernel<<<...>>>() reaches the kernel's host function through these. */

static _Thread_local struct {
  Dimensions groups, threads;
  size_t lds_bytes;
  Stream *stream;
} pushed;

EXPORT hipError_t __hipPushCallConfiguration(Dimensions groups, Dimensions threads,
                                             size_t lds_bytes, Stream *stream) {
  pushed = (typeof(pushed)){groups, threads, lds_bytes, stream};
  return hipSuccess;
}

EXPORT hipError_t __hipPopCallConfiguration(Dimensions *groups, Dimensions *threads,
                                            size_t *lds_bytes, Stream **stream) {
  *groups = pushed.groups;
  *threads = pushed.threads;
  *lds_bytes = pushed.lds_bytes;
  *stream = pushed.stream;
  return hipSuccess;
}

EXPORT hipError_t hipFuncGetAttribute(int *value, int attribute, const Function *function) {
  enum { MAX_THREADS_PER_BLOCK, SHARED_SIZE_BYTES, LOCAL_SIZE_BYTES = 3, NUM_REGS };
  const Kernel *kernel = function->kernel;
  switch (attribute) {
  case MAX_THREADS_PER_BLOCK:
    *value = (int)kernel->most_threads;
    break;
  case SHARED_SIZE_BYTES:
    *value = (int)kernel->lds_bytes;
    break;
  case LOCAL_SIZE_BYTES:
    *value = (int)kernel->scratch_bytes;
    break;
  case NUM_REGS:
    *value = (int)kernel->vector_registers;
    break;
  default:
    stop_not_emulated("hipFuncGetAttribute of attribute %d", attribute);
  }
  return hipSuccess;
}

/* How many workgroups a core has room for. This only steers the size of a grid. */
EXPORT hipError_t hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(int *groups,
                                                                     const Function *function,
                                                                     int threads,
                                                                     size_t dynamic_lds_bytes) {
  size_t lds_bytes = function->kernel->lds_bytes + dynamic_lds_bytes;
  *groups = MIN(THREADS_ON_CORE / MAX(threads, LANES), (int)(LDS_BYTES / MAX(lds_bytes, 1)));
  return hipSuccess;
}

EXPORT hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int *groups, const void *symbol,
                                                               int threads, size_t lds_bytes) {
  Function *function = NULL;
  hipError_t error = hipGetFuncBySymbol(&function, symbol);
  if (error)
    return error;
  return hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(groups, function, threads, lds_bytes);
}
