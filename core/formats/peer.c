#include "formats/peer.h"

#include <math.h>
#include <sodium.h>

#include "formats/peer_json.h"
#include "formats/size_checks.h"

#define FAULT_ROW(name, cause) {#name, cause},
static const struct { const char *name, *cause; } faults[] = {TL_PEER_FAULTS(FAULT_ROW)};

const char *tl_peer_fault_name(tl_peer_fault fault) { return faults[fault].name + strlen("TL_PEER_"); }

tl_peer_state tl_peer_state_of(const tl_character *character) {
  return (tl_peer_state){character->id,
                         character->animation,
                         character->state,
                         character->x,
                         character->y,
                         .game_stats = {character->stats, character->stat_count},
                         .romance_stats = {character->romance, character->romance_count}};
}

tl_character tl_character_of(const tl_peer_state *state) {
  return (tl_character){.id = state->id,
                        .state = state->state,
                        .animation = state->animation,
                        .x = state->x,
                        .y = state->y,
                        .stats = state->game_stats.items,
                        .romance = state->romance_stats.items,
                        .stat_count = state->game_stats.count,
                        .romance_count = state->romance_stats.count};
}

/* Copies the text to `*room`, and advances `*room` past it. */
static const char *pack_text(char **room, const char *text) {
  char *copy = *room;
  *room = stpcpy(copy, tl_peer_text_or_empty(text)) + 1;
  return copy;
}

static void check_stats(tl_peer_fault *fault, tl_peer_stats stats) {
  if (stats.count > TL_PEER_STATS_MAX) tl_peer_set_fault(fault, TL_PEER_TOO_LARGE);
  for (uint32_t index = 0; index < stats.count && !*fault; index++)
    *fault =
        isfinite(stats.items[index].value) ? tl_peer_text_check(stats.items[index].name, false) : TL_PEER_BAD_NUMBER;
}

static tl_peer_fault check_state(const tl_peer_state *state) {
  if (!state->id || !*state->id) return TL_PEER_EMPTY_ID;
  if (!state->state || !*state->state) return TL_PEER_EMPTY_STATE;
  if (!isfinite(state->x) || !isfinite(state->y)) return TL_PEER_BAD_NUMBER;
  if (!tl_peer_time_is_valid(state->updated)) return TL_PEER_BAD_TIME;
  tl_peer_fault fault = tl_peer_text_check(state->id, true);
  tl_peer_set_fault(&fault, tl_peer_text_check(state->animation, true));
  tl_peer_set_fault(&fault, tl_peer_text_check(state->state, true));
  check_stats(&fault, state->game_stats);
  check_stats(&fault, state->romance_stats);
  return fault;
}

static size_t text_size(const char *text) { return strlen(tl_peer_text_or_empty(text)) + 1; }

static size_t stats_size(tl_peer_stats stats) {
  size_t size = stats.count * sizeof *stats.items;
  for (uint32_t index = 0; index < stats.count; index++) size += text_size(stats.items[index].name);
  return size;
}

size_t tl_peer_state_size(const tl_peer_state *state) {
  return sizeof *state + text_size(state->id) + text_size(state->animation) + text_size(state->state) +
         stats_size(state->game_stats) + stats_size(state->romance_stats);
}

/* Copies the map into `sorted`, and its names into `*room`. False if a name comes twice. */
static bool pack_stats(tl_peer_stats *stats, tl_stat *sorted, char **room) {
  for (uint32_t index = 0; index < stats->count; index++) {
    tl_stat stat = {pack_text(room, stats->items[index].name), stats->items[index].value};
    uint32_t at = index;
    int order = 1;
    for (; at && (order = strcmp(stat.name, sorted[at - 1].name)) < 0; at--) sorted[at] = sorted[at - 1];
    if (!order) return false;
    sorted[at] = stat;
  }
  stats->items = sorted;
  return true;
}

