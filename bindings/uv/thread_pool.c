#include "uv/thread_pool.h"

#include "base/error.h"
#include "uv/loop.h"
#include "uv/thread.h"

/* A tick's jobs follow one another sooner than a sleeping thread wakes, so a member looks for the next this long. */
#define PATIENCE_SECONDS 0.001

typedef struct team team;

typedef struct member {
  team *team;
  uv_thread_t thread;
} member;

struct team {
  uv_mutex_t mutex;
  uv_cond_t has_job, is_done;
  tl_job *job; /* NULL ends the threads */
  void *argument;
  atomic_uint round, busy;
  uint32_t started;
  member members[];
};

static void await_value(team *self, uv_cond_t *signal, atomic_uint *counter, unsigned wanted) {
  for (double until = tl_now() + PATIENCE_SECONDS; tl_now() < until; sched_yield())
    if (atomic_load(counter) == wanted) return;
  uv_mutex_lock(&self->mutex);
  while (atomic_load(counter) != wanted) uv_cond_wait(signal, &self->mutex);
  uv_mutex_unlock(&self->mutex);
}

static void announce(team *self, uv_cond_t *signal) {
  uv_mutex_lock(&self->mutex);
  uv_cond_broadcast(signal);
  uv_mutex_unlock(&self->mutex);
}

static void work(void *argument) {
  const member *me = argument;
  team *self = me->team;
  for (unsigned round = 1;; round++) {
    await_value(self, &self->has_job, &self->round, round);
    if (!self->job) return;
    self->job(self->argument, (uint32_t)(me - self->members) + 1);
    if (atomic_fetch_sub(&self->busy, 1) == 1) announce(self, &self->is_done);
  }
}

static void begin_round(team *self, tl_job *job, void *argument) {
  self->job = job;
  self->argument = argument;
  atomic_store(&self->busy, self->started);
  atomic_fetch_add(&self->round, 1);
  announce(self, &self->has_job);
}

static void run(void *context, tl_job *job, void *argument) {
  team *self = context;
  begin_round(self, job, argument);
  job(argument, 0);
  await_value(self, &self->is_done, &self->busy, 0);
}

static void start_threads(team *self, uint32_t count) {
  for (; self->started < count; self->started++) {
    member *next = &self->members[self->started];
    next->team = self;
    if (tl_thread_start(&next->thread, work, next)) break;
  }
}

tl_status tl_thread_pool_start(tl_memory *memory, tl_thread_pool *thread_pool, uint32_t size, tl_error *error) {
  *thread_pool = (tl_thread_pool){.size = 1};
  if (size <= 1) return TL_OK;
  team *self = tl_allocate(memory, sizeof *self + size * sizeof(member));
  if (!self || uv_mutex_init(&self->mutex) || uv_cond_init(&self->has_job) || uv_cond_init(&self->is_done))
    return tl_release(self), tl_fail_memory(error);
  start_threads(self, size - 1);
  *thread_pool = (tl_thread_pool){self->started + 1, self, run};
  return thread_pool->size == size ? TL_OK : tl_fail(error, TL_IO, "cannot start %u threads", size);
}

void tl_thread_pool_stop(tl_thread_pool *thread_pool) {
  team *self = thread_pool->context;
  if (!self) return;
  begin_round(self, NULL, NULL);
  for (uint32_t i = 0; i < self->started; i++) uv_thread_join(&self->members[i].thread);
  uv_cond_destroy(&self->has_job);
  uv_cond_destroy(&self->is_done);
  uv_mutex_destroy(&self->mutex);
  tl_release(self);
  *thread_pool = (tl_thread_pool){.size = 1};
}
