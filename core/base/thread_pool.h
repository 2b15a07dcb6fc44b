/* Runs a loop in parallel, on threads that the caller provides. The core starts no thread, and gives the same results
 * with any number of them. */
#pragma once

#include <stdatomic.h>

#include "base/numbers.h"

enum { TL_THREAD_POOL_MAX = 64 };

typedef void tl_job(void *argument, uint32_t worker);

typedef struct tl_thread_pool {
  uint32_t size; /* workers, with the caller's own thread as worker 0; 0 counts as 1 */
  void *context;
  void (*run)(void *context, tl_job *job, void *argument); /* runs the job on every worker, and waits for them */
} tl_thread_pool;

/* A range of items, which the workers take in runs of `run` items. */
typedef struct tl_work_queue {
  atomic_uint next;
  uint32_t count, run;
} tl_work_queue;

/* Runs the job over `count` items. With no more than `least` items it runs on the caller's thread alone. */
static inline void tl_parallel_for(const tl_thread_pool *pool, tl_work_queue *work, uint32_t count, uint32_t least,
                                   tl_job *job, void *argument) {
  enum { RUNS_PER_WORKER = 16 };
  bool is_shared = pool->size > 1 && count > least;
  atomic_init(&work->next, 0);
  work->count = count;
  work->run = is_shared ? (count / (pool->size * RUNS_PER_WORKER) / least + 1) * least : count;
  if (is_shared)
    pool->run(pool->context, job, argument);
  else if (count)
    job(argument, 0);
}

/* Gives the job its next run of items. False when none are left. */
static inline bool tl_work_take(tl_work_queue *work, uint32_t *first, uint32_t *end) {
  *first = atomic_fetch_add_explicit(&work->next, work->run, memory_order_relaxed);
  *end = (uint32_t)tl_min((int64_t)*first + work->run, work->count);
  return *first < work->count;
}
