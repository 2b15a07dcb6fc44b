#include <sodium.h>
#include <string.h>

#include "formats/peer_json.h"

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
  envelope->type = tl_peer_text_pack(&room, type);
  envelope->from = tl_peer_text_pack(&room, from);
  envelope->to = tl_peer_text_pack(&room, to);
  envelope->payload = (uint8_t *)room;
  envelope->payload_size =
      tl_peer_get_base64(fault, object, "payload", (uint8_t *)room, payload_room, TL_PEER_BAD_BASE64);
  envelope->timestamp = tl_peer_get_time(fault, object, "timestamp");
  return message;
}

static void get_exactly(tl_peer_fault *fault, const json_t *object, const char *key, uint8_t *bytes, size_t size,
                        tl_peer_fault wrong_size) {
  if (tl_peer_get_base64(fault, object, key, bytes, size, wrong_size) != size) tl_peer_blame(fault, wrong_size);
}

tl_peer_fault tl_peer_parse(tl_memory *memory, const uint8_t *line, size_t size, tl_peer_message **message) {
  tl_peer_fault fault = TL_PEER_SOUND;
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
