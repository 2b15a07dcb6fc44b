/* Animation packets, in both directions. No type code travels, so the size tells a packet from a batch. */
#include "dialects/dialect.h"
#include "tidelock/formats.h"

enum { SINGLES_MAX = 3, BATCH_MAX = (TL_PAYLOAD_MAX - TL_ANIM_BATCH_HEADER_BYTES) / TL_ANIM_PACKET_BYTES };

static const tl_format_field fields[] = {{"state", TL_SHAPE_ANIMATION, TL_IN_KINDS}, {0}};

static uint16_t frame_of(const tl_clip *clip, double time) {
  double frames = clip->length > 0 ? ceil(clip->length * clip->fps - 1e-9) : UINT16_MAX + 1.0;
  double frame = floor(fmax(time, 0) * clip->fps + 1e-9);
  return (uint16_t)fmin(clip->loop ? fmod(frame, frames) : fmin(frame, frames - 1), UINT16_MAX);
}

static bool encode(const tl_dialect_client *self, const tl_news *news, tl_bytes *out) {
  if (news->type == TL_UPDATE_LEAVE || !news->clip || !tl_news_has_changes(news)) return true;
  tl_anim_packet packet = {news->id, tl_unix_nanoseconds() / 1000, frame_of(news->clip, news->clip_time),
                           (uint8_t)tl_news_integer(news, "state", 0), news->clip->loop};
  uint8_t bytes[TL_ANIM_PACKET_BYTES];
  size_t size;
  return tl_anim_packet_encode(&packet, bytes, sizeof bytes, &size, NULL) != TL_OK ||
         tl_append(tl_host_memory(self->host), out, bytes, size);
}

static void send_batch(tl_dialect_client *self, const tl_encoded_update *pieces, size_t count) {
  tl_anim_packet packets[BATCH_MAX];
  for (size_t i = 0; i < count; i++) tl_anim_packet_decode(pieces[i].bytes, pieces[i].size, &packets[i], NULL);
  uint8_t bytes[TL_PAYLOAD_MAX];
  size_t size;
  if (tl_anim_batch_encode(&(tl_anim_batch){tl_unix_nanoseconds() / 1000, packets, count}, bytes, sizeof bytes, &size,
                           NULL) == TL_OK)
    tl_dialect_client_send(self, bytes, size);
}

static void send_packets(tl_dialect_client *self, tl_encoded_update *pieces, size_t count) {
  for (size_t i = 0; count <= SINGLES_MAX && i < count; i++)
    tl_dialect_client_send(self, pieces[i].bytes, pieces[i].size);
  for (size_t i = 0; count > SINGLES_MAX && i < count; i += BATCH_MAX)
    send_batch(self, pieces + i, count - i < BATCH_MAX ? count - i : BATCH_MAX);
}

static bool read_packets(const uint8_t *bytes, size_t size, tl_anim_packet packets[BATCH_MAX], size_t *count) {
  tl_anim_batch batch = {.count = 1};
  tl_status status = size == TL_ANIM_PACKET_BYTES ? tl_anim_packet_decode(bytes, size, packets, NULL)
                                                  : tl_anim_batch_decode(bytes, size, &batch, packets, BATCH_MAX, NULL);
  *count = batch.count;
  return status == TL_OK;
}

static bool recognizes(const uint8_t *bytes, size_t size) {
  tl_anim_packet packets[BATCH_MAX];
  return read_packets(bytes, size, packets, &(size_t){0});
}

/* The packet by which a client joins may name no entity. */
static void take(tl_dialect_client *self, const uint8_t *bytes, size_t size) {
  tl_anim_packet packets[BATCH_MAX];
  size_t count;
  bool is_sound = read_packets(bytes, size, packets, &count);
  tl_host_counters(self->host)->malformed += !is_sound;
  for (size_t i = 0; is_sound && i < count; i++) {
    tl_id id = packets[i].entity_id;
    if (id &&
        tl_dialect_client_write(self, id, &(tl_field_value){"state", tl_int(packets[i].state)}, 1) != TL_ANSWER_DONE)
      tl_dialect_client_restate(self, id);
  }
}

const tl_dialect_kind tl_animation_dialect = {.name = "animation",
                                              .transport = TL_UDP,
                                              .is_paced = true,
                                              .message_max = TL_PAYLOAD_MAX,
                                              .rate_max = 1000,
                                              .fields = fields,
                                              .encode = encode,
                                              .send = send_packets,
                                              .take = take,
                                              .recognizes = recognizes};
