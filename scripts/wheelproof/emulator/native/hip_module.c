/* Code objects: those that XLA compiles, and those that are built into the plugin. */
#include <elf.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "decoder.h"
#include "hip.h"
#include "memory.h"
#include "numbers.h"
#include "settings.h"

/* HIP is given only a file's start. These find its end. */

static size_t bytes_of_elf(const Elf64_Ehdr *header) {
  const Elf64_Shdr *sections = (const void *)((const char *)header + header->e_shoff);
  size_t end = header->e_shoff + header->e_shnum * sizeof *sections;
  for (const Elf64_Shdr *section = sections; section < sections + header->e_shnum; section++)
    if (section->sh_type != SHT_NOBITS)
      end = MAX(end, section->sh_offset + section->sh_size);
  return end;
}

#define BUNDLE_MAGIC "__CLANG_OFFLOAD_BUNDLE__"
typedef struct {
  char magic[sizeof BUNDLE_MAGIC - 1];
  uint64_t entry_count;
} Bundle;

/* The first follows the Bundle, and each is followed by the name of its target. */
typedef struct __attribute__((packed)) {
  uint64_t offset, bytes, name_bytes;
} BundleEntry;

static size_t bytes_of_bundle(const Bundle *bundle) {
  const BundleEntry *entry = (const void *)(bundle + 1);
  size_t end = 0;
  for (uint64_t i = 0; i < bundle->entry_count; i++) {
    end = MAX(end, entry->offset + entry->bytes);
    entry = (const void *)((const char *)(entry + 1) + entry->name_bytes);
  }
  return end;
}

#define COMPRESSED_MAGIC "CCOB"
typedef struct {
  char magic[sizeof COMPRESSED_MAGIC - 1];
  uint16_t version, method;
  union {
    uint32_t bytes_in_version_2;
    uint64_t bytes_in_version_3;
  };
} CompressedBundle;

static size_t bytes_of_compressed(const CompressedBundle *bundle) {
  if (bundle->version != 2 && bundle->version != 3)
    stop_not_emulated("a compressed bundle of kernels in version %d", bundle->version);
  return bundle->version == 2 ? bundle->bytes_in_version_2 : bundle->bytes_in_version_3;
}

static bool starts_with(const void *file, const char *magic) {
  return strncmp(file, magic, strlen(magic)) == 0;
}

static size_t bytes_of_file(const void *file) {
  if (starts_with(file, ELFMAG))
    return bytes_of_elf(file);
  if (starts_with(file, BUNDLE_MAGIC))
    return bytes_of_bundle(file);
  if (starts_with(file, COMPRESSED_MAGIC))
    return bytes_of_compressed(file);
  stop_not_emulated("a file of kernels in an unknown format");
}

/* Modules. */

static uint8_t *place_in_memory(const Image *image) {
  const uint64_t *pointers = (const uint64_t *)(image + 1);
  uint8_t *placed = device_allocate(image->bytes, DEVICE_MEMORY);
  if (!placed)
    stop_not_emulated("loading kernels while the device's memory is full");
  memcpy(placed, pointers + image->pointer_count, image->bytes);
  for (uint64_t i = 0; i < image->pointer_count; i++)
    *(uint64_t *)(placed + pointers[i]) += (uint64_t)placed;
  return placed;
}

EXPORT hipError_t hipModuleLoadData(Module **module, const void *file) {
  Image *image = ask_decoder(OPEN, 0, file, bytes_of_file(file));
  if (!image)
    return failure(hipErrorNoBinaryForGpu);
  *module = copy_of(&(Module){image->module, place_in_memory(image), NULL, false}, sizeof **module);
  free(image);
  return hipSuccess;
}

EXPORT hipError_t hipModuleUnload(Module *module) {
  for (Function *function = module->functions, *next = NULL; function; function = next) {
    next = function->next;
    free(function->kernel);
    free(function->name);
    free(function);
  }
  free(ask_decoder(CLOSE, module->number, "", 0));
  device_free(module->image);
  free(module);
  return hipSuccess;
}

