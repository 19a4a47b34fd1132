#include "threads.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <x86intrin.h>

#include "numbers.h"
#include "stop.h"

/* Most kernels take less time than waking a thread does, so a helper looks for more work for this
   many clock cycles, about 0.3 ms, before it sleeps. */
enum { PATIENCE = 1 << 20 };

static struct {
  Piece *piece;
  const void *context;
  size_t count, grain;
  atomic_size_t next;
  atomic_bool is_open;
  atomic_int helpers; /* Those that may be reading the fields above. */
} job;

static _Alignas(64) atomic_uint jobs_posted;
static atomic_int sleepers;
static pthread_mutex_t sleep_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t job_posted = PTHREAD_COND_INITIALIZER;

static void take_pieces(int thread) {
  size_t first = 0;
  while ((first = atomic_fetch_add(&job.next, job.grain)) < job.count)
    for (size_t index = first; index < MIN(first + job.grain, job.count); index++)
      job.piece(job.context, index, thread);
}

static void wait_for_job_after(unsigned last) {
  for (uint64_t start = __rdtsc(); __rdtsc() - start < PATIENCE; _mm_pause())
    if (jobs_posted != last)
      return;
  pthread_mutex_lock(&sleep_lock);
  sleepers++;
  while (jobs_posted == last)
    pthread_cond_wait(&job_posted, &sleep_lock);
  sleepers--;
  pthread_mutex_unlock(&sleep_lock);
}

static void *help(void *thread) {
  is_emulating = true;
  _mm_setcsr(IEEE_MODE);
  for (;;) {
    unsigned last = jobs_posted;
    job.helpers++;
    if (job.is_open)
      take_pieces((int)(intptr_t)thread);
    job.helpers--;
    wait_for_job_after(last);
  }
  return NULL;
}

/* The caller is thread 0. If a helper cannot be started, the others do its share. */
static void start_helpers(void) {
  cpu_set_t allowed;
  int cores = sched_getaffinity(0, sizeof allowed, &allowed) ? 1 : CPU_COUNT(&allowed);
  for (intptr_t thread = 1; thread < MIN(cores, MOST_THREADS); thread++) {
    pthread_t started;
    pthread_create(&started, NULL, help, (void *)thread);
  }
}

static void post_job(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, start_helpers);
  job.is_open = true;
  jobs_posted++;
  if (sleepers) {
    pthread_mutex_lock(&sleep_lock);
    pthread_cond_broadcast(&job_posted);
    pthread_mutex_unlock(&sleep_lock);
  }
}

static void wait_for_helpers(void) {
  job.is_open = false;
  for (uint64_t start = __rdtsc(); job.helpers; _mm_pause())
    if (__rdtsc() - start > PATIENCE)
      sched_yield();
}

void in_parallel(size_t count, size_t grain, Piece *piece, const void *context) {
  static pthread_mutex_t one_job = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&one_job);
  unsigned callers_mode = _mm_getcsr(); /* XLA's threads flush subnormals. */
  _mm_setcsr(IEEE_MODE);
  job.piece = piece;
  job.context = context;
  job.count = count;
  job.grain = grain;
  job.next = 0;
  if (count > grain)
    post_job();
  take_pieces(0);
  wait_for_helpers();
  _mm_setcsr(callers_mode);
  pthread_mutex_unlock(&one_job);
}
