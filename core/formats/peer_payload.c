#include <sodium.h>
#include <string.h>

#include "formats/peer_json.h"

static void put_stats(tl_peer_writer *writer, const char *opening, tl_peer_stats stats) {
  for (uint32_t index = 0; index < stats.count; index++) {
    tl_peer_put_text(writer, index ? "," : opening, stats.items[index].name);
    tl_peer_put_number(writer, ":", stats.items[index].value, false);
  }
  if (stats.count) tl_peer_put(writer, "}");
}

/* The checksum covers the payload with an empty one in its place. */
static tl_peer_fault write_summed(tl_memory *memory, const tl_peer_state *state, tl_bytes *out,
                                  char checksum[TL_PEER_CHECKSUM_TEXT]) {
  static const char empty_ending[] = "\"\"}";
  tl_peer_writer writer = tl_peer_writer_begin(memory, out);
  writer.fault = tl_peer_state_check(state);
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
  tl_peer_put(&writer, empty_ending);
  if (writer.fault) return tl_peer_writer_end(&writer);
  uint8_t digest[crypto_hash_sha256_BYTES];
  crypto_hash_sha256(digest, out->items + writer.start, out->count - writer.start);
  sodium_bin2hex(checksum, TL_PEER_CHECKSUM_TEXT, digest, sizeof digest);
  out->count -= (uint32_t)strlen(empty_ending);
  tl_peer_put_text(&writer, "", checksum);
  tl_peer_put(&writer, "}");
  return tl_peer_writer_end(&writer);
}

tl_peer_fault tl_peer_state_write(tl_memory *memory, const tl_peer_state *state, tl_bytes *out) {
  char checksum[TL_PEER_CHECKSUM_TEXT];
  return write_summed(memory, state, out, checksum);
}

tl_peer_fault tl_peer_state_checksum(tl_memory *memory, const tl_peer_state *state, char text[TL_PEER_CHECKSUM_TEXT]) {
  tl_bytes scratch = {0};
  tl_peer_fault fault = write_summed(memory, state, &scratch, text);
  tl_release(scratch.items);
  return fault;
}

static tl_peer_stats get_stats(tl_peer_fault *fault, const json_t *root, const char *key,
                               tl_peer_stat items[TL_PEER_STATS_MAX]) {
  tl_peer_stats stats = {items, 0};
  json_t *map = json_object_get(root, key) ? tl_peer_get_field(fault, root, key, JSON_OBJECT) : NULL;
  if (json_object_size(map) > TL_PEER_STATS_MAX) tl_peer_blame(fault, TL_PEER_TOO_LARGE);
  for (void *at = json_object_iter(map); at && !*fault; at = json_object_iter_next(map, at)) {
    const char *name = json_object_iter_key(at);
    items[stats.count++] = (tl_peer_stat){name, json_real_value(tl_peer_get_field(fault, map, name, JSON_REAL))};
  }
  return stats;
}

static tl_peer_fault read_state(tl_memory *memory, const uint8_t *json, size_t size, tl_peer_state **state) {
  tl_peer_fault fault = TL_PEER_SOUND;
  tl_peer_text id, animation, current, claimed;
  tl_peer_stat game[TL_PEER_STATS_MAX], romance[TL_PEER_STATS_MAX];
  tl_peer_state read = {.id = id, .animation = animation, .state = current}, *copy = NULL;
  json_t *root = tl_peer_load(&fault, json, size), *position = tl_peer_get_field(&fault, root, "position", JSON_OBJECT);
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

tl_peer_fault tl_peer_state_open(tl_memory *memory, const tl_peer_envelope *envelope, tl_peer_state **state) {
  if (strcmp(envelope->type, TL_PEER_STATE_SYNC) != 0) return TL_PEER_WRONG_TYPE;
  return read_state(memory, envelope->payload, envelope->payload_size, state);
}
