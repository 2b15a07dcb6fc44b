/* The library's own threads. */
#pragma once

#include <stdbool.h>
#include <uv.h>

/* As uv_thread_create, with every signal blocked there: the embedder's signals must reach its own threads. */
int tl_thread_start(uv_thread_t *thread, void (*run)(void *argument), void *argument);

/* A thread that sleeps until there is work, and what it shares with its owner to that end. */
typedef struct tl_background {
  uv_thread_t thread;
  uv_mutex_t mutex;
  uv_cond_t changed;
  bool is_ending; /* under the mutex; `run` must then return */
} tl_background;

/* After a failure there is nothing to stop. */
int tl_background_start(tl_background *background, void (*run)(void *argument), void *argument);
void tl_background_stop(tl_background *background);