tl_peer_fault tl_peer_state_copy(tl_memory *memory, const tl_peer_state *state, tl_peer_state **copy) {
  tl_peer_fault fault = check_state(state);
  if (fault) return fault;
  tl_peer_state *block = tl_allocate(memory, tl_peer_state_size(state));
  if (!block) return TL_PEER_NO_MEMORY;
  *block = *state;
  tl_stat *game = (tl_stat *)(block + 1), *romance = game + state->game_stats.count;
  char *room = (char *)(romance + state->romance_stats.count);
  block->id = pack_text(&room, state->id);
  block->animation = pack_text(&room, state->animation);
  block->state = pack_text(&room, state->state);
  if (!pack_stats(&block->game_stats, game, &room) || !pack_stats(&block->romance_stats, romance, &room)) {
    tl_release(block);
    return TL_PEER_BAD_FIELD;
  }
  TL_ASSERT(room == (char *)block + tl_peer_state_size(state));
  *copy = block;
  return TL_PEER_OK;
}

static void put_stats(tl_peer_writer *writer, const char *opening, tl_peer_stats stats) {
  for (uint32_t index = 0; index < stats.count; index++) {
    TL_ASSERT(!index || strcmp(stats.items[index - 1].name, stats.items[index].name) < 0);
    tl_peer_put_text(writer, index ? "," : opening, stats.items[index].name);
    tl_peer_put_number(writer, ":", stats.items[index].value, false);
  }
  if (stats.count) tl_peer_put(writer, "}");
}

/* The checksum is the SHA-256 of the payload as written with an empty checksum. */
static tl_peer_fault write_payload(tl_memory *memory, const tl_peer_state *state, tl_bytes *out,
                                   char checksum[TL_PEER_CHECKSUM_TEXT]) {
  static const char empty_checksum[] = "\"\"}";
  tl_peer_writer writer = tl_peer_writer_begin(memory, out);
  writer.fault = check_state(state);
  if (writer.fault) return writer.fault;
  tl_peer_put_text(&writer, "{\"characterId\":", state->id);
  tl_peer_put_number(&writer, ",\"position\":{\"x\":", state->x, true);
  tl_peer_put_number(&writer, ",\"y\":", state->y, true);
  tl_peer_put_text(&writer, "},\"animation\":", state->animation);
  tl_peer_put_text(&writer, ",\"currentState\":", state->state);
  put_stats(&writer, ",\"gameStats\":{", state->game_stats);
  put_stats(&writer, ",\"romanceStats\":{", state->romance_stats);
  tl_peer_put_time(&writer, ",\"lastUpdate\":", state->updated);
  tl_peer_put(&writer, ",\"checksum\":");
  tl_peer_put(&writer, empty_checksum);
  if (writer.fault) return tl_peer_writer_end(&writer);
  uint8_t digest[crypto_hash_sha256_BYTES];
  crypto_hash_sha256(digest, out->items + writer.start, out->count - writer.start);
  sodium_bin2hex(checksum, TL_PEER_CHECKSUM_TEXT, digest, sizeof digest);
  out->count -= (uint32_t)strlen(empty_checksum);
  tl_peer_put_text(&writer, "", checksum);
  tl_peer_put(&writer, "}");
  return tl_peer_writer_end(&writer);
}

tl_peer_fault tl_peer_state_write(tl_memory *memory, const tl_peer_state *state, tl_bytes *out) {
  char checksum[TL_PEER_CHECKSUM_TEXT];
  return write_payload(memory, state, out, checksum);
}

tl_peer_fault tl_peer_state_checksum(tl_memory *memory, const tl_peer_state *state, char text[TL_PEER_CHECKSUM_TEXT]) {
  tl_bytes scratch = {0};
  tl_peer_fault fault = write_payload(memory, state, &scratch, text);
  tl_release(scratch.items);
  return fault;
}

