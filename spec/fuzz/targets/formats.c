/* The public decoders of the fixed formats. What decodes must encode again, to bytes that are stable from then on. */
#include "tidelock/formats.h"

#include "../samples.h"
#include "tidelock/animation_buffer.h"
#include "tidelock/dialects.h"
#include "uv/address.h"

enum { ROOM = 1 << 17, ITEMS_MAX = 16 };

/* Decodes, and encodes into `out`; false if either is refused. */
typedef bool recoder(const uint8_t *bytes, size_t size, uint8_t *out, size_t *made);

#define RECODER(name)                                                               \
  static bool name(const uint8_t *bytes, size_t size, uint8_t *out, size_t *made) { \
    tl_##name value;                                                                \
    return !tl_##name##_decode(bytes, size, &value, &failure) &&                    \
           !tl_##name##_encode(&value, out, ROOM, made, &failure);                  \
  }
#define LIST_RECODER(name, item)                                                    \
  static bool name(const uint8_t *bytes, size_t size, uint8_t *out, size_t *made) { \
    tl_##name value;                                                                \
    item items[ITEMS_MAX];                                                          \
    return !tl_##name##_decode(bytes, size, &value, items, ITEMS_MAX, &failure) &&  \
           !tl_##name##_encode(&value, out, ROOM, made, &failure);                  \
  }

RECODER(input_command)
RECODER(quant_sync)
RECODER(anim_packet)
RECODER(quant_update)
RECODER(quant_position)
LIST_RECODER(anim_batch, tl_anim_packet)
LIST_RECODER(state_update, tl_named_data)

static const uint8_t secret[TL_PEER_KEY_BYTES] = {1};

static bool actor_message(const uint8_t *bytes, size_t size, uint8_t *out, size_t *made) {
  return !tl_actor_message_encode((const char *)bytes, size, out, ROOM, made, &failure);
}

static bool component(const uint8_t *bytes, size_t size, uint8_t *out, size_t *made) {
  tl_component value;
  if (!size || tl_component_decode(*out = *bytes % 16, bytes + 1, size - 1, &value, &failure)) return false;
  return !tl_component_encode(&value, out + 1, ROOM - 1, made, &failure) && ++*made;
}

static bool signed_message(const uint8_t *bytes, size_t size, uint8_t *out, size_t *made) {
  tl_signed_message *message;
  if (tl_signed_message_decode(bytes, size, NULL, &message, &failure)) return false;
  MUST(tl_signed_message_encode(message, secret, out, ROOM, made, &failure));
  return tl_signed_message_destroy(message), true;
}

static bool address(const uint8_t *bytes, size_t size, uint8_t *out, size_t *made) {
  char *text = strndup((const char *)bytes, size);
  tl_address value;
  bool is_sound = !tl_address_parse(text, &value, &failure);
  if (is_sound) tl_address_format(&value, (char *)out), *made = strlen((char *)out);
  return free(text), is_sound;
}

/* A verb is a place in this list, which starts with what clients send in each dialect, or the animation buffer. */
static recoder *const recoders[] = {input_command,  actor_message, quant_sync, anim_packet,    anim_batch, quant_update,
                                    quant_position, state_update,  component,  signed_message, address};
enum { ANIM_BATCH = 4, QUANT_UPDATE, QUANT_POSITION, STATE_UPDATE, COMPONENT, SIGNED_MESSAGE, ADDRESS, BUFFER, VERBS };

static void check_recoding(recoder *recode, const pieces *piece) {
  static uint8_t once[ROOM], twice[ROOM];
  size_t size, again;
  if (!recode(piece->body, piece->size, once, &size)) return;
  CHECK(recode(once, size, twice, &again) && again == size && !memcmp(once, twice, size));
}

static void run(const uint8_t *bytes, size_t size) {
  tl_animation_buffer *buffer;
  MUST(tl_animation_buffer_create(
      &(tl_animation_buffer_options){sizeof(tl_animation_buffer_options), .depth = 3, .max_entities = 3}, &buffer,
      &failure));
  double now = 0;
  EACH_PIECE(piece, bytes, size) {
    if (piece.verb % VERBS != BUFFER) {
      check_recoding(recoders[piece.verb % VERBS], &piece);
      continue;
    }
    unsigned wait = piece.verb / VERBS;
    tl_animation_buffer_receive(buffer, piece.body, piece.size, now += wait * wait / 100.0, &failure);
    tl_anim_packet packet;
    for (tl_animation_change change; tl_animation_buffer_pop(buffer, now, &packet, &change);)
      CHECK(packet.state < TL_ANIM_STATES);
  }
  tl_animation_buffer_destroy(buffer);
}

static void sow_alone(unsigned verb, const void *bytes, size_t size) { sow_piece(verb, bytes, size), end_seed(); }

static void sow(void) {
  for (unsigned dialect = 0; dialect <= TL_DIALECT_ANIMATION; dialect++) sow_dialect(dialect, dialect, sow_alone);
  sow_dialect(TL_DIALECT_ANIMATION, ANIM_BATCH, sow_alone);
  for (unsigned wait = 0; wait < 6; wait += 2) sow_dialect(TL_DIALECT_ANIMATION, BUFFER + VERBS * wait, sow_piece);
  end_seed();
  uint8_t bytes[1024] = {0};
  size_t size;
  sow_alone(QUANT_UPDATE, bytes, TL_QUANT_UPDATE_BYTES), sow_alone(QUANT_POSITION, bytes, TL_QUANT_POSITION_BYTES);
  sow_alone(COMPONENT, bytes, 17), sow_alone(ADDRESS, "[::1]:4000", 10), sow_alone(ADDRESS, "localhost:1", 11);
  tl_state_update update = {1, 2, 3, 4, (tl_named_data[]){{"team", 4, secret, 8}, {"item", 4, secret, 8}}, 2};
  MUST(tl_state_update_encode(&update, bytes, sizeof bytes, &size, &failure));
  sow_alone(STATE_UPDATE, bytes, size);
  tl_signed_message message = {
      "a", "b", "2024-02-29T10:00:00.5+01:00",
      .state = {{"cat", "idle", "sit", 1.5F, 2, &(tl_stat){"joy", 70}, .stat_count = 1}, "2024-02-29T09:00:00Z"}};
  MUST(tl_signed_message_encode(&message, secret, bytes, sizeof bytes, &size, &failure));
  sow_alone(SIGNED_MESSAGE, bytes, size);
}

const fuzz_target formats_target = {"formats", run, sow};
