/* Publishes copies of an owner's state. If readers let go promptly, two editions take turns and none is allocated. */
#include <stdlib.h>

#include "base/error.h"
#include "mailbox/mailbox.h"

bool tl_snapshot_add_state(tl_published_snapshot *published, const tl_state *state) {
  const tl_state *copy = tl_arena_state(&published->arena, state);
  return copy && tl_push(&published->memory, &published->states, copy);
}

bool tl_snapshot_add_character(tl_published_snapshot *published, const tl_character *character) {
  const tl_character *copy = tl_arena_character(&published->arena, character);
  return copy && tl_push(&published->memory, &published->characters, copy);
}

void tl_snapshot_release(const tl_snapshot *snapshot) {
  tl_published_snapshot *published = (tl_published_snapshot *)snapshot;
  if (!published || atomic_fetch_sub(&published->holders, 1) != 1) return;
  tl_arena_destroy(&published->arena);
  tl_release(published->states.items);
  tl_release(published->characters.items);
  tl_release(published);
}

/* Readers take only the newest, so a spare that none holds stays free. */
static bool clear_spare(tl_mailbox *self) {
  if (self->spare && atomic_load(&self->spare->holders) == 1) {
    tl_arena_rewind(&self->spare->arena);
    self->spare->states.count = self->spare->characters.count = 0;
    return true;
  }
  const tl_allocator *allocator = self->emptying.arena.allocator;
  tl_snapshot_release((tl_snapshot *)self->spare);
  if (!(self->spare = tl_allocate_from(allocator, sizeof *self->spare))) return false;
  atomic_init(&self->spare->holders, 1);
  self->spare->memory.allocator = allocator;
  self->spare->arena = (tl_arena){.allocator = allocator, .limit = SIZE_MAX / 2};
  return true;
}

static int by_id(const void *a, const void *b) {
  int64_t first = (int64_t)(*(const tl_state *const *)a)->id, second = (int64_t)(*(const tl_state *const *)b)->id;
  return (first > second) - (first < second);
}

static void sort_states(tl_published_snapshot *published) {
  const tl_state **states = published->states.items;
  uint32_t sorted = 1;
  while (sorted < published->states.count && by_id(&states[sorted - 1], &states[sorted]) < 0) sorted++;
  if (sorted < published->states.count) qsort(states, published->states.count, sizeof(const tl_state *), by_id);
}

tl_status tl_mailbox_publish(tl_mailbox *self, tl_error *error) {
  if (!clear_spare(self) || !self->kind->fill(self->owner, self->spare) || self->spare->arena.status != TL_OK)
    return tl_fail_memory(error);
  tl_published_snapshot *published = self->spare;
  sort_states(published);
  tl_snapshot *snapshot = &published->snapshot;
  snapshot->number = self->newest ? self->newest->snapshot.number + 1 : 1;
  snapshot->states = published->states.items;
  snapshot->state_count = published->states.count;
  snapshot->characters = published->characters.items;
  snapshot->character_count = published->characters.count;
  self->spare = self->newest;
  uv_mutex_lock(&self->mutex);
  self->newest = published;
  uv_mutex_unlock(&self->mutex);
  return TL_OK;
}

const tl_snapshot *tl_mailbox_read(tl_mailbox *self) {
  uv_mutex_lock(&self->mutex);
  tl_published_snapshot *published = self->newest;
  if (published) atomic_fetch_add(&published->holders, 1);
  uv_mutex_unlock(&self->mutex);
  return (tl_snapshot *)published;
}

const tl_state *tl_snapshot_get(const tl_snapshot *snapshot, tl_id id) {
  if (!snapshot || !snapshot->state_count) return NULL;
  const tl_state *wanted = &(tl_state){.id = id};
  const tl_state *const *found =
      bsearch(&wanted, snapshot->states, snapshot->state_count, sizeof(const tl_state *), by_id);
  return found ? *found : NULL;
}
