/* A decoded kernel. decoding/program.py declares the same things, and the build checks that the
   two agree. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { LANES = 32 };

/* Vector registers. The GPU has the first 256. */
enum {
  VECTOR_REGISTERS = 256,
  SPARE_VECTOR = 256, /* Three, for an instruction that takes several steps here. */
  ZERO_VECTOR = 259,  /* Two, which are never written. */
  VECTOR_SLOTS = 261,
};

/* Scalar registers. RDNA 3 and 4 number those below SCC in the same way. */
enum {
  SCALAR_REGISTERS = 106,
  VCC = 106,
  GROUP_ID_Y_AND_Z = 115, /* These three are the trap handler's ttmp7 to ttmp9. */
  WAVE_ID = 116,
  GROUP_ID_X = 117,
  M0 = 125,
  EXEC = 126,
  SCC = 128,
  ZERO_SCALAR = 130,    /* Two, which are never written. */
  DISCARD_SCALAR = 132, /* Two, which are never read. */
  SPARE_SCALAR = 134,   /* One, and another that is read as its high word. */
  SCALAR_SLOTS = 136,
};

enum { NEGATE = 1, ABSOLUTE = 2, HIGH_HALF = 4 };

/* Its value is the OR of a vector register, a scalar register and a constant, two of which are
   zero. So reading any kind of source is the same code, with no branch. */
typedef struct {
  uint16_t vector;
  uint8_t scalar;
  uint8_t modifiers;
  uint32_t constant[2];
} SourceOperand;

typedef struct {
  uint16_t number; /* Whether it is a vector register or a scalar one depends on the opcode. */
  bool is_high_half;
} DestinationOperand;

typedef enum { GLOBAL, GLOBAL_FROM_BASE, FLAT, SCRATCH, LDS, BUFFER } Space;

/* What the sources of a load, a store or an atomic are. */
enum { ADDRESS, BASE, DATA, EXTRA };

typedef struct {
  int32_t offset;
  uint8_t space;
  uint8_t bytes;
  bool is_signed;
  bool fills_half; /* A load leaves the other half of its register as it is. */
} Access;

typedef struct {
  uint32_t target; /* An index into the kernel's instructions. */
  bool if_zero;    /* Otherwise it is taken if its source is not zero. */
} Branch;

/* Each lane reads another in a row of 16. */
typedef struct {
  uint16_t has_source;    /* A bit for each place in a row. */
  bool reads_inactive;    /* A lane that EXEC has switched off still counts as a source. */
  bool zero_if_no_source; /* Otherwise such a lane is not written. */
  bool reads_other_row;
  uint32_t lanes; /* Only these take part. */
} Shuffle;

/* How a matrix instruction's operands lie in the lanes. wmma.c has the two layouts. */
typedef struct {
  bool splits_factors;
} Wmma;

typedef struct {
  uint16_t opcode; /* An index into HANDLERS. */
  DestinationOperand results[3];
  SourceOperand sources[4];
  uint32_t address; /* Of the GPU's instruction that this is, or is a step of. */
  union {
    Access access;
    Branch branch;
    Shuffle shuffle;
    Wmma wmma;
  };
} Instruction;

typedef enum {
  EXPLICIT, /* The caller gives it. All the others are the runtime's to fill in. */
  GROUP_COUNT_X,
  GROUP_COUNT_Y,
  GROUP_COUNT_Z,
  GROUP_SIZE_X,
  GROUP_SIZE_Y,
  GROUP_SIZE_Z,
  GRID_DIMENSIONS,
  DYNAMIC_LDS_BYTES,
  ALWAYS_ZERO,
  SERVICE, /* A pointer to something that only the real runtime has, such as printf's buffer. */
} ArgumentKind;

typedef struct {
  uint32_t offset, bytes, kind;
} Argument;

/* Its instructions follow it in memory, and then its arguments. */
typedef struct {
  uint32_t instruction_count, argument_count;
  uint32_t entry;   /* An index into its instructions. */
  uint32_t address; /* In its code object. */
  uint32_t argument_bytes, lds_bytes, scratch_bytes, vector_registers, most_threads;
  uint8_t thread_id_dimensions;
  bool flushes_subnormals;  /* Those of f32. */
  bool has_lone_waves;      /* It has no barrier, LDS or waiting, so its waves can run apart. */
  bool may_wait_for_groups; /* It sleeps, or can read what another workgroup has just written. */
  bool has_separate_thread_ids;   /* In v0, v1 and v2, as on RDNA 2. Otherwise v0 has all three. */
  bool has_ids_in_trap_registers; /* Those of its workgroup and of its wave, as on RDNA 4. */
  bool has_scratch_buffer;        /* s[0:3] describe its scratch, as on RDNA 2. */
  /* The scalar registers in which a wave starts with these. DISCARD_SCALAR for none. */
  uint8_t flat_scratch_register, scratch_offset_register;
  uint8_t packet_register, queue_register, arguments_register, dispatch_id_register;
  uint8_t group_id_registers[3];
} Kernel;

static inline const Instruction *instructions_of(const Kernel *kernel) {
  return (const Instruction *)(kernel + 1);
}

static inline const Argument *arguments_of(const Kernel *kernel) {
  return (const Argument *)(instructions_of(kernel) + kernel->instruction_count);
}
