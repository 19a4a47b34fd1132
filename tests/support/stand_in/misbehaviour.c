/* Makes the emulated GPU misbehave as real ones do. Whatever is not asked for goes to the emulator.

   STANDIN_NO_DEVICE     if set, HIP finds no device
   STANDIN_FAULT         a kernel whose name holds this prints ROCm's fault message, then hangs
   STANDIN_WEDGED        if set, so does a large allocation
   STANDIN_IDLE_KERNEL   a kernel whose name holds this reports success and computes nothing
   STANDIN_IDLE_PRODUCT  if set, so does hipBLASLt's product */

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SUCCESS = 0, NO_DEVICE = 100, LARGE_BYTES = 32 << 20 };

#define EMULATOR(function) ((typeof(&function))from_emulator(#function))

static void *from_emulator(const char *function) {
  return dlsym(dlopen("libwheelproof_emulator.so", RTLD_LAZY | RTLD_NOLOAD), function);
}

/* Print what ROCm prints at an aperture violation, then hang so that only SIGKILL helps. */
static _Noreturn void fault_and_hang(const char *kernel) {
  signal(SIGINT, SIG_IGN);
  signal(SIGTERM, SIG_IGN);
  fprintf(stderr,
          "stand-in: process %d hangs\n"
          "Kernel Name: %s\n"
          ":0:rocdevice.cpp :3586: 1 us: Callback: Queue 0x7f00 aborting with error : "
          "HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION: The agent attempted to access memory "
          "beyond the largest legal address. code: 0x29\n",
          getpid(), kernel);
  for (;;)
    pause();
}

int hipInit(unsigned flags) {
  return getenv("STANDIN_NO_DEVICE") ? NO_DEVICE : EMULATOR(hipInit)(flags);
}

int hipGetDeviceCount(int *count) {
  *count = 0;
  return getenv("STANDIN_NO_DEVICE") ? NO_DEVICE : EMULATOR(hipGetDeviceCount)(count);
}

const char *hipGetErrorString(int error) {
  if (error == NO_DEVICE)
    return "no ROCm-capable device is detected";
  return EMULATOR(hipGetErrorString)(error);
}

int hipMalloc(void **pointer, size_t bytes) {
  if (getenv("STANDIN_WEDGED") && bytes >= LARGE_BYTES)
    fault_and_hang("none");
  return EMULATOR(hipMalloc)(pointer, bytes);
}

/* A launch gives only a kernel's handle, so its name is kept from when it was looked up. */
typedef struct Kernel {
  const void *handle;
  const char *name;
  const struct Kernel *older;
} Kernel;
static const Kernel *_Atomic newest_kernel;

int hipModuleGetFunction(void **handle, void *module, const char *name) {
  int error = EMULATOR(hipModuleGetFunction)(handle, module, name);
  Kernel *kernel = malloc(sizeof *kernel);
  if (!kernel)
    abort();
  *kernel = (Kernel){*handle, strdup(name), newest_kernel};
  newest_kernel = kernel;
  return error;
}

static const char *name_of(const void *handle) {
  for (const Kernel *kernel = newest_kernel; kernel; kernel = kernel->older)
    if (kernel->handle == handle)
      return kernel->name;
  return "";
}

static int is_chosen_by(const char *variable, const void *handle) {
  const char *part = getenv(variable);
  return part && strstr(name_of(handle), part);
}

int hipModuleLaunchKernel(void *handle, unsigned groups_x, unsigned groups_y, unsigned groups_z,
                          unsigned threads_x, unsigned threads_y, unsigned threads_z,
                          unsigned lds_bytes, void *stream, void **arguments, void **extra) {
  if (is_chosen_by("STANDIN_FAULT", handle))
    fault_and_hang(name_of(handle));
  if (is_chosen_by("STANDIN_IDLE_KERNEL", handle))
    return SUCCESS;
  return EMULATOR(hipModuleLaunchKernel)(handle, groups_x, groups_y, groups_z, threads_x, threads_y,
                                         threads_z, lds_bytes, stream, arguments, extra);
}

int hipblasLtMatmul(void *handle, void *operation, void *alpha, void *a, void *a_layout, void *b,
                    void *b_layout, void *beta, void *c, void *c_layout, void *d, void *d_layout,
                    void *algorithm, void *workspace, size_t workspace_bytes, void *stream) {
  if (getenv("STANDIN_IDLE_PRODUCT"))
    return SUCCESS;
  return EMULATOR(hipblasLtMatmul)(handle, operation, alpha, a, a_layout, b, b_layout, beta, c,
                                   c_layout, d, d_layout, algorithm, workspace, workspace_bytes,
                                   stream);
}
