#include "threads.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <x86intrin.h>

#include "numbers.h"

/* Most kernels take less time than waking a thread does, so a helper looks for more work for this
   many clock cycles, about 0.3 ms, before it sleeps. */
enum { PATIENCE = 1 << 20 };

static struct {
  pthread_t caller;
  Piece *piece;
  const void *context;
  size_t grain; /* How many pieces a thread takes at a time. */
  int share_count;
  atomic_bool is_open;
  atomic_int helpers; /* Those that may be reading the job or its shares. */
} job;

static struct {
  _Alignas(64) atomic_size_t next;
  size_t end;
} shares[MOST_THREADS];

static _Thread_local bool is_helper;
static int thread_count;
static _Alignas(64) atomic_uint jobs_posted;
static atomic_int sleepers;
static pthread_mutex_t sleep_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t job_posted = PTHREAD_COND_INITIALIZER;

/* A thread that has done its own share helps with the others. */
static void take_pieces(int thread) {
  for (int i = 0; i < job.share_count; i++) {
    typeof(*shares) *share = &shares[(thread + i) % job.share_count];
    size_t first = 0;
    while ((first = atomic_fetch_add(&share->next, job.grain)) < share->end)
      for (size_t index = first; index < MIN(first + job.grain, share->end); index++)
        job.piece(job.context, index, thread);
  }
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
  is_helper = true;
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
  thread_count = MIN(cores, MOST_THREADS);
  for (intptr_t thread = 1; thread < thread_count; thread++) {
    pthread_t started;
    pthread_create(&started, NULL, help, (void *)thread);
  }
}

static void post_job(void) {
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

static void run_job(size_t count, bool by_turns, Piece *piece, const void *context) {
  enum { GRAINS_IN_SHARE = 16 };
  static pthread_mutex_t one_job = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&one_job);
  if (!thread_count)
    start_helpers();
  job.caller = pthread_self();
  job.piece = piece;
  job.context = context;
  job.share_count = by_turns ? 1 : (int)CLAMP(count, 1, (size_t)thread_count);
  job.grain = by_turns ? 1 : 1 + count / job.share_count / GRAINS_IN_SHARE;
  for (int i = 0; i < job.share_count; i++) {
    shares[i].next = count * i / job.share_count;
    shares[i].end = count * (i + 1) / job.share_count;
  }
  if (count > 1)
    post_job();
  unsigned callers_mode = _mm_getcsr(); /* XLA's threads flush subnormals. */
  _mm_setcsr(IEEE_MODE);
  take_pieces(0);
  _mm_setcsr(callers_mode);
  wait_for_helpers();
  pthread_mutex_unlock(&one_job);
}

void in_parallel(size_t count, Piece *piece, const void *context) {
  run_job(count, false, piece, context);
}

void in_parallel_by_turns(size_t count, Piece *piece, const void *context) {
  run_job(count, true, piece, context);
}

pthread_t calling_thread(void) {
  return is_helper ? job.caller : pthread_self();
}
