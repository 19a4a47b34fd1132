/* Spread work over the cores that this process may use. */
#pragma once

#include <pthread.h>
#include <stddef.h>

enum { MOST_THREADS = 256 };

/* One piece of work. No two pieces that run at the same time get the same `thread`. */
typedef void Piece(const void *context, size_t index, int thread);

/* Do pieces 0 to count - 1 with IEEE 754's default arithmetic, and return when all are done. A
   piece must not call either function.

   Each thread starts on a share of its own, which is the same from call to call, so that it finds
   much of what the last kernel wrote in its own cache. */
void in_parallel(size_t count, Piece *piece, const void *context);

/* The same for pieces that may wait for earlier ones: they start one by one, in order. */
void in_parallel_by_turns(size_t count, Piece *piece, const void *context);

/* The thread for which this one is doing pieces, or else this one. */
pthread_t calling_thread(void);
