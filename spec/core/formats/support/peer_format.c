/* Answers each line of standard input with a line: the result of the operation named, or the name of its fault. */
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "formats/peer_json.h"

static tl_memory memory;
static tl_peer_keys keys;
static tl_bytes answer;

static tl_peer_stats stats_of(json_t *map, tl_stat items[TL_PEER_STATS_MAX]) {
  uint32_t count = 0;
  for (void *at = json_object_iter(map); at && count < TL_PEER_STATS_MAX; at = json_object_iter_next(map, at))
    items[count++] = (tl_stat){json_object_iter_key(at), json_real_value(json_object_iter_value(at))};
  return (tl_peer_stats){items, count};
}

/* From a state as the vectors give it: with no checksum, and in any order. */
static tl_peer_state *state_of(tl_peer_fault *fault, const json_t *value) {
  tl_peer_text id, animation, current;
  tl_stat game[TL_PEER_STATS_MAX], romance[TL_PEER_STATS_MAX];
  tl_peer_state state = {.id = id, .animation = animation, .state = current}, *copy = NULL;
  tl_peer_get_text(fault, value, "characterId", id);
  tl_peer_get_text(fault, value, "animation", animation);
  tl_peer_get_text(fault, value, "currentState", current);
  state.x = tl_peer_get_single(fault, json_object_get(value, "position"), "x");
  state.y = tl_peer_get_single(fault, json_object_get(value, "position"), "y");
  state.game_stats = stats_of(json_object_get(value, "gameStats"), game);
  state.romance_stats = stats_of(json_object_get(value, "romanceStats"), romance);
  state.updated = tl_peer_get_time(fault, value, "lastUpdate");
  if (!*fault) *fault = tl_peer_state_copy(&memory, &state, &copy);
  return copy;
}

static tl_peer_fault say(const char *text) {
  return tl_append(&memory, &answer, text, strlen(text)) ? TL_PEER_OK : TL_PEER_NO_MEMORY;
}

static tl_peer_fault checksum(const char *line, size_t size) {
  tl_peer_fault fault = TL_PEER_OK;
  json_t *root = tl_peer_load(&fault, (const uint8_t *)line, size);
  tl_peer_state *state = state_of(&fault, json_object_get(root, "value"));
  char text[TL_PEER_CHECKSUM_TEXT];
  if (!fault) fault = tl_peer_state_checksum(&memory, state, text);
  tl_release(state);
  json_decref(root);
  return fault ? fault : say(text);
}

static tl_peer_fault sign_state(tl_peer_envelope envelope, const tl_peer_state *state) {
  tl_bytes payload = {0};
  tl_peer_fault fault = tl_peer_state_write(&memory, state, &payload);
  envelope.payload = payload.items;
  envelope.payload_size = payload.count;
  if (!fault) fault = tl_peer_sign(&memory, &envelope, &keys, &answer);
  tl_release(payload.items);
  return fault;
}

/* Signs the value's `state`, or else its `payload` as it stands. */
static tl_peer_fault sign(const char *line, size_t size) {
  tl_peer_fault fault = TL_PEER_OK;
  json_t *root = tl_peer_load(&fault, (const uint8_t *)line, size), *value = json_object_get(root, "value");
  tl_peer_text type, from, to;
  tl_peer_get_text(&fault, value, "type", type);
  tl_peer_get_text(&fault, value, "from", from);
  tl_peer_get_text(&fault, value, "to", to);
  const json_t *payload = json_object_get(value, "payload");
  tl_peer_envelope envelope = {type,
                               from,
                               to,
                               (const uint8_t *)json_string_value(payload),
                               json_string_length(payload),
                               tl_peer_get_time(&fault, value, "timestamp")};
  tl_peer_state *state = payload ? NULL : state_of(&fault, json_object_get(value, "state"));
  if (!fault) fault = state ? sign_state(envelope, state) : tl_peer_sign(&memory, &envelope, &keys, &answer);
  tl_release(state);
  json_decref(root);
  return fault;
}

/* Verifies and opens a state, then signs it anew: the line comes back only if nothing was lost on the way. */
static tl_peer_fault reopen(const char *line, size_t size) {
  tl_peer_message *message = NULL;
  tl_peer_state *state = NULL;
  tl_peer_fault fault = tl_peer_parse(&memory, (const uint8_t *)line, size, &message);
  if (!fault) fault = tl_peer_verify(&memory, message, keys.public_key);
  if (!fault) fault = tl_peer_state_open(&memory, &message->envelope, &state);
  if (!fault) fault = sign_state(message->envelope, state);
  tl_release(state);
  tl_release(message);
  return fault;
}

static tl_peer_fault payload(const char *line, size_t size) {
  tl_peer_message *message = NULL;
  tl_peer_fault fault = tl_peer_parse(&memory, (const uint8_t *)line, size, &message);
  if (!fault) fault = tl_peer_verify(&memory, message, keys.public_key);
  if (!fault) fault = say((const char *)message->envelope.payload);
  tl_release(message);
  return fault;
}

static tl_peer_fault discovery(const char *line, size_t size) {
  tl_peer_envelope envelope = {.type = TL_PEER_DISCOVERY, .payload = (const uint8_t *)line, .payload_size = size};
  tl_peer_discovery read;
  tl_peer_fault fault = tl_peer_discovery_open(&envelope, &read);
  return fault ? fault : tl_peer_discovery_write(&memory, &read, &answer);
}

static tl_peer_fault number(double value, bool is_single) {
  tl_peer_writer writer = tl_peer_writer_begin(&memory, &answer);
  tl_peer_put_number(&writer, "", value, is_single);
  return tl_peer_writer_end(&writer);
}

/* Gives the nanoseconds since 1970, and the time written again. */
static tl_peer_fault rewrite_time(const char *line) {
  tl_peer_time time;
  if (!tl_peer_time_parse(line, &time)) return TL_PEER_BAD_TIME;
  char text[TL_PEER_TIME_TEXT];
  tl_peer_time_format(time, text);
  printf("%lld ", (long long)tl_peer_time_nanoseconds(time));
  return say(text);
}

static tl_peer_fault run(const char *operation, const char *line, size_t size) {
  if (!strcmp(operation, "checksum")) return checksum(line, size);
  if (!strcmp(operation, "sign")) return sign(line, size);
  if (!strcmp(operation, "reopen")) return reopen(line, size);
  if (!strcmp(operation, "payload")) return payload(line, size);
  if (!strcmp(operation, "discovery")) return discovery(line, size);
  if (!strcmp(operation, "f32")) return number(strtof(line, NULL), true);
  if (!strcmp(operation, "f64")) return number(strtod(line, NULL), false);
  return strcmp(operation, "time") ? TL_PEER_WRONG_TYPE : rewrite_time(line);
}

int main(int count, char **arguments) {
  uint8_t seed[TL_PEER_SEED_SIZE] = {0};
  if (count != 3 || sodium_hex2bin(seed, sizeof seed, arguments[2], strlen(arguments[2]), NULL, NULL, NULL) ||
      !tl_peer_keys_from_seed(seed, &keys)) {
    fputs("usage: peer_format OPERATION HEX_SEED\n", stderr);
    return 2;
  }
  char *line = NULL;
  size_t room = 0;
  for (ssize_t size; (size = getline(&line, &room, stdin)) > 0; answer.count = 0) {
    line[--size] = 0;
    tl_peer_fault fault = run(arguments[1], line, (size_t)size);
    if (answer.count) fwrite(answer.items, 1, answer.count, stdout);
    puts(fault ? tl_peer_fault_name(fault) : "");
  }
  free(line);
  tl_release(answer.items);
  return 0;
}
