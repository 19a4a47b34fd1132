/* Allocating, copying and filling. */
#include <string.h>

#include "hip.h"
#include "memory.h"

static hipError_t allocate_as(MemoryType type, void **pointer, size_t bytes) {
  *pointer = bytes ? device_allocate(bytes, type) : NULL;
  return *pointer || !bytes ? hipSuccess : failure(hipErrorOutOfMemory);
}

EXPORT hipError_t hipMalloc(void **pointer, size_t bytes) {
  return allocate_as(DEVICE_MEMORY, pointer, bytes);
}

EXPORT hipError_t hipFree(void *pointer) {
  return !pointer || device_free(pointer) ? hipSuccess : failure(hipErrorInvalidValue);
}

EXPORT hipError_t hipHostMalloc(void **pointer, size_t bytes, unsigned) {
  return allocate_as(PINNED_HOST_MEMORY, pointer, bytes);
}

EXPORT hipError_t hipExtMallocWithFlags(void **pointer, size_t bytes, unsigned) {
  return hipMalloc(pointer, bytes);
}

EXPORT hipError_t hipHostFree(void *pointer) {
  return hipFree(pointer);
}

EXPORT hipError_t hipMemGetInfo(size_t *free, size_t *total) {
  *free = DEVICE_BYTES - device_memory_use().bytes;
  *total = DEVICE_BYTES;
  return hipSuccess;
}

/* HIP knows nothing of the host's ordinary memory. */
EXPORT hipError_t hipPointerGetAttribute(void *value, int attribute, const void *pointer) {
  enum { MEMORY_TYPE = 2, RANGE_START = 11, RANGE_SIZE = 12 };
  Allocation found = allocation_around((uint64_t)pointer);
  if (!found.start)
    return hipErrorInvalidValue; /* This is the answer, and no later call should trip over it. */
  if (attribute == MEMORY_TYPE)
    *(uint32_t *)value = found.type;
  else if (attribute == RANGE_START)
    *(uint64_t *)value = found.start;
  else if (attribute == RANGE_SIZE)
    *(size_t *)value = found.bytes;
  else
    stop_not_emulated("hipPointerGetAttribute of attribute %d", attribute);
  return hipSuccess;
}

EXPORT hipError_t hipDrvPointerGetAttributes(unsigned count, const int *attributes, void **values,
                                             const void *pointer) {
  hipError_t error = hipSuccess;
  for (unsigned i = 0; i < count && !error; i++)
    error = hipPointerGetAttribute(values[i], attributes[i], pointer);
  return error;
}

/* HIP refuses a range that starts in the device's memory and leaves its allocation. */
static bool is_valid_range(const void *pointer, size_t bytes) {
  uint64_t start = (uint64_t)pointer;
  return !bytes || (is_in_arena(start) ? may_access(start, start, bytes, true) : pointer != NULL);
}

bool is_valid_copy(Copy copy) {
  return is_valid_range(copy.to, copy.bytes) && is_valid_range(copy.from, copy.bytes);
}

void run_copy(const void *arguments) {
  const Copy *copy = arguments;
  if (copy->bytes)
    memmove(copy->to, copy->from, copy->bytes);
}

static hipError_t copy_on(Stream *stream, void *to, const void *from, size_t bytes) {
  Copy copy = {to, from, bytes};
  return is_valid_copy(copy) ? enqueue(stream, WORK(run_copy, copy))
                             : failure(hipErrorInvalidValue);
}

#define COPY(name, stream, ...)                                                                    \
  EXPORT hipError_t name(void *to, const void *from, __VA_ARGS__) {                                \
    return copy_on(stream, to, from, bytes);                                                       \
  }
COPY(hipMemcpy, NULL, size_t bytes, int)
COPY(hipMemcpyHtoD, NULL, size_t bytes)
COPY(hipMemcpyDtoH, NULL, size_t bytes)
COPY(hipMemcpyAsync, stream, size_t bytes, int, Stream *stream)
COPY(hipMemcpyWithStream, stream, size_t bytes, int, Stream *stream)
COPY(hipMemcpyHtoDAsync, stream, size_t bytes, Stream *stream)
COPY(hipMemcpyDtoHAsync, stream, size_t bytes, Stream *stream)
COPY(hipMemcpyDtoDAsync, stream, size_t bytes, Stream *stream)

bool is_valid_fill(Fill fill) {
  return is_valid_range(fill.to, fill.count * fill.element_bytes);
}

void run_fill(const void *arguments) {
  const Fill *fill = arguments;
  if (fill->element_bytes == sizeof(uint32_t))
    fill_words(fill->to, fill->count * sizeof(uint32_t), fill->value);
  else if (fill->element_bytes == sizeof(uint16_t))
    for (size_t i = 0; i < fill->count; i++)
      ((uint16_t *)fill->to)[i] = fill->value;
  else if (fill->count)
    memset(fill->to, (uint8_t)fill->value, fill->count);
}

static hipError_t fill_on(Stream *stream, Fill fill) {
  return is_valid_fill(fill) ? enqueue(stream, WORK(run_fill, fill))
                             : failure(hipErrorInvalidValue);
}

#define FILL(name, element_bytes)                                                                  \
  EXPORT hipError_t name(void *to, uint32_t value, size_t count) {                                 \
    return fill_on(NULL, (Fill){to, value, element_bytes, count});                                 \
  }                                                                                                \
  EXPORT hipError_t name##Async(void *to, uint32_t value, size_t count, Stream *stream) {          \
    return fill_on(stream, (Fill){to, value, element_bytes, count});                               \
  }
FILL(hipMemset, 1)
FILL(hipMemsetD8, 1)
FILL(hipMemsetD32, 4)
