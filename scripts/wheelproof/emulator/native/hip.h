/* What the files of the stand-in HIP runtime share. Names and numbers are those of HIP 6 and 7.

   There is one device, and work is done by the time that the call which queues it returns. A
   function is either written to HIP's documented behaviour or left out: see environment.py. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "launch.h"
#include "stop.h"

typedef enum {
  hipSuccess = 0,
  hipErrorInvalidValue = 1,
  hipErrorOutOfMemory = 2,
  hipErrorInvalidConfiguration = 9,
  hipErrorInvalidDeviceFunction = 98,
  hipErrorInvalidDevice = 101,
  hipErrorNoBinaryForGpu = 209,
  hipErrorIllegalState = 401,
  hipErrorNotFound = 500,
  hipErrorLaunchFailure = 719,
} hipError_t;

/* Return an error, and keep it for hipGetLastError, through which kernels' launches report. */
hipError_t failure(hipError_t error);

enum { THREADS_ON_CORE = 2048 };

/* Something for a stream to do. Its arguments are plain bytes, which a graph can copy and keep. */
typedef struct {
  void (*run)(const void *arguments);
  const void *arguments;
  size_t bytes;
} Work;
#define WORK(run, arguments) ((Work){run, &(arguments), sizeof(arguments)})

typedef struct Graph Graph;
typedef struct Stream Stream;

/* Do the work, or add it to the graph that the stream is capturing. */
hipError_t enqueue(Stream *stream, Work work);

EXPORT hipError_t hipGraphCreate(Graph **graph, unsigned flags);
void add_captured(Graph *graph, Work work);

typedef struct {
  void *to;
  const void *from;
  size_t bytes;
} Copy;
bool is_valid_copy(Copy copy);
void run_copy(const void *arguments);

typedef struct {
  void *to;
  uint32_t value;
  size_t element_bytes, count;
} Fill;
bool is_valid_fill(Fill fill);
void run_fill(const void *arguments);

/* hipKernelNodeParams. */
typedef struct {
  Dimensions threads;
  void **extra;
  Function *function;
  Dimensions groups;
  void **arguments;
  unsigned dynamic_lds_bytes;
} LaunchRequest;

/* On success, the work's arguments are the caller's to free. */
hipError_t work_of_launch(const LaunchRequest *request, Work *work);

/* Find a kernel that is built into the plugin by the address of its host function. */
EXPORT hipError_t hipGetFuncBySymbol(Function **function, const void *symbol);
