/* Starts the library's own threads: single ones, background workers and the thread pool. */
#pragma once

#include <uv.h>

#include "base/memory.h"
#include "base/thread_pool.h"
#include "tidelock/types.h"

/* As uv_thread_create, but the new thread blocks every signal: the embedder's signals must reach its own threads. */
int tl_thread_start(uv_thread_t *thread, void (*run)(void *argument), void *argument);

/* A thread that sleeps until there is work, with the mutex and condition by which its owner wakes it. */
typedef struct tl_background {
  uv_thread_t thread;
  uv_mutex_t mutex;
  uv_cond_t changed;
  bool is_ending; /* under the mutex; `run` must then return */
} tl_background;

/* After a failure there is nothing to stop. */
int tl_background_start(tl_background *background, void (*run)(void *argument), void *argument);
void tl_background_stop(tl_background *background);

/* Starts `size` - 1 threads, as the caller's is the first worker. Call tl_thread_pool_stop even if this fails. */
tl_status tl_thread_pool_start(tl_memory *memory, tl_thread_pool *pool, uint32_t size, tl_error *error);
void tl_thread_pool_stop(tl_thread_pool *pool);
