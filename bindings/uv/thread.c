#include "uv/thread.h"

#include <signal.h>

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
