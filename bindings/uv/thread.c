#include "uv/thread.h"

#include <signal.h>

#include "base/error.h"
#include "uv/loop.h"

int tl_thread_start(uv_thread_t *thread, void (*run)(void *argument), void *argument) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  int failure = uv_thread_create(thread, run, argument);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return failure;
}

int tl_background_start(tl_background *self, void (*run)(void *argument), void *argument) {
  self->is_ending = false;
  int failure = uv_mutex_init(&self->mutex);
  if (failure) return failure;
  failure = uv_cond_init(&self->changed);
  if (!failure && (failure = tl_thread_start(&self->thread, run, argument))) uv_cond_destroy(&self->changed);
  if (failure) uv_mutex_destroy(&self->mutex);
  return failure;
}

void tl_background_stop(tl_background *self) {
  uv_mutex_lock(&self->mutex);
  self->is_ending = true;
  uv_cond_broadcast(&self->changed);
  uv_mutex_unlock(&self->mutex);
  uv_thread_join(&self->thread);
  uv_cond_destroy(&self->changed);
  uv_mutex_destroy(&self->mutex);
}

/* ---- The thread pool ---- */

/* A tick's jobs follow one another sooner than a sleeping thread can wake, so a worker spins this long first. */
#define SPIN_SECONDS 0.001

typedef struct pool_state pool_state;

typedef struct pool_worker {
  pool_state *state;
  uv_thread_t thread;
} pool_worker;

struct pool_state {
  uv_mutex_t mutex;
  uv_cond_t has_job, is_done;
  tl_job *job; /* NULL ends the threads */
  void *argument;
  atomic_uint round, busy;
  uint32_t started;
  pool_worker workers[];
};

static void await_value(pool_state *self, uv_cond_t *condition, atomic_uint *counter, unsigned wanted) {
  for (double until = tl_now() + SPIN_SECONDS; tl_now() < until; sched_yield())
    if (atomic_load(counter) == wanted) return;
  uv_mutex_lock(&self->mutex);
  while (atomic_load(counter) != wanted) uv_cond_wait(condition, &self->mutex);
  uv_mutex_unlock(&self->mutex);
}

static void broadcast(pool_state *self, uv_cond_t *condition) {
  uv_mutex_lock(&self->mutex);
  uv_cond_broadcast(condition);
  uv_mutex_unlock(&self->mutex);
}

static void work(void *argument) {
  const pool_worker *worker = argument;
  pool_state *self = worker->state;
  for (unsigned round = 1;; round++) {
    await_value(self, &self->has_job, &self->round, round);
    if (!self->job) return;
    self->job(self->argument, (uint32_t)(worker - self->workers) + 1);
    if (atomic_fetch_sub(&self->busy, 1) == 1) broadcast(self, &self->is_done);
  }
}

static void begin_round(pool_state *self, tl_job *job, void *argument) {
  TL_ASSERT(atomic_load(&self->busy) == 0);
  self->job = job;
  self->argument = argument;
  atomic_store(&self->busy, self->started);
  atomic_fetch_add(&self->round, 1);
  broadcast(self, &self->has_job);
}

static void run(void *context, tl_job *job, void *argument) {
  TL_ASSERT(job);
  pool_state *self = context;
  begin_round(self, job, argument);
  job(argument, 0);
  await_value(self, &self->is_done, &self->busy, 0);
}

tl_status tl_thread_pool_start(tl_memory *memory, tl_thread_pool *pool, uint32_t size, tl_error *error) {
  *pool = (tl_thread_pool){.size = 1};
  if (size <= 1) return TL_OK;
  pool_state *self = tl_allocate(memory, sizeof *self + size * sizeof(pool_worker));
  if (!self || uv_mutex_init(&self->mutex) || uv_cond_init(&self->has_job) || uv_cond_init(&self->is_done))
    return tl_release(self), tl_fail_memory(error);
  for (; self->started < size - 1; self->started++) {
    pool_worker *next = &self->workers[self->started];
    next->state = self;
    if (tl_thread_start(&next->thread, work, next)) break;
  }
  *pool = (tl_thread_pool){self->started + 1, self, run};
  return pool->size == size ? TL_OK : tl_fail(error, TL_IO, "cannot start %u threads", size);
}

void tl_thread_pool_stop(tl_thread_pool *pool) {
  pool_state *self = pool->context;
  if (!self) return;
  begin_round(self, NULL, NULL);
  for (uint32_t i = 0; i < self->started; i++) uv_thread_join(&self->workers[i].thread);
  uv_cond_destroy(&self->has_job);
  uv_cond_destroy(&self->is_done);
  uv_mutex_destroy(&self->mutex);
  tl_release(self);
  *pool = (tl_thread_pool){.size = 1};
}
