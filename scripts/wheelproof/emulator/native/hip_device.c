/* The device, its description, and errors. */
#include <stdio.h>
#include <string.h>

#include "hip.h"
#include "memory.h"
#include "settings.h"

enum { HIP_VERSION = 71300000, MOST_GROUPS_Y_Z = 65535, MEMORY_BUS_BITS = 256 };

static _Thread_local hipError_t last_error;

hipError_t failure(hipError_t error) {
  return last_error = error;
}

EXPORT hipError_t hipGetLastError(void) {
  hipError_t error = last_error;
  last_error = hipSuccess;
  return error;
}

EXPORT hipError_t hipPeekAtLastError(void) {
  return last_error;
}

#define NAME(error)                                                                                \
  case error:                                                                                      \
    return #error

EXPORT const char *hipGetErrorString(hipError_t error) {
  switch (error) {
    NAME(hipSuccess);
    NAME(hipErrorInvalidValue);
    NAME(hipErrorOutOfMemory);
    NAME(hipErrorInvalidConfiguration);
    NAME(hipErrorInvalidDeviceFunction);
    NAME(hipErrorInvalidDevice);
    NAME(hipErrorNoBinaryForGpu);
    NAME(hipErrorIllegalState);
    NAME(hipErrorNotFound);
    NAME(hipErrorLaunchFailure);
  }
  return "hipErrorUnknown";
}

EXPORT hipError_t hipInit(unsigned) {
  own_up_to_crashes();
  return hipSuccess;
}

EXPORT hipError_t hipRuntimeGetVersion(int *version) {
  *version = HIP_VERSION;
  return hipSuccess;
}

EXPORT hipError_t hipDriverGetVersion(int *version) {
  return hipRuntimeGetVersion(version);
}

EXPORT hipError_t hipGetDeviceCount(int *count) {
  *count = 1;
  return hipSuccess;
}

EXPORT hipError_t hipSetDevice(int device) {
  return device == 0 ? hipSuccess : failure(hipErrorInvalidDevice);
}

EXPORT hipError_t hipGetDevice(int *device) {
  *device = 0;
  return hipSuccess;
}

EXPORT hipError_t hipDeviceGet(int *device, int ordinal) {
  *device = ordinal;
  return hipSetDevice(ordinal);
}

EXPORT hipError_t hipDeviceSynchronize(void) {
  return hipSuccess;
}

EXPORT hipError_t hipDeviceCanAccessPeer(int *can, int, int) {
  *can = false;
  return hipSuccess;
}

/* Contexts, which plugins up to 0.9.1 and Triton's launcher use. The device has one. */

static char the_context;
static _Thread_local void *current_context;

EXPORT hipError_t hipDevicePrimaryCtxRetain(void **context, int device) {
  *context = &the_context;
  return hipSetDevice(device);
}

EXPORT hipError_t hipDevicePrimaryCtxGetState(int device, unsigned *flags, int *is_active) {
  *flags = 0;
  *is_active = false;
  return hipSetDevice(device);
}

EXPORT hipError_t hipCtxGetCurrent(void **context) {
  *context = current_context;
  return hipSuccess;
}

EXPORT hipError_t hipCtxSetCurrent(void *context) {
  current_context = context;
  return hipSuccess;
}

/* The description. */

EXPORT hipError_t hipDeviceGetName(char *name, int room, int device) {
  snprintf(name, room, "%s", setting("NAME"));
  return hipSetDevice(device);
}

EXPORT hipError_t hipDeviceGetPCIBusId(char *address, int room, int device) {
  snprintf(address, room, "ffff:00:00.0"); /* No device of the machine's is there. */
  return hipSetDevice(device);
}

EXPORT hipError_t hipDeviceTotalMem(size_t *bytes, int device) {
  *bytes = DEVICE_BYTES;
  return hipSetDevice(device);
}

/* hipDeviceProp_tR0600. What XLA does not read is left at zero. */
typedef struct {
  char name[256];
  char identifiers[32];
  size_t totalGlobalMem, sharedMemPerBlock;
  int regsPerBlock, warpSize;
  size_t memPitch;
  int maxThreadsPerBlock, maxThreadsDim[3], maxGridSize[3], clockRate;
  size_t totalConstMem;
  int major, minor;
  size_t textureAlignment, texturePitchAlignment;
  int deviceOverlap, multiProcessorCount;
  int modes_textures_and_bus[54];
  int memoryClockRate, memoryBusWidth, l2CacheSize, persistingL2CacheMaxSize;
  int maxThreadsPerMultiProcessor, streamPrioritiesSupported;
  int globalL1CacheSupported, localL1CacheSupported;
  size_t sharedMemPerMultiprocessor;
  int regsPerMultiprocessor;
  int managed_memory_and_cooperation[11];
  size_t sharedMemPerBlockOptin;
  int other_features[114];
  char gcnArchName[256];
  size_t maxSharedMemoryPerMultiProcessor;
  int amd_features[12];
} Properties;
_Static_assert(offsetof(Properties, gcnArchName) == 1160 && sizeof(Properties) == 1472,
               "HIP's ABI");

