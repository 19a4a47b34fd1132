/* Questions for decoding/server.py, a helper process that reads code objects. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef enum {
  OPEN,        /* The data is a code object, or a bundle of them. The answer is an Image. */
  CLOSE,       /* The answer is empty. */
  FIND_SYMBOL, /* The data is its name. The answer is a Symbol. */
  DECODE,      /* The data is a kernel's name. The answer is a Kernel. */
  DISASSEMBLE, /* The data is an Instruction's address. The answer is its text. */
} Question;

typedef struct {
  uint32_t question, module;
  uint64_t bytes;
} DecoderRequest;

typedef enum { ANSWERED, NOT_FOUND, NOT_EMULATED } ReplyStatus;

typedef struct {
  uint32_t status;
  uint64_t bytes;
} Reply;

/* It is followed by the offset of each pointer that needs the image's address added, as a
   uint64_t, and then by the bytes of the image. */
typedef struct {
  uint64_t module, pointer_count, bytes;
} Image;

typedef struct {
  uint64_t offset, bytes;
} Symbol;

/* Start the helper, so that it is ready when it is needed. */
void start_decoder(void);

/* Returns the answer and a zero byte, to be freed; or NULL if what was asked for is not there. */
void *ask_decoder(Question question, uint32_t module, const void *data, size_t bytes);
