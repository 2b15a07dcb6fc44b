#include <math.h>
#include <string.h>

#include "formats/peer_json.h"

static void check_stats(tl_peer_fault *fault, tl_peer_stats stats) {
  if (stats.count > TL_PEER_STATS_MAX) tl_peer_blame(fault, TL_PEER_TOO_LARGE);
  for (uint32_t index = 0; index < stats.count && !*fault; index++)
    *fault =
        isfinite(stats.items[index].value) ? tl_peer_text_check(stats.items[index].name, false) : TL_PEER_BAD_NUMBER;
}

tl_peer_fault tl_peer_state_check(const tl_peer_state *state) {
  if (!state->id || !*state->id) return TL_PEER_EMPTY_ID;
  if (!state->state || !*state->state) return TL_PEER_EMPTY_STATE;
  if (!isfinite(state->x) || !isfinite(state->y)) return TL_PEER_BAD_NUMBER;
  if (!tl_peer_time_is_valid(state->updated)) return TL_PEER_BAD_TIME;
  tl_peer_fault fault = tl_peer_text_check(state->id, true);
  tl_peer_blame(&fault, tl_peer_text_check(state->animation, true));
  tl_peer_blame(&fault, tl_peer_text_check(state->state, true));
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

/* Moves the map into `sorted`, and its names into `*room`. False if a name comes twice. */
static bool pack_stats(tl_peer_stats *stats, tl_peer_stat *sorted, char **room) {
  for (uint32_t index = 0; index < stats->count; index++) {
    tl_peer_stat stat = {tl_peer_text_pack(room, stats->items[index].name), stats->items[index].value};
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
  tl_peer_fault fault = tl_peer_state_check(state);
  if (fault) return fault;
  tl_peer_state *block = tl_allocate(memory, tl_peer_state_size(state));
  if (!block) return TL_PEER_NO_MEMORY;
  *block = *state;
  tl_peer_stat *game = (tl_peer_stat *)(block + 1), *romance = game + state->game_stats.count;
  char *room = (char *)(romance + state->romance_stats.count);
  block->id = tl_peer_text_pack(&room, state->id);
  block->animation = tl_peer_text_pack(&room, state->animation);
  block->state = tl_peer_text_pack(&room, state->state);
  if (!pack_stats(&block->game_stats, game, &room) || !pack_stats(&block->romance_stats, romance, &room)) {
    tl_release(block);
    return TL_PEER_BAD_FIELD;
  }
  *copy = block;
  return TL_PEER_SOUND;
}
