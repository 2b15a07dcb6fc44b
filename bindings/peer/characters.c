#include "peer/characters.h"

#include "base/error.h"
#include "peer/peer.h"

tl_status tl_peer_write(tl_peer *peer, const tl_character *character, bool has_position, tl_error *error) {
  if (character->stat_count > TL_PEER_STATS_MAX || character->romance_count > TL_PEER_STATS_MAX)
    return tl_fail(error, TL_LIMIT, "a map holds at most %d stats", TL_PEER_STATS_MAX);

  tl_peer_state state = {.id = character->id,
                         .animation = character->animation,
                         .state = character->state,
                         .x = character->x,
                         .y = character->y,
                         .game_stats = {character->stats, character->stat_count},
                         .romance_stats = {character->romance, character->romance_count}};
  /* The clock is set without tl_ledger_advance, which could free what the caller has just read and is writing back. */
  if (!peer->send) peer->ledger.now = tl_unix_nanoseconds();
  unsigned given = (unsigned)has_position << TL_CHARACTER_POSITION | 1U << TL_CHARACTER_STATE |
                   (unsigned)(character->animation != NULL) << TL_CHARACTER_ANIMATION |
                   (unsigned)(character->stats != NULL) << TL_CHARACTER_STATS |
                   (unsigned)(character->romance != NULL) << TL_CHARACTER_ROMANCE;
  TL_TRY(tl_ledger_set(&peer->ledger, &state, given, error));
  tl_peer_wake(peer);
  return TL_OK;
}

tl_status tl_peer_set(tl_peer *peer, const tl_character *character, tl_error *error) {
  return tl_peer_write(peer, character, true, error);
}

static const tl_character *read_entry(tl_peer *peer, const tl_ledger_entry *entry) {
  if (!entry || !entry->shown) return NULL;
  const tl_peer_state *state = entry->shown;
  peer->character = (tl_character){.id = state->id,
                                   .state = state->state,
                                   .animation = state->animation,
                                   .x = state->x,
                                   .y = state->y,
                                   .stats = state->game_stats.items,
                                   .romance = state->romance_stats.items,
                                   .stat_count = state->game_stats.count,
                                   .romance_count = state->romance_stats.count,
                                   .writer = peer->ledger.members[entry->writer].name,
                                   .version = entry->version,
                                   .time = (double)entry->time / 1e9};
  return &peer->character;
}

const tl_character *tl_peer_get(tl_peer *peer, const char *id) {
  return read_entry(peer, tl_ledger_find(&peer->ledger, id));
}

const tl_character *tl_peer_next(tl_peer *peer, size_t *cursor) {
  const tl_character *character = NULL;
  while (!character && *cursor < peer->ledger.entries.count)
    character = read_entry(peer, peer->ledger.entries.items[(*cursor)++]);
  return character;
}
