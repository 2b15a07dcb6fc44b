/* Animation packets and their batches. */
#include "formats/binary.h"

const char *tl_anim_state_name(unsigned state) {
  static const char *const names[TL_ANIM_STATES] = {"idle", "walk",  "run",  "attack", "cast",
                                                    "hit",  "death", "jump", "crouch", "use"};
  return state < TL_ANIM_STATES ? names[state] : NULL;
}

TL_INLINE tl_status check_state(const tl_anim_packet *packet, tl_error *error) {
  if (packet->state < TL_ANIM_STATES) return TL_OK;
  return tl_fail(error, TL_INVALID, "state %u is not from 0 to %d", packet->state, TL_ANIM_STATES - 1);
}

TL_INLINE void store_packet(uint8_t *at, tl_anim_packet packet) {
  tl_store_le(at, packet.entity_id, 8);
  at[8] = packet.state;
  tl_store_le(at + 9, packet.frame, 2);
  tl_store_le(at + 11, (uint64_t)packet.timestamp, 8);
  at[19] = packet.loop;
}

TL_INLINE tl_anim_packet load_packet(const uint8_t *at) {
  return (tl_anim_packet){.entity_id = tl_load_le(at, 8),
                          .state = at[8] < TL_ANIM_STATES ? at[8] : 0,
                          .frame = (uint16_t)tl_load_le(at + 9, 2),
                          .timestamp = (int64_t)tl_load_le(at + 11, 8),
                          .loop = at[19] == 1};
}

tl_status tl_anim_packet_encode(const tl_anim_packet *packet, uint8_t *bytes, size_t room, size_t *size,
                                tl_error *error) {
  TL_TRY(check_state(packet, error));
  TL_TRY(tl_check_room("an animation packet", TL_ANIM_PACKET_BYTES, room, size, error));
  store_packet(bytes, *packet);
  return TL_OK;
}

tl_status tl_anim_packet_decode(const uint8_t *bytes, size_t size, tl_anim_packet *packet, tl_error *error) {
  TL_TRY(tl_check_present("an animation packet", TL_ANIM_PACKET_BYTES, size, error));
  *packet = load_packet(bytes);
  return TL_OK;
}

static size_t packet_offset(size_t index) { return TL_ANIM_BATCH_HEADER_BYTES + index * TL_ANIM_PACKET_BYTES; }

tl_status tl_anim_batch_encode(const tl_anim_batch *batch, uint8_t *bytes, size_t room, size_t *size, tl_error *error) {
  TL_TRY(tl_check_count("packets", batch->count, UINT16_MAX, error));
  for (size_t i = 0; i < batch->count; i++) TL_TRY(check_state(&batch->packets[i], error));
  TL_TRY(tl_check_room("the batch", packet_offset(batch->count), room, size, error));
  tl_store_le(bytes, batch->count, 2);
  tl_store_le(bytes + 2, (uint64_t)batch->timestamp, 8);
  for (size_t i = 0; i < batch->count; i++) store_packet(bytes + packet_offset(i), batch->packets[i]);
  return TL_OK;
}

tl_status tl_anim_batch_decode(const uint8_t *bytes, size_t size, tl_anim_batch *batch, tl_anim_packet *packets,
                               size_t capacity, tl_error *error) {
  TL_TRY(tl_check_present("a batch's header", TL_ANIM_BATCH_HEADER_BYTES, size, error));
  size_t count = (size_t)tl_load_le(bytes, 2);
  TL_TRY(tl_check_present("a batch of this count", packet_offset(count), size, error));
  TL_TRY(tl_check_count("packets", count, capacity, error));
  for (size_t i = 0; i < count; i++) packets[i] = load_packet(bytes + packet_offset(i));
  *batch = (tl_anim_batch){(int64_t)tl_load_le(bytes + 2, 8), packets, count};
  return TL_OK;
}
