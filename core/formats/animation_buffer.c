/* Each entity has a queue of packets in order of send time, which is the time on the sender's clock in seconds, with
 * that clock's jumps taken out. A heap gives the entity that is due next, and a ring gives the one to evict. */
#include "formats/animation_buffer.h"

#include <math.h>

#include "base/map.h"
#include "formats/size_checks.h"

/* How far behind a packet can be and still be taken for one that the network held up. */
#define STRAGGLER_SECONDS 10.0

#define WINDOW_SECONDS 2.0 /* over which the least transit time is taken */
#define JUMP_SECONDS 1.0   /* a larger step in a clock means that the clock was set */
#define DRIFT_MAX 5e-4     /* between the sender's clock and ours, in seconds a second */

/* The format cannot say that an entity has gone. This is six refreshes at the usual period. */
#define GONE_SECONDS 30.0

/* Just under a frame at 30 a second: until then a clip that has not started again is still on frame 0. */
#define FIRST_FRAME_SECONDS 0.03

/* Absorbs rounding, so that a packet is due at exactly its time. */
#define TOLERANCE_SECONDS 5e-7

/* Ties one of the sender's timestamps to a time in seconds. */
typedef struct clock_anchor {
  int64_t stamp;
  double time;
} clock_anchor;

/* Follows the sender's clock by its quickest recent packet. The packets that wait are recent too, so whatever their
 * timestamps say, none waits much longer than the delay. */
typedef struct sender_clock {
  double delay;
  bool is_running, is_set, has_outlier;
  double now, shift;    /* `now` is the caller's time plus `shift`, which keeps it from going back */
  clock_anchor origin;  /* turns timestamps into send times */
  clock_anchor outlier; /* the last timestamp and when it arrived, if it was far off */
  /* The least transit time, which is arrival less send time, in this window and in the one before. */
  double least, least_before, window_start;
  double newest;   /* the latest send time seen */
  double playhead; /* the latest send time that is due */
} sender_clock;

typedef struct timed_packet {
  tl_anim_packet packet;
  double send_time;
  uint64_t arrival; /* a count, which orders packets with the same send time */
} timed_packet;

typedef struct buffered_entity {
  uint64_t id;
  uint32_t heap_index; /* in the heap */
  uint32_t count;      /* of packets in `queue` */
  double due;          /* a send time; infinite when nothing waits */
  double heard_at, released_at;
  struct buffered_entity *older, *newer; /* a ring, in order of `heard_at` */
  bool has_released;
  uint16_t states_at_stamp; /* a bit for each state that was released with the timestamp of `released` */
  timed_packet released;
  timed_packet *queue; /* oldest first */
} buffered_entity;

struct tl_animation_buffer {
  tl_memory memory;
  uint32_t depth, max_entities;
  sender_clock clock;
  tl_animation_buffer_stats stats;
  tl_map index; /* from an id to the address of its entity */
  buffered_entity *entities;
  buffered_entity **heap; /* the entities in use, ordered by `due`, and then the free ones */
  buffered_entity ring;   /* the ring's sentinel: its `newer` has been silent longest */
  timed_packet *queues;
};

/* The difference wraps, so no pair of timestamps overflows. */
static double time_by(clock_anchor anchor, int64_t stamp) {
  return anchor.time + (double)(int64_t)((uint64_t)stamp - (uint64_t)anchor.stamp) / 1e6;
}

/* The send time of a packet that would arrive now by the quickest path. */
static double sender_now(const sender_clock *clock) { return clock->now - fmin(clock->least, clock->least_before); }

static void move_playhead(sender_clock *clock) {
  clock->playhead = fmax(clock->playhead, sender_now(clock) - clock->delay);
}

/* False, and does nothing, for a time that is out of range. */
static bool advance_clock(sender_clock *clock, double now) {
  if (!(fabs(now) <= TL_ANIMATION_TIME_MAX)) return false;
  if (!clock->is_running || now + clock->shift < clock->now - JUMP_SECONDS) clock->shift = clock->now - now;
  clock->is_running = true;
  clock->now = fmax(clock->now, now + clock->shift);
  if (clock->is_set) move_playhead(clock);
  return true;
}

static void observe(sender_clock *clock, double send_time) {
  double transit = clock->now - send_time, age = clock->now - clock->window_start;
  if (age > fmax(WINDOW_SECONDS, clock->delay)) {
    clock->least_before = clock->least + age * DRIFT_MAX;
    clock->least = transit;
    clock->window_start = clock->now;
  }
  clock->least = fmin(clock->least, transit);
  clock->newest = fmax(clock->newest, send_time);
  move_playhead(clock);
}

