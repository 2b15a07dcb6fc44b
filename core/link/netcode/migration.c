#include "link/netcode/migration.h"

#include <sodium.h>

#include "base/little_endian.h"

/* A challenge that rests on the old address's silence is void once that address speaks again. A lasting one is not. */
#define LASTING UINT64_MAX

static uint64_t keyed_hash(const tl_path_validator *validator, const tl_path_state *path, const tl_address *address,
                           uint64_t overtakes) {
  uint8_t text[sizeof *address + 20], hash[crypto_shorthash_BYTES];
  tl_store_le(text, path->client_id, 8);
  tl_store_le(text + 8, overtakes, 8);
  tl_store_le(text + 16, path->moves, 4);
  memcpy(text + 20, address, sizeof *address);
  crypto_shorthash(hash, text, sizeof text, validator->key);
  return tl_load_le(hash, TL_PATH_CHALLENGE_BYTES);
}

static bool says_cut_off(const tl_netcode_packet *stray) {
  if (stray->type == TL_NETCODE_PATH_RESPONSE) return stray->bytes[TL_PATH_CHALLENGE_BYTES] & TL_CLIENT_CUT_OFF;
  return stray->type == TL_NETCODE_KEEP_ALIVE && stray->bytes[0] & TL_CLIENT_CUT_OFF;
}

/* The address that the client was thought to have left is still in use. A copier may have outrun it by a round trip. */
static bool is_still_at_previous(const tl_path_state *path, const tl_address *from, const tl_netcode_packet *stray) {
  return !path->is_contested && tl_address_equal(from, &path->previous) && stray->sequence >= path->moved_at;
}

static bool may_send(tl_path_validator *validator, uint64_t id, double now) {
  size_t at = id % TL_RECENT_CHALLENGES;
  if (validator->recent[at].id == id && now - validator->recent[at].sent_at < TL_NETCODE_RESEND_SECONDS / 2)
    return false;
  validator->recent[at].id = id;
  validator->recent[at].sent_at = now;
  return true;
}

bool tl_path_challenge(tl_path_validator *validator, tl_path_state *path, const tl_address *from,
                       const tl_netcode_packet *stray, double now, uint8_t body[TL_PATH_CHALLENGE_BYTES]) {
  bool has_left = !path->is_contested && stray->sequence > path->newest;
  if (has_left && (!path->first_stray || stray->sequence < path->first_stray)) path->first_stray = stray->sequence;
  bool is_lasting = says_cut_off(stray) || is_still_at_previous(path, from, stray);
  if (!has_left && !is_lasting) return false;
  uint64_t lasting = keyed_hash(validator, path, from, LASTING);
  if (!may_send(validator, lasting, now)) return false;
  tl_store_le(body, is_lasting ? lasting : keyed_hash(validator, path, from, path->overtakes), TL_PATH_CHALLENGE_BYTES);
  return true;
}

bool tl_path_validate(const tl_path_validator *validator, tl_path_state *path, const tl_address *current,
                      const tl_address *from, const tl_netcode_packet *stray) {
  if (stray->type != TL_NETCODE_PATH_RESPONSE) return false;
  uint64_t echo = tl_load_le(stray->bytes, TL_PATH_CHALLENGE_BYTES);
  bool is_lasting = says_cut_off(stray) || is_still_at_previous(path, from, stray);
  if (echo != keyed_hash(validator, path, from, path->overtakes) &&
      !(is_lasting && echo == keyed_hash(validator, path, from, LASTING)))
    return false;
  *path = (tl_path_state){.newest = stray->sequence,
                          .moves = path->moves + 1,
                          .client_id = path->client_id,
                          .moved_at = path->newest + 1,
                          .previous = *current,
                          .is_contested = path->is_contested || !path->first_stray};
  return true;
}
