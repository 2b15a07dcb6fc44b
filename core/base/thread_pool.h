/* Threads that the caller lends. The core starts none, and gives the same results with any number. */
#pragma once

#include <stdatomic.h>

#include "base/numbers.h"

enum { TL_THREAD_POOL_MAX = 64 };

typedef void tl_job(void *argument, uint32_t member);

typedef struct tl_thread_pool {
  uint32_t size; /* with the caller's own thread, which is member 0; 0 counts as 1 */
  void *context;
  void (*run)(void *context, tl_job *job, void *argument); /* on every member, and waits for them */
} tl_thread_pool;

/* Items that the members take a run at a time. */
typedef struct tl_shares {
  atomic_uint next;
  uint32_t count, run;
} tl_shares;

/* Work of no more than `least` items is not worth waking anyone for. */
static inline void tl_thread_pool_share(const tl_thread_pool *thread_pool, tl_shares *shares, uint32_t count,
                                        uint32_t least, tl_job *job, void *argument) {
  enum { RUNS_PER_MEMBER = 16 };
  bool is_shared = thread_pool->size > 1 && count > least;
  atomic_init(&shares->next, 0);
  shares->count = count;
  shares->run = is_shared ? (count / (thread_pool->size * RUNS_PER_MEMBER) / least + 1) * least : count;
  if (is_shared)
    thread_pool->run(thread_pool->context, job, argument);
  else if (count)
    job(argument, 0);
}

static inline bool tl_shares_take(tl_shares *shares, uint32_t *first, uint32_t *end) {
  *first = atomic_fetch_add_explicit(&shares->next, shares->run, memory_order_relaxed);
  *end = (uint32_t)tl_min((int64_t)*first + shares->run, shares->count);
  return *first < shares->count;
}
