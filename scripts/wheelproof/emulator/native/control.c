/* Instructions that steer a wave. */
#include <xmmintrin.h>

#include "wave.h"

void abandon(const Wave *wave, const Instruction *instruction, MishapKind kind, uint32_t lane,
             uint64_t address) {
  wave->group->mishap = (Mishap){kind, instruction, wave, lane, address};
  longjmp(wave->group->on_mishap, 1);
}

HANDLER(unsupported) {
  abandon(wave, instruction, UNSUPPORTED, 0, 0);
}

HANDLER(trap) {
  abandon(wave, instruction, TRAP, 0, 0);
}

static const Instruction *give_way(Wave *wave, const Instruction *resume_at) {
  wave->resume_at = resume_at;
  return NULL;
}

HANDLER(end_program) {
  wave->has_ended = true;
  return give_way(wave, instruction);
}

HANDLER(signal_barrier) {
  wave->signals++;
  return give_way(wave, instruction + 1);
}

HANDLER(wait_at_barrier) {
  if (wave->waits == wave->signals) /* It would wait for itself. */
    abandon(wave, instruction, UNSUPPORTED, 0, 0);
  if (wave->waits >= wave->group->barriers_passed)
    return give_way(wave, instruction);
  wave->waits++;
  return instruction + 1;
}

HANDLER(yield) {
  return give_way(wave, instruction + 1);
}

static const Instruction *go_to(Wave *wave, const Instruction *from, uint32_t index) {
  enum { JUMPS_IN_TURN = 1024 }; /* Its loop may be waiting for another wave. */
  if (!--wave->group->jumps_left)
    abandon(wave, from, ENDLESS, 0, 0);
  const Instruction *target = instructions_of(wave->group->launch->function->kernel) + index;
  return ++wave->jumps % JUMPS_IN_TURN ? target : give_way(wave, target);
}

HANDLER(branch) {
  bool is_zero = !scalar_32(wave, &instruction->sources[0]);
  if (is_zero != instruction->branch.if_zero)
    return instruction + 1;
  return go_to(wave, instruction, instruction->branch.target);
}

HANDLER(get_pc) {
  uint64_t image = (uint64_t)wave->group->launch->function->module->image;
  set_scalar_64(wave, &instruction->results[0], image + instruction->address + sizeof(uint32_t));
  return instruction + 1;
}

/* Go to the address in the source, and leave the address to return to in the result. */
HANDLER(swap_pc) {
  const Function *function = wave->group->launch->function;
  uint64_t target = scalar_64(wave, &instruction->sources[0]) - (uint64_t)function->module->image;
  get_pc(wave, instruction);

  /* The instruction there may be one that decodes to nothing, so take the first from there on. */
  const Instruction *all = instructions_of(function->kernel);
  uint32_t low = 0;
  uint32_t high = function->kernel->instruction_count;
  while (low < high) {
    uint32_t middle = (low + high) / 2;
    if (all[middle].address < target)
      low = middle + 1;
    else
      high = middle;
  }
  if (low == function->kernel->instruction_count)
    abandon(wave, instruction, UNSUPPORTED, 0, 0);
  return go_to(wave, instruction, low);
}

static void set_flushing(Wave *wave, bool flushes) {
  wave->flushes_subnormals = flushes;
  _mm_setcsr(flushes ? FLUSHING_MODE : IEEE_MODE);
}

HANDLER(flush_subnormals) {
  set_flushing(wave, scalar_32(wave, &instruction->sources[0]));
  return instruction + 1;
}

const Instruction *without_flushing(Handler *handler, Wave *wave, const Instruction *instruction) {
  set_flushing(wave, false);
  const Instruction *next = handler(wave, instruction);
  set_flushing(wave, true);
  return next;
}
