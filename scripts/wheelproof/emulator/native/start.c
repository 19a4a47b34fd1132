/* What a wave finds in its registers at its start. */
#include "group.h"

/* A thread's id has ten bits for each dimension that the kernel asks for. */
void number_threads(Grid *grid) {
  Dimensions threads = grid->launch->threads;
  uint32_t wanted = low_bits(10 * grid->launch->function->kernel->thread_id_dimensions);
  uint32_t *id = (uint32_t *)grid->thread_ids;
  for (uint32_t z = 0; z < threads.z; z++)
    for (uint32_t y = 0; y < threads.y; y++)
      for (uint32_t x = 0; x < threads.x; x++)
        *id++ = (z << 20 | y << 10 | x) & wanted;
  grid->threads_in_group = threads.x * threads.y * threads.z;
  grid->waves_in_group = (grid->threads_in_group + LANES - 1) / LANES;
}

static void set_pointer(Wave *wave, uint8_t number, uint64_t pointer) {
  set_scalar_64(wave, &(DestinationOperand){.number = number}, pointer);
}

static void separate_thread_ids(Wave *wave, uint32_t dimensions) {
  FOR_EACH(lane) {
    uint32_t packed = wave->vectors[0][lane];
    for (uint32_t axis = 0; axis < dimensions && has_lane(wave->scalars[EXEC], lane); axis++)
      wave->vectors[axis][lane] = packed >> 10 * axis & low_bits(10);
  }
}

/* To the wave its scratch is at address 0, so all that counts in the buffer's description is that
   it adds the lane's number. decoding/rdna2.py looks for that. */
static void describe_scratch(Wave *wave, const Kernel *kernel) {
  enum { ADDS_LANE = 1 << 23 };
  if (kernel->has_scratch_buffer) {
    set_pointer(wave, 0, 0);
    set_pointer(wave, 2, (uint64_t)ADDS_LANE << 32);
  }
  set_pointer(wave, kernel->flat_scratch_register, 0);
  wave->scalars[kernel->scratch_offset_register] = 0;
}

static void identify_group(Wave *wave, const Kernel *kernel, uint32_t number) {
  const uint32_t *id = wave->group->id;
  if (kernel->has_ids_in_trap_registers) {
    bool wants_z = kernel->group_id_registers[2] != DISCARD_SCALAR;
    wave->scalars[GROUP_ID_X] = id[0];
    wave->scalars[GROUP_ID_Y_AND_Z] = id[1] | (wants_z ? id[2] << 16 : 0);
    wave->scalars[WAVE_ID] = number << 25;
  } else {
    for (int axis = 0; axis < 3; axis++)
      wave->scalars[kernel->group_id_registers[axis]] = id[axis];
  }
}

void start_wave(Wave *wave, const Grid *grid, uint32_t number, uint32_t fill) {
  const Kernel *kernel = grid->launch->function->kernel;
  for (uint32_t i = 1; i < kernel->vector_registers; i++)
    FOR_EACH(lane)
      wave->vectors[i][lane] = fill;
  for (int i = 0; i < EXEC; i++)
    wave->scalars[i] = fill;

  uint32_t threads = grid->threads_in_group - number * LANES;
  uint32_t exec = threads >= LANES ? UINT32_MAX : low_bits(threads);
  FOR_EACH(lane)
    wave->vectors[0][lane] = has_lane(exec, lane) ? grid->thread_ids[number][lane] : fill;
  set_pointer(wave, EXEC, exec);
  wave->scalars[SCC] = 0;
  set_pointer(wave, kernel->packet_register, (uint64_t)&grid->dispatch->packet);
  set_pointer(wave, kernel->queue_register, SERVICE_ADDRESS);
  set_pointer(wave, kernel->arguments_register, (uint64_t)grid->dispatch->arguments);
  set_pointer(wave, kernel->dispatch_id_register, 0);
  describe_scratch(wave, kernel);
  identify_group(wave, kernel, number);
  if (kernel->has_separate_thread_ids)
    separate_thread_ids(wave, kernel->thread_id_dimensions);

  wave->flushes_subnormals = kernel->flushes_subnormals;
  wave->has_ended = false;
  wave->signals = wave->waits = wave->jumps = 0;
  wave->resume_at = instructions_of(kernel) + kernel->entry;
}
