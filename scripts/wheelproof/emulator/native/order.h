/* The order in which workgroups and waves run. A GPU promises none, so it is drawn from the run's
   seed, and a kernel that relies on one can go wrong here too. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Advance a state, and return a number below `limit`. This is SplitMix64. */
static inline uint32_t draw(uint64_t *state, uint32_t limit) {
  uint64_t bits = *state += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return (bits >> 32) * limit >> 32;
}

/* Fill `order` with the numbers below `count`, shuffled. */
static inline void draw_order(uint64_t *state, uint8_t *order, uint32_t count) {
  order[0] = 0;
  for (uint32_t i = 1; i < count; i++) {
    uint32_t other = draw(state, i + 1);
    order[i] = order[other];
    order[other] = i;
  }
}
