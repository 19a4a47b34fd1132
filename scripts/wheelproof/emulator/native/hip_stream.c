/* Streams and events. No work is ever pending, so there is never anything to wait for. */
#include <stdlib.h>
#include <time.h>

#include "hip.h"

struct Stream {
  unsigned flags;
  int priority;
  Graph *capture;
};

typedef struct {
  struct timespec recorded;
  const Stream *capturing_stream;
} Event;

static Graph *capture_of(const Stream *stream) {
  return stream ? stream->capture : NULL;
}

hipError_t enqueue(Stream *stream, Work work) {
  if (capture_of(stream))
    add_captured(stream->capture, work);
  else
    work.run(work.arguments);
  return hipSuccess;
}

EXPORT hipError_t hipStreamCreateWithPriority(Stream **stream, unsigned flags, int priority) {
  *stream = copy_of(&(Stream){flags, priority, NULL}, sizeof **stream);
  return hipSuccess;
}

EXPORT hipError_t hipStreamCreateWithFlags(Stream **stream, unsigned flags) {
  return hipStreamCreateWithPriority(stream, flags, 0);
}

EXPORT hipError_t hipStreamDestroy(Stream *stream) {
  free(stream);
  return hipSuccess;
}

EXPORT hipError_t hipDeviceGetStreamPriorityRange(int *least, int *greatest) {
  *least = 1;
  *greatest = -1;
  return hipSuccess;
}

EXPORT hipError_t hipStreamGetPriority(const Stream *stream, int *priority) {
  *priority = stream ? stream->priority : 0;
  return hipSuccess;
}

EXPORT hipError_t hipStreamGetFlags(const Stream *stream, unsigned *flags) {
  *flags = stream ? stream->flags : 0;
  return hipSuccess;
}

EXPORT int hipGetStreamDeviceId(const Stream *) {
  return 0;
}

EXPORT hipError_t hipStreamSynchronize(const Stream *) {
  return hipSuccess;
}

EXPORT hipError_t hipStreamQuery(const Stream *) {
  return hipSuccess;
}

EXPORT hipError_t hipLaunchHostFunc(const Stream *stream, void (*function)(void *), void *data) {
  if (capture_of(stream))
    stop_not_emulated("hipLaunchHostFunc in a graph");
  function(data);
  return hipSuccess;
}

/* Capturing. */

EXPORT hipError_t hipStreamBeginCapture(Stream *stream, int) {
  if (!stream || stream->capture)
    return failure(hipErrorIllegalState);
  return hipGraphCreate(&stream->capture, 0);
}

EXPORT hipError_t hipStreamEndCapture(Stream *stream, Graph **graph) {
  *graph = capture_of(stream);
  if (!*graph)
    return failure(hipErrorIllegalState);
  stream->capture = NULL;
  return hipSuccess;
}

EXPORT hipError_t hipStreamIsCapturing(const Stream *stream, int *status) {
  *status = capture_of(stream) != NULL;
  return hipSuccess;
}

EXPORT hipError_t hipStreamGetCaptureInfo(const Stream *stream, int *status, uint64_t *id) {
  if (id)
    *id = (uint64_t)capture_of(stream);
  return hipStreamIsCapturing(stream, status);
}

/* Events. */

EXPORT hipError_t hipEventCreateWithFlags(Event **event, unsigned) {
  *event = allocate(sizeof **event);
  return hipSuccess;
}

EXPORT hipError_t hipEventDestroy(Event *event) {
  free(event);
  return hipSuccess;
}

EXPORT hipError_t hipEventRecord(Event *event, const Stream *stream) {
  clock_gettime(CLOCK_MONOTONIC, &event->recorded);
  event->capturing_stream = capture_of(stream) ? stream : NULL;
  return hipSuccess;
}

EXPORT hipError_t hipStreamWaitEvent(const Stream *stream, const Event *event, unsigned) {
  if (event->capturing_stream && event->capturing_stream != stream)
    stop_not_emulated("hipStreamWaitEvent that draws a second stream into a capture");
  return hipSuccess;
}

EXPORT hipError_t hipEventSynchronize(const Event *) {
  return hipSuccess;
}

EXPORT hipError_t hipEventQuery(const Event *) {
  return hipSuccess;
}

EXPORT hipError_t hipEventElapsedTime(float *milliseconds, const Event *start, const Event *end) {
  *milliseconds = (float)(end->recorded.tv_sec - start->recorded.tv_sec) * 1e3F +
                  (float)(end->recorded.tv_nsec - start->recorded.tv_nsec) / 1e6F;
  return hipSuccess;
}