/* One timestamp that is far off proves nothing; a second in a row that agrees with it shows that the clock was set. */
static double outlier_send_time(sender_clock *clock, int64_t stamp) {
  double send_time = fmax(sender_now(clock), clock->newest);
  bool is_confirmed = clock->has_outlier && stamp != clock->outlier.stamp &&
                      fabs(time_by(clock->outlier, stamp) - clock->now) < JUMP_SECONDS;
  if (is_confirmed) clock->origin = (clock_anchor){stamp, send_time};
  clock->has_outlier = !is_confirmed;
  clock->outlier = (clock_anchor){stamp, clock->now};
  return send_time;
}

/* The send time of a packet that has just arrived. */
static double send_time_of(sender_clock *clock, int64_t stamp, bool *is_mistimed) {
  if (!clock->is_set) {
    clock->is_set = true;
    clock->origin = (clock_anchor){stamp, clock->now};
    clock->window_start = clock->newest = clock->now;
    clock->playhead = -INFINITY;
  }
  double send_time = time_by(clock->origin, stamp), lead = send_time - sender_now(clock);
  *is_mistimed = lead > JUMP_SECONDS || lead < -STRAGGLER_SECONDS;
  if (*is_mistimed)
    send_time = outlier_send_time(clock, stamp);
  else
    clock->has_outlier = false;
  observe(clock, send_time);
  return send_time;
}

static tl_status read_options(tl_animation_buffer_options *options, const void *given, tl_error *error) {
  if (given) TL_TRY(tl_options_read(options, sizeof *options, given, error));
  if (!(options->delay <= STRAGGLER_SECONDS))
    return tl_fail(error, TL_INVALID, "delay is at most %g seconds, got %g", STRAGGLER_SECONDS, options->delay);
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
  self->ring.older = self->ring.newer = &self->ring;
  self->entities = tl_allocate(&self->memory, count * sizeof *self->entities);
  self->heap = tl_allocate(&self->memory, count * sizeof(buffered_entity *));
  self->queues = tl_allocate(&self->memory, count * self->depth * sizeof *self->queues);
  if (!self->entities || !self->heap || !self->queues ||
      !tl_map_reserve(&self->memory, &self->index, self->max_entities)) {
    tl_animation_buffer_destroy(self);
    return tl_fail_memory(error);
  }
  for (size_t i = 0; i < count; i++) self->heap[i] = &self->entities[i];
  *buffer = self;
  return TL_OK;
}

void tl_animation_buffer_destroy(tl_animation_buffer *buffer) {
  if (!buffer) return;
  tl_map_destroy(&buffer->index);
  tl_release_all(buffer->queues, buffer->heap, buffer->entities, buffer);
}

static bool precedes(const buffered_entity *a, const buffered_entity *b) {
  return a->due != b->due ? a->due < b->due : a->count && a->queue->arrival < b->queue->arrival;
}

static void swap_in_heap(tl_animation_buffer *buffer, buffered_entity *a, buffered_entity *b) {
  uint32_t heap_index = a->heap_index;
  buffer->heap[a->heap_index = b->heap_index] = a;
  buffer->heap[b->heap_index = heap_index] = b;
}

/* Restores the heap after `due` or the head of the queue has changed. */
static void reorder(tl_animation_buffer *buffer, buffered_entity *entity) {
  TL_ASSERT(entity->heap_index < buffer->index.count && buffer->heap[entity->heap_index] == entity);
  buffered_entity **heap = buffer->heap;
  while (entity->heap_index && precedes(entity, heap[(entity->heap_index - 1) / 2]))
    swap_in_heap(buffer, entity, heap[(entity->heap_index - 1) / 2]);
  for (uint32_t child; (child = 2 * entity->heap_index + 1) < buffer->index.count;) {
    if (child + 1 < buffer->index.count && precedes(heap[child + 1], heap[child])) child++;
    if (!precedes(heap[child], entity)) break;
    swap_in_heap(buffer, entity, heap[child]);
  }
}

static buffered_entity *find_entity(const tl_animation_buffer *buffer, uint64_t id) {
  return (buffered_entity *)(uintptr_t)tl_map_get(&buffer->index, id);
}

static void leave_ring(buffered_entity *entity) {
  TL_ASSERT(entity->older->newer == entity && entity->newer->older == entity);
  entity->older->newer = entity->newer;
  entity->newer->older = entity->older;
}