static tl_peer_stats get_stats(tl_peer_fault *fault, const json_t *root, const char *key,
                               tl_stat items[TL_PEER_STATS_MAX]) {
  tl_peer_stats stats = {items, 0};
  json_t *map = json_object_get(root, key) ? tl_peer_get_field(fault, root, key, JSON_OBJECT) : NULL;
  if (json_object_size(map) > TL_PEER_STATS_MAX) tl_peer_set_fault(fault, TL_PEER_TOO_LARGE);
  for (void *at = json_object_iter(map); at && !*fault; at = json_object_iter_next(map, at)) {
    const char *name = json_object_iter_key(at);
    items[stats.count++] = (tl_stat){name, json_real_value(tl_peer_get_field(fault, map, name, JSON_REAL))};
  }
  return stats;
}

tl_peer_fault tl_peer_state_open(tl_memory *memory, const tl_peer_envelope *envelope, tl_peer_state **state) {
  if (strcmp(envelope->type, TL_PEER_STATE_SYNC) != 0) return TL_PEER_WRONG_TYPE;
  tl_peer_fault fault = TL_PEER_OK;
  tl_peer_text id, animation, current, claimed;
  tl_stat game[TL_PEER_STATS_MAX], romance[TL_PEER_STATS_MAX];
  tl_peer_state read = {.id = id, .animation = animation, .state = current}, *copy = NULL;
  json_t *root = tl_peer_load(&fault, envelope->payload, envelope->payload_size);
  json_t *position = tl_peer_get_field(&fault, root, "position", JSON_OBJECT);
  tl_peer_get_text(&fault, root, "characterId", id);
  tl_peer_get_text(&fault, root, "animation", animation);
  tl_peer_get_text(&fault, root, "currentState", current);
  tl_peer_get_text(&fault, root, "checksum", claimed);
  read.x = tl_peer_get_single(&fault, position, "x");
  read.y = tl_peer_get_single(&fault, position, "y");
  read.game_stats = get_stats(&fault, root, "gameStats", game);
  read.romance_stats = get_stats(&fault, root, "romanceStats", romance);
  read.updated = tl_peer_get_time(&fault, root, "lastUpdate");
  if (!fault) fault = tl_peer_state_copy(memory, &read, &copy);
  json_decref(root);

  char checksum[TL_PEER_CHECKSUM_TEXT];
  if (!fault) fault = tl_peer_state_checksum(memory, copy, checksum);
  if (!fault && strcmp(checksum, claimed) != 0) fault = TL_PEER_BAD_CHECKSUM;
  if (fault)
    tl_release(copy);
  else
    *state = copy;
  return fault;
}

bool tl_peer_keys_from_seed(const uint8_t seed[TL_PEER_SEED_SIZE], tl_peer_keys *keys) {
  return sodium_init() >= 0 && !crypto_sign_ed25519_seed_keypair(keys->public_key, keys->secret, seed);
}

static void put_envelope(tl_peer_writer *writer, const tl_peer_envelope *envelope) {
  tl_peer_put_text(writer, "{\"type\":", envelope->type);
  tl_peer_put_text(writer, ",\"from\":", envelope->from);
  if (envelope->to && *envelope->to) tl_peer_put_text(writer, ",\"to\":", envelope->to);
  tl_peer_put_base64(writer, ",\"payload\":", envelope->payload, envelope->payload_size);
  tl_peer_put_time(writer, ",\"timestamp\":", envelope->timestamp);
  tl_peer_put(writer, "}");
}

tl_peer_fault tl_peer_envelope_write(tl_memory *memory, const tl_peer_envelope *envelope, tl_bytes *out) {
  tl_peer_writer writer = tl_peer_writer_begin(memory, out);
  put_envelope(&writer, envelope);
  return tl_peer_writer_end(&writer);
}

tl_peer_fault tl_peer_sign(tl_memory *memory, const tl_peer_envelope *envelope, const tl_peer_keys *keys,
                           tl_bytes *out) {
  tl_peer_writer writer = tl_peer_writer_begin(memory, out);
  tl_peer_put(&writer, "{\"message\":");
  uint32_t start = out->count;
  put_envelope(&writer, envelope);
  if (writer.fault) return tl_peer_writer_end(&writer);
  uint8_t signature[TL_PEER_SIGNATURE_SIZE];
  crypto_sign_ed25519_detached(signature, NULL, out->items + start, out->count - start, keys->secret);
  tl_peer_put_base64(&writer, ",\"signature\":", signature, sizeof signature);
  tl_peer_put_base64(&writer, ",\"publicKey\":", keys->public_key, sizeof keys->public_key);
  tl_peer_put(&writer, "}");
  return tl_peer_writer_end(&writer);
}

