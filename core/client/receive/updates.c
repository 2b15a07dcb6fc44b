/* Applies what the host says of an entity: begins its replica, adds keyframes and animation starts, and ends it. */
#include "client/state.h"

/* For one entity, on a client that does not draw. */
enum { ANIMATION_STARTS_MAX = 4096 };

static void follow_animation(tl_client *client, tl_replica *replica, const tl_node *node) {
  const tl_kind *kind = replica->kind;
  if (kind->animation == TL_NO_FIELD || !replica->newest) return;
  unsigned lane = kind->fields.items[kind->animation].lane;
  if (tl_node_keyframe(node)->lanes[lane].number != tl_node_keyframe(replica->newest)->lanes[lane].number)
    tl_replica_mark_dirty(client, replica);
}

static void append(tl_client *client, tl_replica *replica, tl_node *node) {
  /* An awaited field may shrink into a keyframe before the stream brings it. */
  if ((tl_node_keyframe(node)->apart || replica->awaited) && replica->newest &&
      !tl_replica_reserve_bulk(client, replica))
    tl_client_out_of_memory(client);
  follow_animation(client, replica, node);
  if (tl_node_keyframe(node)->parent) tl_replica_expect_parent(client, replica, node);
  tl_path_extend(client, replica, node);
  if (replica->bulk) tl_replica_show_bulk(replica);
}

void tl_replica_add(tl_client *client, tl_replica *replica, tl_node *node, int64_t acknowledged) {
  TL_ASSERT(replica->ended == INT64_MAX && tl_node_keyframe(node)->tick >= tl_node_keyframe(replica->newest)->tick);
  if (tl_node_keyframe(node)->tick > replica->born) replica->unconfirmed_at = 0;
  append(client, replica, node);
  tl_replica_trim(client, replica, acknowledged);
}

tl_replica *tl_replica_begin(tl_client *client, const tl_replica_update *update) {
  TL_ASSERT(update->enters && !tl_replica_in(client, update->slot));
  const tl_keyframe *keyframe = tl_node_keyframe(update->node);
  const tl_kind *kind = &client->host.schema->kinds.items[keyframe->kind];
  int64_t began = tl_min(keyframe->tick, update->ended - 1);
  tl_replica *replica = tl_replica_create(client, update->enters, kind, update->slot, began);
  if (!replica) return NULL;
  replica->born = update->born;
  replica->awaited = keyframe->apart;
  if (replica->born == keyframe->tick && kind->position != TL_NO_FIELD)
    replica->unconfirmed_at = update->node->sequence;
  client->receive.has_unconfirmed |= replica->unconfirmed_at != 0;
  append(client, replica, update->node);
  tl_replica_mark_dirty(client, replica);
  return replica;
}

/* The lifetime that an animation start belongs to. A replica whose end has yet to arrive may be given a later one's
 * start, and hands it over when it ends. */
static tl_replica *lifetime_at(const tl_client *client, tl_id id, int64_t tick) {
  tl_replica *found = tl_replica_find(client, id);
  for (tl_replica *replica = found; replica && replica->earlier; replica = replica->earlier) {
    if (tick >= replica->began || tick >= replica->earlier->ended) break;
    if (replica->earlier->ended != INT64_MAX || replica->earlier->kind->animation != TL_NO_FIELD)
      found = replica->earlier;
  }
  return found;
}

void tl_client_take_play(tl_client *client, const tl_play_message *play) {
  tl_replica *replica = lifetime_at(client, play->id, play->tick);
  /* The entity may have left while its message was under way. */
  if (!replica || play->tick < replica->born || replica->kind->animation == TL_NO_FIELD) return;
  tl_ring *starts = &replica->animation.starts;
  if (starts->tail - starts->head == ANIMATION_STARTS_MAX) starts->head++, client->stats.lost_events++;
  if (!tl_ring_reserve(&client->memory, starts, tl_animation_start, 1)) return tl_client_out_of_memory(client);
  int64_t ends = play->duration ? play->tick + play->duration : INT64_MAX;
  *tl_ring_at(starts, tl_animation_start, starts->tail++) =
      (tl_animation_start){play->tick, ends, fmax((double)play->tick, client->playback.tick), play->state, play->after};
  tl_replica_mark_dirty(client, replica);
}

static void hand_over_starts(tl_client *client, tl_replica *ended) {
  for (tl_ring *starts = &ended->animation.starts; starts->tail != starts->head; starts->tail--) {
    tl_animation_start start = *tl_ring_at(starts, tl_animation_start, starts->tail - 1);
    tl_replica *next = lifetime_at(client, ended->id, start.tick);
    if (start.tick < ended->ended || next == ended) return;
    if (start.tick < next->born || next->kind->animation == TL_NO_FIELD) continue;
    tl_ring *later = &next->animation.starts;
    if (!tl_ring_reserve(&client->memory, later, tl_animation_start, 1)) return tl_client_out_of_memory(client);
    *tl_ring_at(later, tl_animation_start, --later->head) = start;
    tl_replica_mark_dirty(client, next);
  }
}

static bool has_unseen_values(const tl_client *client, const tl_replica *replica) {
  const tl_node *seen = replica->newest;
  while (seen &&
         (seen->sequence > client->playback.sequence || (double)tl_node_keyframe(seen)->tick > client->playback.tick))
    seen = seen->older;
  const tl_keyframe *last = tl_node_keyframe(replica->newest);
  return !replica->is_announced || !seen || (last->apart && seen != replica->newest) ||
         tl_keyframe_differs_discretely(tl_node_keyframe(seen), last, replica->kind);
}

void tl_client_vacate(tl_client *client, uint32_t slot, int64_t tick) {
  tl_replica *replica = tl_replica_in(client, slot);
  if (!replica) return;
  client->replicas.slots.items[slot] = (tl_replica_slot){0};
  replica->ended = tick;
  replica->unconfirmed_at = 0;
  replica->hides_last_values = has_unseen_values(client, replica);
  replica->has_late_values = replica->hides_last_values && replica->newest->sequence > client->playback.sequence;
  hand_over_starts(client, replica);
  tl_replica_mark_dirty(client, replica);
}
