/* The animation dialect: animation packets go both ways. They have no type code, so a datagram's size tells a single
 * packet from a batch. */
#include "dialects/client.h"
#include "tidelock/formats.h"

enum { SINGLES_MAX = 3, BATCH_MAX = (TL_PAYLOAD_MAX - TL_ANIM_BATCH_HEADER_BYTES) / TL_ANIM_PACKET_BYTES };

static const tl_format_field fields[] = {{"state", TL_SHAPE_ANIMATION, TL_IN_KINDS}, {0}};

static uint16_t frame_of(const tl_clip *clip, double time) {
  double frames = clip->length > 0 ? ceil(clip->length * clip->fps - 1e-9) : UINT16_MAX + 1.0;
  double frame = floor(fmax(time, 0) * clip->fps + 1e-9);
  return (uint16_t)fmin(clip->loop ? fmod(frame, frames) : fmin(frame, frames - 1), UINT16_MAX);
}

static bool encode(const tl_dialect_client *self, const tl_dialect_update *update, tl_bytes *out) {
  if (update->type == TL_UPDATE_LEAVE || !update->clip || !update->has_changes) return true;
  tl_anim_packet packet = {update->id, tl_unix_nanoseconds() / 1000, frame_of(update->clip, update->clip_time),
                           (uint8_t)tl_update_integer(update, "state", 0), update->clip->loop};
  uint8_t bytes[TL_ANIM_PACKET_BYTES];
  size_t size;
  return tl_anim_packet_encode(&packet, bytes, sizeof bytes, &size, NULL) != TL_OK ||
         tl_append(self->memory, out, bytes, size);
}

static void send_packets(tl_dialect_client *self, const tl_encoded_update *updates, size_t count) {
  if (count <= SINGLES_MAX) return tl_dialect_client_send_each(self, updates, count);
  for (const tl_encoded_update *next = updates, *end = updates + count; next != end;) {
    tl_anim_packet packets[BATCH_MAX];
    tl_anim_batch batch = {tl_unix_nanoseconds() / 1000, packets, 0};
    for (; next != end && batch.count < BATCH_MAX; next++)
      tl_anim_packet_decode(next->bytes, next->size, &packets[batch.count++], NULL);
    uint8_t bytes[TL_PAYLOAD_MAX];
    size_t size;
    if (tl_anim_batch_encode(&batch, bytes, sizeof bytes, &size, NULL) == TL_OK)
      tl_dialect_client_send(self, bytes, size);
  }
}

/* Returns how many packets the datagram has, or -1 if it is malformed. */
static int read_packets(const uint8_t *bytes, size_t size, tl_anim_packet packets[BATCH_MAX]) {
  tl_anim_batch batch;
  if (size == TL_ANIM_PACKET_BYTES) return tl_anim_packet_decode(bytes, size, packets, NULL) == TL_OK ? 1 : -1;
  return tl_anim_batch_decode(bytes, size, &batch, packets, BATCH_MAX, NULL) == TL_OK ? (int)batch.count : -1;
}

static bool recognizes(const uint8_t *bytes, size_t size) {
  tl_anim_packet packets[BATCH_MAX];
  return read_packets(bytes, size, packets) >= 0;
}

/* The packet by which a client joins may name no entity. */
static bool receive(tl_dialect_client *self, const uint8_t *bytes, size_t size) {
  tl_anim_packet packets[BATCH_MAX];
  int count = read_packets(bytes, size, packets);
  for (int i = 0; i < count; i++) {
    tl_id id = packets[i].entity_id;
    const tl_field_value state = {"state", tl_int(packets[i].state)};
    if (id && tl_dialect_client_write(self, id, &state, 1) != TL_ANSWER_DONE) tl_dialect_client_restate(self, id);
  }
  return count >= 0;
}

const tl_dialect_kind tl_animation_dialect = {.name = "animation",
                                              .transport = TL_UDP,
                                              .is_paced = true,
                                              .message_max = TL_PAYLOAD_MAX,
                                              .fields = fields,
                                              .encode = encode,
                                              .send = send_packets,
                                              .receive = receive,
                                              .recognizes = recognizes};
