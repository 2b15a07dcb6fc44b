#include "link/netcode/migration.h"

#include <sodium.h>

#include "base/little_endian.h"

/* A challenge that rests on the old address's silence is void once that address speaks again. A lasting one is not. */
#define LASTING UINT64_MAX

/* Just after a move the client still says that it is cut off, and a copier could use that to take the stream back. */
#define SETTLE_SECONDS 1.0

/* Challenges a second to one address, and to all for one client. Copiers could use up the second limit, so it does not
 * apply while the client is cut off. */
enum { RATE_PER_ADDRESS = 20, RATE_PER_CLIENT = 200 };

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
  return !path->is_contested && tl_address_equal(from, &path->previous) && stray->sequence > path->previous_newest;
}

static bool may_send(tl_path_validator *validator, uint64_t id, double now) {
  size_t at = id % TL_RECENT_CHALLENGES;
  if (validator->recent[at].id == id && now - validator->recent[at].sent_at < 1.0 / RATE_PER_ADDRESS) return false;
  validator->recent[at].id = id;
  validator->recent[at].sent_at = now;
  return true;
}

bool tl_path_challenge(tl_path_validator *validator, tl_path_state *path, const tl_address *from,
                       const tl_netcode_packet *stray, double now, uint8_t body[TL_PATH_CHALLENGE_BYTES]) {
  bool has_left = !path->is_contested && stray->sequence > path->newest;
  if (has_left && (!path->first_stray || stray->sequence < path->first_stray)) path->first_stray = stray->sequence;
  bool is_cut_off = says_cut_off(stray) && now >= path->settled_at;
  bool is_lasting = is_cut_off || is_still_at_previous(path, from, stray);
  if (!has_left && !is_lasting) return false;
  uint64_t lasting = keyed_hash(validator, path, from, LASTING);
  if (!may_send(validator, lasting, now) ||
      (!is_lasting && tl_quota_spend(&path->challenges, RATE_PER_CLIENT, now) > 1))
    return false;
  tl_store_le(body, is_lasting ? lasting : keyed_hash(validator, path, from, path->overtakes), TL_PATH_CHALLENGE_BYTES);
  return true;
}

bool tl_path_validate(const tl_path_validator *validator, tl_path_state *path, const tl_address *current,
                      const tl_address *from, const tl_netcode_packet *stray, double now) {
  if (stray->type != TL_NETCODE_PATH_RESPONSE) return false;
  uint64_t echo = tl_load_le(stray->bytes, TL_PATH_CHALLENGE_BYTES);
  bool is_lasting = says_cut_off(stray) || is_still_at_previous(path, from, stray);
  if (echo != keyed_hash(validator, path, from, path->overtakes) &&
      !(is_lasting && echo == keyed_hash(validator, path, from, LASTING)))
    return false;
  *path = (tl_path_state){.newest = stray->sequence,
                          .moves = path->moves + 1,
                          .client_id = path->client_id,
                          .previous_newest = path->newest,
                          .settled_at = now + SETTLE_SECONDS,
                          .challenges = path->challenges,
                          .previous = *current,
                          .is_contested = path->is_contested || !path->first_stray};
  return true;
}
