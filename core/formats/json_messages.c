/* The public face of the two formats that are JSON. */
#include <sodium.h>

#include "formats/actor.h"
#include "formats/binary.h"
#include "formats/peer_json.h"

static tl_status report(tl_peer_fault fault, tl_error *error) {
  static const char *const causes[TL_PEER_FAULTS] = {
      [TL_PEER_TOO_LARGE] = "a text is over 255 bytes, a map over 64 stats or the message over 64 KiB",
      [TL_PEER_TOO_DEEP] = "the JSON nests too deeply",
      [TL_PEER_BAD_JSON] = "the message or its payload is not JSON",
      [TL_PEER_BAD_FIELD] = "a member is missing, repeated or of the wrong type",
      [TL_PEER_BAD_TEXT] = "a text is not UTF-8, or a stat's name holds a NUL",
      [TL_PEER_BAD_NUMBER] = "a number is not finite",
      [TL_PEER_BAD_TIME] = "a time is not RFC 3339",
      [TL_PEER_BAD_BASE64] = "the payload, signature or key is not padded base64",
      [TL_PEER_UNSIGNED] = "the message has no signature",
      [TL_PEER_BAD_KEY_SIZE] = "the public key is not 32 bytes",
      [TL_PEER_WRONG_KEY] = "the message carries another key than the one expected",
      [TL_PEER_BAD_SIGNATURE] = "the signature does not match the message",
      [TL_PEER_WRONG_TYPE] = "the message is not a state_sync",
      [TL_PEER_EMPTY_ID] = "characterId is empty",
      [TL_PEER_EMPTY_STATE] = "currentState is empty",
      [TL_PEER_BAD_CHECKSUM] = "the checksum does not match the state",
  };
  if (!fault) return TL_OK;
  if (fault == TL_PEER_NO_MEMORY) return tl_fail_memory(error);
  tl_status status = fault == TL_PEER_TOO_LARGE || fault == TL_PEER_TOO_DEEP ? TL_LIMIT : TL_INVALID;
  return tl_fail(error, status, "%s (%s)", causes[fault], tl_peer_fault_name(fault));
}

/* Releases the text, and copies it out first if all is well so far. */
static tl_status deliver(tl_status status, tl_bytes text, uint8_t *bytes, size_t room, size_t *size, tl_error *error) {
  if (status == TL_OK) status = tl_check_room("the message", text.count, room, size, error);
  if (status == TL_OK && text.count) memcpy(bytes, text.items, text.count);
  tl_release(text.items);
  return status;
}

static tl_peer_fault copy_state(tl_memory *memory, const tl_character_state *given, tl_peer_state **copy) {
  const tl_character *from = &given->character;
  if (from->stat_count > TL_PEER_STATS_MAX || from->romance_count > TL_PEER_STATS_MAX) return TL_PEER_TOO_LARGE;
  tl_peer_state state = {
      .id = from->id, .animation = from->animation, .state = from->state, .x = from->x, .y = from->y};
  state.game_stats = (tl_peer_stats){from->stats, from->stat_count};
  state.romance_stats = (tl_peer_stats){from->romance, from->romance_count};
  if (!tl_peer_time_parse(tl_peer_text_or_empty(given->last_update), &state.updated)) return TL_PEER_BAD_TIME;
  return tl_peer_state_copy(memory, &state, copy);
}

tl_status tl_character_checksum(const tl_character_state *state, uint8_t digest[TL_CHARACTER_CHECKSUM_BYTES],
                                tl_error *error) {
  tl_memory memory = {0};
  tl_peer_state *copy = NULL;
  char hex[TL_PEER_CHECKSUM_TEXT];
  tl_peer_fault fault = copy_state(&memory, state, &copy);
  if (!fault) fault = tl_peer_state_checksum(&memory, copy, hex);
  if (!fault) sodium_hex2bin(digest, TL_CHARACTER_CHECKSUM_BYTES, hex, sizeof hex - 1, NULL, NULL, NULL);
  tl_release(copy);
  return report(fault, error);
}

tl_status tl_signed_message_encode(const tl_signed_message *message, const uint8_t secret[TL_PEER_KEY_BYTES],
                                   uint8_t *bytes, size_t room, size_t *size, tl_error *error) {
  tl_peer_envelope envelope = {.type = TL_PEER_STATE_SYNC, .from = message->from, .to = message->to};
  if (!tl_peer_time_parse(tl_peer_text_or_empty(message->timestamp), &envelope.timestamp))
    return report(TL_PEER_BAD_TIME, error);
  tl_peer_keys keys;
  if (!tl_peer_keys_from_seed(secret, &keys)) return tl_fail(error, TL_IO, "libsodium cannot start");
  tl_memory memory = {0};
  tl_peer_state *copy = NULL;
  tl_bytes payload = {0}, text = {0};
  tl_peer_fault fault = copy_state(&memory, &message->state, &copy);
  if (!fault) fault = tl_peer_state_write(&memory, copy, &payload);
  envelope.payload = payload.items;
  envelope.payload_size = payload.count;
  if (!fault) fault = tl_peer_sign(&memory, &envelope, &keys, &text);
  sodium_memzero(&keys, sizeof keys);
  tl_release(copy);
  tl_release(payload.items);
  return deliver(report(fault, error), text, bytes, room, size, error);
}

typedef struct opened {
  tl_signed_message shown;
  tl_peer_message *message;
  tl_peer_state *state;
  char timestamp[TL_PEER_TIME_TEXT], last_update[TL_PEER_TIME_TEXT];
} opened;

static void show(opened *self) {
  const tl_peer_envelope *envelope = &self->message->envelope;
  const tl_peer_state *state = self->state;
  tl_peer_time_format(envelope->timestamp, self->timestamp);
  tl_peer_time_format(state->updated, self->last_update);
  tl_character character = {.id = state->id,
                            .state = state->state,
                            .animation = state->animation,
                            .x = state->x,
                            .y = state->y,
                            .stats = state->game_stats.items,
                            .romance = state->romance_stats.items,
                            .stat_count = state->game_stats.count,
                            .romance_count = state->romance_stats.count};
  self->shown = (tl_signed_message){envelope->from, envelope->to, self->timestamp, {character, self->last_update}, {0}};
  memcpy(self->shown.public_key, self->message->public_key, TL_PEER_KEY_BYTES);
}

tl_status tl_signed_message_decode(const uint8_t *bytes, size_t size, const uint8_t *key, tl_signed_message **message,
                                   tl_error *error) {
  tl_memory memory = {0};
  opened *self = tl_allocate(&memory, sizeof *self);
  if (!self) return tl_fail_memory(error);
  tl_peer_fault fault = tl_peer_parse(&memory, bytes, size, &self->message);
  if (!fault) fault = tl_peer_verify(&memory, self->message, key ? key : self->message->public_key);
  if (!fault) fault = tl_peer_state_open(&memory, &self->message->envelope, &self->state);
  if (fault) return tl_signed_message_destroy(&self->shown), report(fault, error);
  show(self);
  *message = &self->shown;
  return TL_OK;
}

void tl_signed_message_destroy(tl_signed_message *message) {
  if (!message) return;
  opened *self = (opened *)message;
  tl_release(self->message);
  tl_release(self->state);
  tl_release(self);
}

tl_status tl_actor_message_encode(const char *json, size_t json_size, uint8_t *bytes, size_t room, size_t *size,
                                  tl_error *error) {
  tl_memory memory = {0};
  tl_bytes text = {0};
  tl_status status = tl_actor_compact(&memory, json, json_size, &text, error);
  return deliver(status, text, bytes, room, size, error);
}