static tl_peer_message *get_envelope(tl_peer_fault *fault, tl_memory *memory, const json_t *object) {
  tl_peer_text type, from, to = "";
  tl_peer_get_text(fault, object, "type", type);
  tl_peer_get_text(fault, object, "from", from);
  if (json_object_get(object, "to")) tl_peer_get_text(fault, object, "to", to);
  size_t payload_room = json_string_length(tl_peer_get_field(fault, object, "payload", JSON_STRING));
  if (*fault) return NULL;
  size_t text_room = strlen(type) + strlen(from) + strlen(to) + 3;
  tl_peer_message *message = tl_allocate(memory, sizeof *message + text_room + payload_room + 1);
  if (!message) {
    *fault = TL_PEER_NO_MEMORY;
    return NULL;
  }
  char *room = (char *)(message + 1);
  tl_peer_envelope *envelope = &message->envelope;
  envelope->type = pack_text(&room, type);
  envelope->from = pack_text(&room, from);
  envelope->to = pack_text(&room, to);
  envelope->payload = (uint8_t *)room;
  envelope->payload_size =
      tl_peer_get_base64(fault, object, "payload", (uint8_t *)room, payload_room, TL_PEER_BAD_BASE64);
  envelope->timestamp = tl_peer_get_time(fault, object, "timestamp");
  return message;
}

static void get_exactly(tl_peer_fault *fault, const json_t *object, const char *key, uint8_t *bytes, size_t size,
                        tl_peer_fault wrong_size) {
  if (tl_peer_get_base64(fault, object, key, bytes, size, wrong_size) != size) tl_peer_set_fault(fault, wrong_size);
}

tl_peer_fault tl_peer_parse(tl_memory *memory, const uint8_t *line, size_t size, tl_peer_message **message) {
  tl_peer_fault fault = TL_PEER_OK;
  json_t *root = tl_peer_load(&fault, line, size);
  const json_t *wrapped = json_object_get(root, "message"), *signature = json_object_get(root, "signature");
  tl_peer_message *read = get_envelope(&fault, memory, wrapped ? wrapped : root);
  if (read && wrapped && signature && !json_is_null(signature)) {
    read->is_signed = true;
    get_exactly(&fault, root, "publicKey", read->public_key, sizeof read->public_key, TL_PEER_BAD_KEY_SIZE);
    get_exactly(&fault, root, "signature", read->signature, sizeof read->signature, TL_PEER_BAD_SIGNATURE);
  }
  json_decref(root);
  if (fault)
    tl_release(read);
  else
    *message = read;
  return fault;
}

tl_peer_fault tl_peer_verify(tl_memory *memory, const tl_peer_message *message,
                             const uint8_t pinned[TL_PEER_KEY_SIZE]) {
  if (!message->is_signed) return TL_PEER_UNSIGNED;
  if (memcmp(message->public_key, pinned, TL_PEER_KEY_SIZE) != 0) return TL_PEER_WRONG_KEY;
  tl_bytes canonical = {0};
  tl_peer_fault fault = tl_peer_envelope_write(memory, &message->envelope, &canonical);
  if (!fault && crypto_sign_ed25519_verify_detached(message->signature, canonical.items, canonical.count, pinned))
    fault = TL_PEER_BAD_SIGNATURE;
  tl_release(canonical.items);
  return fault;
}

tl_peer_fault tl_peer_discovery_write(tl_memory *memory, const tl_peer_discovery *discovery, tl_bytes *out) {
  tl_peer_writer writer = tl_peer_writer_begin(memory, out);
  tl_peer_put_text(&writer, "{\"networkId\":", discovery->network_id);
  tl_peer_put_text(&writer, ",\"peerId\":", discovery->peer_id);
  tl_peer_put_number(&writer, ",\"tcpPort\":", discovery->tcp_port, false);
  tl_peer_put(&writer, "}");
  return tl_peer_writer_end(&writer);
}