static void forget(tl_animation_buffer *buffer, buffered_entity *entity) {
  TL_ASSERT(buffer->stats.waiting >= entity->count);
  buffer->stats.cleared += entity->count;
  buffer->stats.waiting -= entity->count;
  leave_ring(entity);
  tl_map_remove(&buffer->index, entity->id);
  buffered_entity *last = buffer->heap[buffer->index.count];
  swap_in_heap(buffer, entity, last);
  if (last != entity) reorder(buffer, last);
}

static buffered_entity *add_entity(tl_animation_buffer *buffer, uint64_t id) {
  if (buffer->index.count == buffer->max_entities) {
    buffered_entity *oldest = buffer->ring.newer;
    TL_ASSERT(oldest != &buffer->ring);
    if (buffer->clock.now - oldest->heard_at < GONE_SECONDS) return NULL;
    forget(buffer, oldest);
    buffer->stats.evicted++;
  }
  uint32_t heap_index = buffer->index.count;
  buffered_entity *entity = buffer->heap[heap_index];
  size_t position = (size_t)(entity - buffer->entities);
  *entity = (buffered_entity){
      .id = id, .heap_index = heap_index, .due = INFINITY, .queue = buffer->queues + position * buffer->depth};
  tl_map_put(&buffer->memory, &buffer->index, id, (uintptr_t)entity);
  return entity;
}

/* Finds or adds the entity of a packet that has just arrived. NULL if there is no room. */
static buffered_entity *touch_entity(tl_animation_buffer *buffer, uint64_t id) {
  buffered_entity *entity = find_entity(buffer, id);
  if (entity)
    leave_ring(entity);
  else
    entity = add_entity(buffer, id);
  if (!entity) return NULL;
  entity->heard_at = buffer->clock.now;
  entity->newer = &buffer->ring;
  entity->older = buffer->ring.older;
  entity->older->newer = buffer->ring.older = entity;
  return entity;
}

void tl_animation_buffer_clear(tl_animation_buffer *buffer, uint64_t entity) {
  buffered_entity *found = find_entity(buffer, entity);
  if (found) forget(buffer, found);
}

void tl_animation_buffer_clear_all(tl_animation_buffer *buffer) {
  while (buffer->index.count) forget(buffer, buffer->heap[buffer->index.count - 1]);
  buffer->clock = (sender_clock){.delay = buffer->clock.delay};
}

const tl_animation_buffer_stats *tl_animation_buffer_statistics(tl_animation_buffer *buffer) {
  buffer->stats.entities = buffer->index.count;
  return &buffer->stats;
}

static uint16_t state_bit(const tl_anim_packet *packet) { return (uint16_t)(1U << packet->state); }

/* The last released packet is forgotten after a while, so that no timestamp can shut an entity out for good. */
static bool remembers_released(const tl_animation_buffer *buffer, const buffered_entity *entity) {
  return entity->has_released && buffer->clock.now - entity->released_at < STRAGGLER_SECONDS;
}

static bool is_duplicate(const tl_animation_buffer *buffer, const buffered_entity *entity,
                         const tl_anim_packet *packet) {
  for (uint32_t i = 0; i < entity->count; i++) {
    const tl_anim_packet *other = &entity->queue[i].packet;
    if (other->timestamp == packet->timestamp && other->state == packet->state) return true;
  }
  return remembers_released(buffer, entity) && entity->released.packet.timestamp == packet->timestamp &&
         entity->states_at_stamp & state_bit(packet);
}

static void drop_head(tl_animation_buffer *buffer, buffered_entity *entity) {
  TL_ASSERT(entity->count > 0);
  memmove(entity->queue, entity->queue + 1, --entity->count * sizeof *entity->queue);
  buffer->stats.waiting--;
}

/* A full queue drops its oldest packet but keeps its due time, or a steady flood would never let anything out. */
static void enqueue(tl_animation_buffer *buffer, buffered_entity *entity, const timed_packet *timed) {
  if (entity->count == buffer->depth) {
    buffer->stats.overflowed++;
    if (timed->send_time < entity->queue->send_time) return;
    drop_head(buffer, entity);
  }
  TL_ASSERT(entity->count < buffer->depth);
  uint32_t at = entity->count++;
  for (; at && entity->queue[at - 1].send_time > timed->send_time; at--) entity->queue[at] = entity->queue[at - 1];
  entity->queue[at] = *timed;
  entity->due = fmin(entity->due, timed->send_time);
  reorder(buffer, entity);
  buffer->stats.waiting++;
  buffer->stats.late += timed->send_time < buffer->clock.playhead - TOLERANCE_SECONDS;
}

