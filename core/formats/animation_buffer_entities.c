/* The buffer's fixed room for entities, kept in order of who is due and of who has been silent longest. */
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "formats/animation_buffer.h"

/* The format cannot say that an entity has gone. This is six refreshes at the usual period. */
#define GONE_SECONDS 30.0

static tl_status read_options(tl_animation_buffer_options *options, const void *given, tl_error *error) {
  if (given) TL_TRY(tl_options_read(options, sizeof *options, given, error));
  if (!(options->delay <= TL_STRAGGLER_SECONDS))
    return tl_fail(error, TL_INVALID, "delay is at most %g seconds, got %g", TL_STRAGGLER_SECONDS, options->delay);
  if (options->depth > TL_ANIMATION_DEPTH_MAX)
    return tl_fail(error, TL_LIMIT, "depth is at most %d, got %u", TL_ANIMATION_DEPTH_MAX, options->depth);
  if (options->max_entities > TL_ANIMATION_ENTITIES_MAX)
    return tl_fail(error, TL_LIMIT, "max_entities is at most %d, got %u", TL_ANIMATION_ENTITIES_MAX,
                   options->max_entities);
  options->delay = options->delay == 0 ? TL_ANIMATION_DELAY : fmax(options->delay, 0);
  if (!options->depth) options->depth = 16;
  if (!options->max_entities) options->max_entities = 1024;
  return TL_OK;
}

tl_status tl_animation_buffer_create(const tl_animation_buffer_options *options, tl_animation_buffer **buffer,
                                     tl_error *error) {
  tl_animation_buffer_options chosen = {0};
  TL_TRY(read_options(&chosen, options, error));
  tl_animation_buffer *self = tl_allocate_from(NULL, sizeof *self);
  if (!self) return tl_fail_memory(error);
  size_t count = self->max_entities = chosen.max_entities;
  self->depth = chosen.depth;
  self->clock.delay = chosen.delay;
  self->ring.quieter = self->ring.louder = &self->ring;
  self->entities = tl_allocate(&self->memory, count * sizeof *self->entities);
  self->order = tl_allocate(&self->memory, count * sizeof(tl_buffered_entity *));
  self->queues = tl_allocate(&self->memory, count * self->depth * sizeof *self->queues);
  if (!self->entities || !self->order || !self->queues ||
      !tl_map_reserve(&self->memory, &self->index, self->max_entities)) {
    tl_animation_buffer_destroy(self);
    return tl_fail_memory(error);
  }
  for (size_t i = 0; i < count; i++) self->order[i] = &self->entities[i];
  *buffer = self;
  return TL_OK;
}

void tl_animation_buffer_destroy(tl_animation_buffer *buffer) {
  if (!buffer) return;
  tl_map_destroy(&buffer->index);
  tl_release(buffer->queues);
  tl_release(buffer->order);
  tl_release(buffer->entities);
  tl_release(buffer);
}

static bool precedes(const tl_buffered_entity *a, const tl_buffered_entity *b) {
  return a->due != b->due ? a->due < b->due : a->count && a->queue->arrival < b->queue->arrival;
}

static void swap_places(tl_animation_buffer *buffer, tl_buffered_entity *a, tl_buffered_entity *b) {
  uint32_t place = a->place;
  buffer->order[a->place = b->place] = a;
  buffer->order[b->place = place] = b;
}

void tl_buffered_reorder(tl_animation_buffer *buffer, tl_buffered_entity *entity) {
  tl_buffered_entity **order = buffer->order;
  while (entity->place && precedes(entity, order[(entity->place - 1) / 2]))
    swap_places(buffer, entity, order[(entity->place - 1) / 2]);
  for (uint32_t child; (child = 2 * entity->place + 1) < buffer->index.count;) {
    if (child + 1 < buffer->index.count && precedes(order[child + 1], order[child])) child++;
    if (!precedes(order[child], entity)) break;
    swap_places(buffer, entity, order[child]);
  }
}

tl_buffered_entity *tl_buffered_find(const tl_animation_buffer *buffer, uint64_t id) {
  uint64_t number = tl_map_get(&buffer->index, id);
  return number ? &buffer->entities[number - 1] : NULL;
}

static void leave_ring(tl_buffered_entity *entity) {
  entity->quieter->louder = entity->louder;
  entity->louder->quieter = entity->quieter;
}

static void forget(tl_animation_buffer *buffer, tl_buffered_entity *entity) {
  buffer->stats.cleared += entity->count;
  buffer->stats.waiting -= entity->count;
  leave_ring(entity);
  tl_map_remove(&buffer->index, entity->id);
  tl_buffered_entity *last = buffer->order[buffer->index.count];
  swap_places(buffer, entity, last);
  if (last != entity) tl_buffered_reorder(buffer, last);
}

static tl_buffered_entity *add(tl_animation_buffer *buffer, uint64_t id) {
  if (buffer->index.count == buffer->max_entities) {
    tl_buffered_entity *quietest = buffer->ring.louder;
    if (buffer->clock.now - quietest->heard_at < GONE_SECONDS) return NULL;
    forget(buffer, quietest);
    buffer->stats.evicted++;
  }
  uint32_t place = buffer->index.count;
  tl_buffered_entity *entity = buffer->order[place];
  size_t position = (size_t)(entity - buffer->entities);
  *entity = (tl_buffered_entity){
      .id = id, .place = place, .due = INFINITY, .queue = buffer->queues + position * buffer->depth};
  tl_map_put(&buffer->memory, &buffer->index, id, position + 1);
  return entity;
}

tl_buffered_entity *tl_buffered_hear(tl_animation_buffer *buffer, uint64_t id) {
  tl_buffered_entity *entity = tl_buffered_find(buffer, id);
  if (entity)
    leave_ring(entity);
  else
    entity = add(buffer, id);
  if (!entity) return NULL;
  entity->heard_at = buffer->clock.now;
  entity->louder = &buffer->ring;
  entity->quieter = buffer->ring.quieter;
  entity->quieter->louder = buffer->ring.quieter = entity;
  return entity;
}

void tl_animation_buffer_clear(tl_animation_buffer *buffer, uint64_t entity) {
  tl_buffered_entity *found = tl_buffered_find(buffer, entity);
  if (found) forget(buffer, found);
}

void tl_animation_buffer_clear_all(tl_animation_buffer *buffer) {
  while (buffer->index.count) forget(buffer, buffer->order[buffer->index.count - 1]);
  buffer->clock = (tl_sender_clock){.delay = buffer->clock.delay};
}

const tl_animation_buffer_stats *tl_animation_buffer_statistics(tl_animation_buffer *buffer) {
  buffer->stats.entities = buffer->index.count;
  return &buffer->stats;
}
