/* Spread work over the cores that this process may use. */
#pragma once

#include <stddef.h>

enum { MOST_THREADS = 256 };

/* One piece of work. No two pieces that run at the same time get the same `thread`. */
typedef void Piece(const void *context, size_t index, int thread);

/* Do pieces 0 to count - 1, and return when all are done. They start in that order, `grain` at a
   time, with IEEE 754's default arithmetic. A piece must not call this. */
void in_parallel(size_t count, size_t grain, Piece *piece, const void *context);
