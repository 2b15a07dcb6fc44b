/* A client can compare its prediction with the host's world only where it has the newest keyframe, and a lost packet
 * does not show by itself. So the list names each entity to predict, and the keyframe that holds its present state. */
#include "server/animation/animator.h"
#include "server/interest/slots.h"

bool tl_slot_exact_age(const tl_server *server, const tl_session *session, uint32_t index, uint64_t *age) {
  const tl_slot *slot = tl_slot_at(session, index);
  if (slot->is_withheld || slot->tier != server->rules->predicted_tier) return false;
  const tl_keyframe *keyframe = tl_slot_keyframe(slot);
  if (keyframe->tier != slot->tier &&
      !tl_keyframe_is_settled(&server->tracks, keyframe, &server->world->entities.items[slot->entity]))
    return false;
  /* A settled keyframe is not sent again when only its tier changes, and then the last one sent holds. */
  bool is_unsent = tl_bit_test(session->view.pending.items, index) || slot->sent == keyframe || !slot->sent;
  *age = (uint64_t)(server->world->tick - (is_unsent ? tl_slot_date(session, index, keyframe) : slot->sent->tick));
  return true;
}

static uint64_t name_keyframe(const tl_server *server, const tl_session *session, uint32_t index) {
  const tl_slot *slot = tl_slot_at(session, index);
  uint64_t age;
  if (!tl_slot_exact_age(server, session, index, &age)) return TL_KEYFRAME_NONE;
  if (!age) return TL_KEYFRAME_OF_THIS_TICK;
  int64_t sent_tick = server->world->tick - (uint32_t)((uint32_t)server->world->tick - slot->sent_tick);
  bool is_delivered = !tl_bit_test(session->view.pending.items, index) && tl_slot_is_acknowledged(slot) &&
                      tl_max(sent_tick, server->world->tick - (int64_t)age) < session->link.acknowledged_tick;
  return is_delivered ? TL_KEYFRAME_DELIVERED : TL_KEYFRAME_NONE + age;
}

/* The input of a player who has stopped giving any is no guide. */
static void add_players_input(const tl_server *server, const tl_entity *entity, tl_predicted_entry *entry) {
  const tl_session *player = entity->owner ? tl_session_find(server, entity->owner) : NULL;
  if (!player || player->player.avatar_id != entity->id || !player->messages) return;
  const tl_steady_input *steady = &player->messages->steady;
  int64_t lag = tl_max(server->world->tick - steady->through, 0);
  if (!steady->last.size || lag > server->prediction.catch_up) return;
  entry->role = TL_PREDICTED_PLAYER;
  entry->input = steady->last;
  entry->input.tick = lag;
}

static bool is_listed(const tl_server *server, const tl_session *session, uint32_t index) {
  if (index >= session->view.slots.count) return false;
  const tl_slot *slot = tl_slot_at(session, index);
  return slot->state == TL_SLOT_VIEWED && !slot->is_kept && tl_is_live(&server->world->entities.items[slot->entity]);
}

size_t tl_predicted_list_write(const tl_server *server, tl_session *session, uint8_t *bytes) {
  tl_writer writer = {.bytes = bytes};
  tl_predicted_head head = {0};
  const tl_steady_input *steady = session->messages ? &session->messages->steady : NULL;
  if (steady && steady->avatar) {
    head.lag = (uint64_t)tl_clamp(server->world->tick - steady->through, 0, TL_LAG_MAX);
    head.final_lag = (uint64_t)tl_clamp(server->world->tick - steady->final, (int64_t)head.lag, TL_LAG_MAX);
  }
  tl_code_predicted_head(TL_WRITING(&writer), &head);
  const tl_words *predicted = &session->view.predicted;
  uint32_t next = 0, count = 0;
  for (uint32_t word = 0; word < predicted->capacity; word++)
    TL_EACH_BIT (bit, predicted->items[word]) {
      uint32_t index = 64 * word + (uint32_t)bit;
      if (!is_listed(server, session, index)) continue;
      const tl_entity *entity = &server->world->entities.items[tl_slot_at(session, index)->entity];
      tl_predicted_entry entry;
      entry.gap = index - next, entry.keyframe = name_keyframe(server, session, index), entry.role = TL_PREDICTED_THING;
      entry.kept =
          tl_animator_kept_layers(server, tl_slot_at(session, index)->entity, tl_slot_at(session, index)->audience);
      if (entity->id == session->player.avatar_id)
        entry.role = TL_PREDICTED_AVATAR;
      else if (count >= TL_PREDICTED_MAX - 1 ||
               tl_whole_bytes(writer.bits) > TL_PREDICTED_LIST_BYTES_MAX - 2 * TL_PREDICTED_ENTRY_BYTES_MAX)
        continue;
      else
        add_players_input(server, entity, &entry);
      tl_code_predicted_entry(TL_WRITING(&writer), &entry);
      next = index + 1, count++;
    }
  tl_code_predicted_entry(TL_WRITING(&writer), NULL);
  return session->scheduler.predicted_bytes = (uint32_t)tl_whole_bytes(writer.bits);
}