static void accept_packet(tl_animation_buffer *buffer, const tl_anim_packet *packet) {
  timed_packet timed = {.packet = *packet, .arrival = buffer->stats.received++};
  if (timed.packet.state >= TL_ANIM_STATES) timed.packet.state = 0;
  buffered_entity *entity = touch_entity(buffer, packet->entity_id);
  if (!entity) {
    buffer->stats.refused++;
    return;
  }
  if (is_duplicate(buffer, entity, &timed.packet)) {
    buffer->stats.duplicates++;
    return;
  }
  bool is_mistimed;
  timed.send_time = send_time_of(&buffer->clock, packet->timestamp, &is_mistimed);
  buffer->stats.mistimed += is_mistimed;
  if (remembers_released(buffer, entity) && timed.send_time < entity->released.send_time)
    buffer->stats.stale++;
  else
    enqueue(buffer, entity, &timed);
}

static tl_status advance(tl_animation_buffer *buffer, double now, tl_error *error) {
  if (advance_clock(&buffer->clock, now)) return TL_OK;
  return tl_fail(error, TL_INVALID, "now must be seconds within 1e12 of zero, got %g", now);
}

tl_status tl_animation_buffer_push(tl_animation_buffer *buffer, const tl_anim_packet *packet, double now,
                                   tl_error *error) {
  TL_TRY(advance(buffer, now, error));
  accept_packet(buffer, packet);
  return TL_OK;
}

/* The bytes carry no type, but no batch has a packet's size. */
static tl_status find_packets(const uint8_t *bytes, size_t size, size_t *start, size_t *count, tl_error *error) {
  *start = 0;
  *count = 1;
  if (size == TL_ANIM_PACKET_BYTES) return TL_OK;
  if (size % TL_ANIM_PACKET_BYTES != TL_ANIM_BATCH_HEADER_BYTES)
    return tl_fail(error, TL_INVALID, "%zu bytes are neither an animation packet (20) nor a batch (10 + 20n)", size);
  *start = TL_ANIM_BATCH_HEADER_BYTES;
  *count = (size_t)tl_load_le(bytes, 2);
  return tl_check_present("a batch of this count", *start + *count * TL_ANIM_PACKET_BYTES, size, error);
}

tl_status tl_animation_buffer_receive(tl_animation_buffer *buffer, const uint8_t *bytes, size_t size, double now,
                                      tl_error *error) {
  size_t start, count;
  tl_status status = find_packets(bytes, size, &start, &count, error);
  buffer->stats.malformed += status != TL_OK;
  TL_TRY(status);
  TL_TRY(advance(buffer, now, error));
  for (size_t i = 0; i < count; i++) {
    tl_anim_packet packet;
    TL_TRY(tl_anim_packet_decode(bytes + start + i * TL_ANIM_PACKET_BYTES, TL_ANIM_PACKET_BYTES, &packet, error));
    accept_packet(buffer, &packet);
  }
  return TL_OK;
}

static tl_animation_change classify_change(const timed_packet *before, const timed_packet *after) {
  if (after->packet.state != before->packet.state) return TL_ANIMATION_CHANGE;
  if (after->packet.loop || after->packet.timestamp == before->packet.timestamp) return TL_ANIMATION_REFRESH;
  bool is_rewound = after->packet.frame < before->packet.frame ||
                    (!after->packet.frame && after->send_time - before->send_time > FIRST_FRAME_SECONDS);
  return is_rewound ? TL_ANIMATION_REPLAY : TL_ANIMATION_REFRESH;
}

bool tl_animation_buffer_pop(tl_animation_buffer *buffer, double now, tl_anim_packet *packet,
                             tl_animation_change *change) {
  if (!advance_clock(&buffer->clock, now) || !buffer->stats.waiting) return false;
  buffered_entity *entity = buffer->heap[0];
  if (entity->due > buffer->clock.playhead + TOLERANCE_SECONDS) return false;
  const timed_packet *head = entity->queue;
  *packet = head->packet;
  *change = entity->has_released ? classify_change(&entity->released, head) : TL_ANIMATION_FIRST;
  if (packet->timestamp != entity->released.packet.timestamp || !remembers_released(buffer, entity))
    entity->states_at_stamp = 0;
  entity->states_at_stamp |= state_bit(packet);
  entity->released = *head;
  entity->released_at = buffer->clock.now;
  entity->has_released = true;
  drop_head(buffer, entity);
  entity->due = entity->count ? entity->queue->send_time : INFINITY;
  reorder(buffer, entity);
  buffer->stats.released++;
  return true;
}

bool tl_animation_buffer_current(const tl_animation_buffer *buffer, uint64_t entity, tl_anim_packet *packet) {
  const buffered_entity *found = find_entity(buffer, entity);
  if (!found || !found->has_released) return false;
  *packet = found->released.packet;
  return true;
}