EXPORT hipError_t hipGetDevicePropertiesR0600(Properties *properties, int device) {
  const char *target = setting("TARGET");
  int gigabytes_a_second = number_setting("GIGABYTES_A_SECOND");
  *properties = (Properties){
      .totalGlobalMem = DEVICE_BYTES,
      .sharedMemPerBlock = LDS_BYTES,
      .sharedMemPerBlockOptin = LDS_BYTES,
      .sharedMemPerMultiprocessor = LDS_BYTES,
      .maxSharedMemoryPerMultiProcessor = LDS_BYTES,
      .regsPerBlock = number_setting("REGISTERS"),
      .regsPerMultiprocessor = number_setting("REGISTERS"),
      .warpSize = LANES,
      .maxThreadsPerBlock = MOST_THREADS_IN_GROUP,
      .maxThreadsDim = {MOST_THREADS_IN_GROUP, MOST_THREADS_IN_GROUP, MOST_THREADS_IN_GROUP},
      .maxGridSize = {INT32_MAX, MOST_GROUPS_Y_Z, MOST_GROUPS_Y_Z},
      .maxThreadsPerMultiProcessor = THREADS_ON_CORE,
      .multiProcessorCount = number_setting("CORES"),
      .clockRate = (int)(strtod(setting("GIGAHERTZ"), NULL) * 1e6),
      .memoryClockRate = gigabytes_a_second * (1000000 / (2 * MEMORY_BUS_BITS / 8)),
      .memoryBusWidth = MEMORY_BUS_BITS,
      .l2CacheSize = number_setting("L2_CACHE"),
      .major = 10 + target[strlen("gfx1")] - '0',
      .minor = target[strlen("gfx11")] - '0',
  };
  snprintf(properties->gcnArchName, sizeof properties->gcnArchName, "%s", target);
  return hipDeviceGetName(properties->name, sizeof properties->name, device);
}

typedef enum {
  ATTRIBUTE_ECC_ENABLED = 0,
  ATTRIBUTE_CLOCK_RATE = 5,
  ATTRIBUTE_MAJOR = 23,
  ATTRIBUTE_MAX_BLOCK_DIM_X = 26,
  ATTRIBUTE_MAX_BLOCK_DIM_Y = 27,
  ATTRIBUTE_MAX_BLOCK_DIM_Z = 28,
  ATTRIBUTE_MAX_GRID_DIM_X = 29,
  ATTRIBUTE_MAX_GRID_DIM_Y = 30,
  ATTRIBUTE_MAX_GRID_DIM_Z = 31,
  ATTRIBUTE_MAX_THREADS_PER_BLOCK = 56,
  ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR = 57,
  ATTRIBUTE_MINOR = 61,
  ATTRIBUTE_MULTIPROCESSOR_COUNT = 63,
  ATTRIBUTE_MAX_REGISTERS_PER_BLOCK = 71,
  ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR = 72,
  ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK = 74,
  ATTRIBUTE_SHARED_MEMORY_PER_BLOCK_OPTIN = 75,
  ATTRIBUTE_SHARED_MEMORY_PER_MULTIPROCESSOR = 76,
  ATTRIBUTE_WARP_SIZE = 87,
  ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR = 10002,
} Attribute;

static int value_of(Attribute attribute, const Properties *properties) {
  switch (attribute) {
  case ATTRIBUTE_ECC_ENABLED:
    return false;
  case ATTRIBUTE_CLOCK_RATE:
    return properties->clockRate;
  case ATTRIBUTE_MAJOR:
    return properties->major;
  case ATTRIBUTE_MINOR:
    return properties->minor;
  case ATTRIBUTE_MAX_BLOCK_DIM_X:
  case ATTRIBUTE_MAX_BLOCK_DIM_Y:
  case ATTRIBUTE_MAX_BLOCK_DIM_Z:
  case ATTRIBUTE_MAX_THREADS_PER_BLOCK:
    return properties->maxThreadsPerBlock;
  case ATTRIBUTE_MAX_GRID_DIM_X:
  case ATTRIBUTE_MAX_GRID_DIM_Y:
  case ATTRIBUTE_MAX_GRID_DIM_Z:
    return properties->maxGridSize[attribute - ATTRIBUTE_MAX_GRID_DIM_X];
  case ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR:
    return properties->maxThreadsPerMultiProcessor;
  case ATTRIBUTE_MULTIPROCESSOR_COUNT:
    return properties->multiProcessorCount;
  case ATTRIBUTE_MAX_REGISTERS_PER_BLOCK:
  case ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR:
    return properties->regsPerBlock;
  case ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK:
  case ATTRIBUTE_SHARED_MEMORY_PER_BLOCK_OPTIN:
  case ATTRIBUTE_SHARED_MEMORY_PER_MULTIPROCESSOR:
  case ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR:
    return LDS_BYTES;
  case ATTRIBUTE_WARP_SIZE:
    return properties->warpSize;
  }
  stop_not_emulated("hipDeviceGetAttribute of attribute %d", attribute);
}

EXPORT hipError_t hipDeviceGetAttribute(int *value, Attribute attribute, int device) {
  Properties properties;
  hipError_t error = hipGetDevicePropertiesR0600(&properties, device);
  *value = value_of(attribute, &properties);
  return error;
}