EXPORT hipError_t hipModuleGetGlobal(void **pointer, size_t *bytes, const Module *module,
                                     const char *name) {
  Symbol *symbol = ask_decoder(FIND_SYMBOL, module->number, name, strlen(name));
  if (!symbol)
    return failure(hipErrorNotFound);
  if (pointer)
    *pointer = module->image + symbol->offset;
  if (bytes)
    *bytes = symbol->bytes;
  free(symbol);
  return hipSuccess;
}

EXPORT hipError_t hipModuleGetFunction(Function **function, Module *module, const char *name) {
  Kernel *kernel = ask_decoder(DECODE, module->number, name, strlen(name));
  if (!kernel)
    return failure(hipErrorNotFound);
  *function = copy_of(&(Function){module, strdup(name), kernel, NULL}, sizeof **function);
  (*function)->next = __atomic_exchange_n(&module->functions, *function, __ATOMIC_SEQ_CST);
  return hipSuccess;
}

/* The plugin registers its own kernels as it loads. Each is unpacked when it is first wanted. */

typedef struct {
  const void *file;
  Module *module;
} FatBinary;

typedef struct {
  const void *symbol;
  const char *name;
  FatBinary *binary;
  Function *function;
} BuiltIn;

static int by_symbol(const void *a, const void *b) {
  uintptr_t first = (uintptr_t)((const BuiltIn *)a)->symbol;
  uintptr_t second = (uintptr_t)((const BuiltIn *)b)->symbol;
  return (first > second) - (first < second);
}

static void *built_in; /* A search tree. There are thousands. */
static pthread_mutex_t built_in_lock = PTHREAD_MUTEX_INITIALIZER;

typedef struct {
  uint32_t magic, version;
  const void *file;
} FatBinaryWrapper;

EXPORT FatBinary *__hipRegisterFatBinary(const FatBinaryWrapper *wrapper) {
  return copy_of(&(FatBinary){wrapper->file, NULL}, sizeof(FatBinary));
}

EXPORT void __hipRegisterFunction(FatBinary *binary, const void *symbol, const char *,
                                  const char *name) {
  pthread_mutex_lock(&built_in_lock);
  tsearch(copy_of(&(BuiltIn){symbol, name, binary, NULL}, sizeof(BuiltIn)), &built_in, by_symbol);
  pthread_mutex_unlock(&built_in_lock);
}

static hipError_t unpack(BuiltIn *kernel) {
  FatBinary *binary = kernel->binary;
  if (!binary->module)
    hipModuleLoadData(&binary->module, binary->file);
  if (binary->module) {
    binary->module->is_built_in = true;
    return hipModuleGetFunction(&kernel->function, binary->module, kernel->name);
  }
  note_no_kernels(setting("TARGET"));
  return hipErrorNoBinaryForGpu;
}

EXPORT hipError_t hipGetFuncBySymbol(Function **function, const void *symbol) {
  pthread_mutex_lock(&built_in_lock);
  BuiltIn **found = (BuiltIn **)tfind(&(BuiltIn){.symbol = symbol}, &built_in, by_symbol);
  BuiltIn *kernel = found ? *found : NULL;
  hipError_t error = kernel && !kernel->function ? unpack(kernel) : hipSuccess;
  *function = kernel ? kernel->function : NULL;
  pthread_mutex_unlock(&built_in_lock);
  return kernel ? error : failure(hipErrorInvalidDeviceFunction);
}

/* The attributes are hints, and a limit on LDS that each launch checks. But HIP knows a built-in
   kernel here only by its symbol, and not by its Function, which is what XLA passes. */
EXPORT hipError_t hipFuncSetAttribute(const void *kernel, int, int) {
  pthread_mutex_lock(&built_in_lock);
  bool is_symbol = tfind(&(BuiltIn){.symbol = kernel}, &built_in, by_symbol);
  bool is_known = is_symbol || !((const Function *)kernel)->module->is_built_in;
  pthread_mutex_unlock(&built_in_lock);
  return is_known ? hipSuccess : failure(hipErrorInvalidDeviceFunction);
}