tl_peer_fault tl_peer_discovery_open(const tl_peer_envelope *envelope, tl_peer_discovery *discovery) {
  if (strcmp(envelope->type, TL_PEER_DISCOVERY) != 0) return TL_PEER_WRONG_TYPE;
  tl_peer_fault fault = TL_PEER_OK;
  json_t *root = tl_peer_load(&fault, envelope->payload, envelope->payload_size);
  tl_peer_get_text(&fault, root, "networkId", discovery->network_id);
  tl_peer_get_text(&fault, root, "peerId", discovery->peer_id);
  double port = json_real_value(tl_peer_get_field(&fault, root, "tcpPort", JSON_REAL));
  json_decref(root);
  if (port < 1 || port > UINT16_MAX || port != floor(port)) tl_peer_set_fault(&fault, TL_PEER_BAD_NUMBER);
  discovery->tcp_port = fault ? 0 : (uint16_t)port;
  return fault;
}

/* The public functions of tidelock/formats.h. */

static tl_status report(tl_peer_fault fault, tl_error *error) {
  if (!fault) return TL_OK;
  if (fault == TL_PEER_NO_MEMORY) return tl_fail_memory(error);
  tl_status status = fault == TL_PEER_TOO_LARGE || fault == TL_PEER_TOO_DEEP ? TL_LIMIT : TL_INVALID;
  return tl_fail(error, status, "%s (%s)", faults[fault].cause, tl_peer_fault_name(fault));
}

static tl_peer_fault copy_state(tl_memory *memory, const tl_character_state *given, tl_peer_state **copy) {
  const tl_character *from = &given->character;
  if (from->stat_count > TL_PEER_STATS_MAX || from->romance_count > TL_PEER_STATS_MAX) return TL_PEER_TOO_LARGE;
  tl_peer_state state = tl_peer_state_of(from);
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
  tl_release_all(copy, payload.items);
  return tl_copy_out(report(fault, error), text, bytes, room, size, error);
}

/* What tl_signed_message_decode hands out, with the blocks that it points into. */
typedef struct decoded_message {
  tl_signed_message result;
  tl_peer_message *message;
  tl_peer_state *state;
  char timestamp[TL_PEER_TIME_TEXT], last_update[TL_PEER_TIME_TEXT];
} decoded_message;

static void fill_result(decoded_message *self) {
  const tl_peer_envelope *envelope = &self->message->envelope;
  tl_peer_time_format(envelope->timestamp, self->timestamp);
  tl_peer_time_format(self->state->updated, self->last_update);
  tl_character_state state = {tl_character_of(self->state), self->last_update};
  self->result = (tl_signed_message){envelope->from, envelope->to, self->timestamp, state, {0}};
  memcpy(self->result.public_key, self->message->public_key, TL_PEER_KEY_BYTES);
}

tl_status tl_signed_message_decode(const uint8_t *bytes, size_t size, const uint8_t *key, tl_signed_message **message,
                                   tl_error *error) {
  tl_memory memory = {0};
  decoded_message *self = tl_allocate(&memory, sizeof *self);
  if (!self) return tl_fail_memory(error);
  tl_peer_fault fault = tl_peer_parse(&memory, bytes, size, &self->message);
  if (!fault) fault = tl_peer_verify(&memory, self->message, key ? key : self->message->public_key);
  if (!fault) fault = tl_peer_state_open(&memory, &self->message->envelope, &self->state);
  if (fault) return tl_signed_message_destroy(&self->result), report(fault, error);
  fill_result(self);
  *message = &self->result;
  return TL_OK;
}

void tl_signed_message_destroy(tl_signed_message *message) {
  if (!message) return;
  decoded_message *self = (decoded_message *)message;
  tl_release_all(self->message, self->state, self);
}
