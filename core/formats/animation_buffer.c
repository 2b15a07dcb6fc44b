/* Each entity's queue: what enters it, and what a packet means when it leaves. */
#include "formats/animation_buffer.h"

#include <math.h>
#include <string.h>

#include "formats/binary.h"

/* Just under a frame at 30 a second: until then a clip that has not started again is still on frame 0. */
#define FIRST_FRAME_SECONDS 0.03

/* Absorbs rounding, so that a packet is due at exactly its time. */
#define TOLERANCE_SECONDS 5e-7

static uint16_t state_bit(const tl_anim_packet *packet) { return (uint16_t)(1U << packet->state); }

/* What was released stops counting after a while, so that no timestamp can shut an entity out for good. */
static bool remembers(const tl_animation_buffer *buffer, const tl_buffered_entity *entity) {
  return entity->has_shown && buffer->clock.now - entity->shown_at < TL_STRAGGLER_SECONDS;
}

static bool is_duplicate(const tl_animation_buffer *buffer, const tl_buffered_entity *entity,
                         const tl_anim_packet *packet) {
  for (uint32_t i = 0; i < entity->count; i++) {
    const tl_anim_packet *other = &entity->queue[i].packet;
    if (other->timestamp == packet->timestamp && other->state == packet->state) return true;
  }
  return remembers(buffer, entity) && entity->shown.packet.timestamp == packet->timestamp &&
         entity->states_at_stamp & state_bit(packet);
}

static void drop_head(tl_animation_buffer *buffer, tl_buffered_entity *entity) {
  memmove(entity->queue, entity->queue + 1, --entity->count * sizeof *entity->queue);
  buffer->stats.waiting--;
}

/* A full queue loses its oldest but keeps that one's turn, or a steady flood would never let anything out. */
static void enqueue(tl_animation_buffer *buffer, tl_buffered_entity *entity, const tl_timed_packet *timed) {
  if (entity->count == buffer->depth) {
    buffer->stats.overflowed++;
    if (timed->moment < entity->queue->moment) return;
    drop_head(buffer, entity);
  }
  uint32_t at = entity->count++;
  for (; at && entity->queue[at - 1].moment > timed->moment; at--) entity->queue[at] = entity->queue[at - 1];
  entity->queue[at] = *timed;
  entity->due = fmin(entity->due, timed->moment);
  tl_buffered_reorder(buffer, entity);
  buffer->stats.waiting++;
  buffer->stats.late += timed->moment < buffer->clock.playhead - TOLERANCE_SECONDS;
}

static void take(tl_animation_buffer *buffer, const tl_anim_packet *packet) {
  tl_timed_packet timed = {.packet = *packet, .arrival = buffer->stats.received++};
  if (timed.packet.state >= TL_ANIM_STATES) timed.packet.state = 0;
  tl_buffered_entity *entity = tl_buffered_hear(buffer, packet->entity_id);
  if (!entity) {
    buffer->stats.refused++;
    return;
  }
  if (is_duplicate(buffer, entity, &timed.packet)) {
    buffer->stats.duplicates++;
    return;
  }
  bool is_mistimed;
  timed.moment = tl_sender_clock_place(&buffer->clock, packet->timestamp, &is_mistimed);
  buffer->stats.mistimed += is_mistimed;
  if (remembers(buffer, entity) && timed.moment < entity->shown.moment)
    buffer->stats.stale++;
  else
    enqueue(buffer, entity, &timed);
}

static tl_status advance(tl_animation_buffer *buffer, double now, tl_error *error) {
  if (tl_sender_clock_advance(&buffer->clock, now)) return TL_OK;
  return tl_fail(error, TL_INVALID, "now must be seconds within 1e12 of zero, got %g", now);
}

tl_status tl_animation_buffer_push(tl_animation_buffer *buffer, const tl_anim_packet *packet, double now,
                                   tl_error *error) {
  TL_TRY(advance(buffer, now, error));
  take(buffer, packet);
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
    take(buffer, &packet);
  }
  return TL_OK;
}

static tl_animation_change compare(const tl_timed_packet *before, const tl_timed_packet *after) {
  if (after->packet.state != before->packet.state) return TL_ANIMATION_CHANGE;
  if (after->packet.loop || after->packet.timestamp == before->packet.timestamp) return TL_ANIMATION_REFRESH;
  bool is_rewound = after->packet.frame < before->packet.frame ||
                    (!after->packet.frame && after->moment - before->moment > FIRST_FRAME_SECONDS);
  return is_rewound ? TL_ANIMATION_REPLAY : TL_ANIMATION_REFRESH;
}

bool tl_animation_buffer_pop(tl_animation_buffer *buffer, double now, tl_anim_packet *packet,
                             tl_animation_change *change) {
  if (!tl_sender_clock_advance(&buffer->clock, now) || !buffer->stats.waiting) return false;
  tl_buffered_entity *entity = buffer->order[0];
  if (entity->due > buffer->clock.playhead + TOLERANCE_SECONDS) return false;
  const tl_timed_packet *head = entity->queue;
  *packet = head->packet;
  *change = entity->has_shown ? compare(&entity->shown, head) : TL_ANIMATION_FIRST;
  if (packet->timestamp != entity->shown.packet.timestamp || !remembers(buffer, entity)) entity->states_at_stamp = 0;
  entity->states_at_stamp |= state_bit(packet);
  entity->shown = *head;
  entity->shown_at = buffer->clock.now;
  entity->has_shown = true;
  drop_head(buffer, entity);
  entity->due = entity->count ? entity->queue->moment : INFINITY;
  tl_buffered_reorder(buffer, entity);
  buffer->stats.released++;
  return true;
}

bool tl_animation_buffer_current(const tl_animation_buffer *buffer, uint64_t entity, tl_anim_packet *packet) {
  const tl_buffered_entity *found = tl_buffered_find(buffer, entity);
  if (!found || !found->has_shown) return false;
  *packet = found->shown.packet;
  return true;
}
