/* Decides what an id in a client's message names: an entity that lives, that the client sees, and that it can have
 * meant. If the id was lately another entity's, the message must have been made after the client had the new one. */
#include "server/interest/slots.h"

/* No message is in flight for longer than an outage and the recovery from it. */
#define REMEMBERED_SECONDS (2 * TL_LATE_SECONDS_MAX)
/* Beside the round trip: how long an acknowledgement may take, and a client wait before it sends a message again. */
#define SLACK_SECONDS 0.15

static bool has_refs(const tl_schema *schema) { return schema && schema->has_refs; }

static bool takes_refs(const tl_server *server) {
  return has_refs(server->input_types) || has_refs(server->event_types);
}

void tl_server_retire_id(tl_server *server, tl_id id) {
  tl_authority *authority = &server->authority;
  if (!takes_refs(server) && !has_refs(server->world->schema)) return;
  if (tl_ring_reserve(server->world->memory, &authority->retired, tl_retired_id, 1) &&
      tl_map_count(server->world->memory, &authority->retirements, id, 1))
    *tl_ring_at(&authority->retired, tl_retired_id, authority->retired.tail++) =
        (tl_retired_id){id, server->world->tick};
}

static void watch_for_outage(const tl_server *server, const tl_session *session, tl_message_queue *messages) {
  int64_t tick = server->world->tick;
  if (session->link.acknowledged != messages->acknowledged || session->link.acknowledged == session->link.sequence ||
      !messages->answered_tick)
    messages->acknowledged = session->link.acknowledged, messages->answered_tick = tick;
  if ((double)(tick - messages->answered_tick) <= tl_ticks_in(server, session->link.rtt + SLACK_SECONDS)) return;
  if (tick > messages->outage_ended + (int64_t)server->rules->tick_rate)
    messages->outage_began = messages->answered_tick;
  messages->outage_ended = tick;
}

void tl_server_age_ids(tl_server *server) {
  tl_ring *retired = &server->authority.retired;
  if (retired->head == retired->tail) return;
  for (; retired->head != retired->tail; retired->head++) {
    const tl_retired_id *oldest = tl_ring_at(retired, tl_retired_id, retired->head);
    if ((double)(server->world->tick - oldest->tick) < tl_ticks_in(server, REMEMBERED_SECONDS)) break;
    tl_map_count(server->world->memory, &server->authority.retirements, oldest->id, -1);
  }
  /* A client's first message may be the one that an outage holds up. */
  for (uint32_t i = 0; i < server->sessions.count; i++) {
    tl_session *session = server->sessions.items[i];
    tl_message_queue *messages = takes_refs(server) ? tl_session_messages(server, session) : session->messages;
    if (messages && session->player.sink->is_acknowledged) watch_for_outage(server, session, messages);
  }
}

/* The event may have been lost once on the way. */
double tl_session_event_tick(const tl_server *server, const tl_session *session) {
  return (double)server->world->tick - tl_ticks_in(server, 2.25 * session->link.rtt + SLACK_SECONDS);
}

bool tl_session_may_name(const tl_server *server, const tl_session *session, tl_id id, double known) {
  uint32_t place = tl_slot_of(session, tl_world_find(server->world, id));
  if (!place || tl_slot_at(session, place - 1)->is_withheld) return false;
  const tl_message_queue *messages = session->messages;
  int64_t entered = tl_cold_at(session, place - 1)->entered;
  /* A client may resume after longer than retired ids are remembered. */
  bool may_be_forgotten = session->link.absence > TL_LATE_SECONDS_MAX && entered <= session->link.resumed_tick &&
                          server->world->entities.items[tl_slot_at(session, place - 1)->entity].id_was_chosen;
  if (!may_be_forgotten && !tl_map_get(&server->authority.retirements, id)) return true;
  /* What entered during an outage reached the client only at its end. */
  double round_trip = tl_ticks_in(server, session->link.rtt);
  bool was_held_up =
      entered <= messages->outage_ended && (double)entered + round_trip >= (double)messages->outage_began;
  return tl_slot_is_acknowledged(tl_slot_at(session, place - 1)) &&
         known >= (was_held_up ? (double)messages->outage_ended - round_trip : (double)entered);
}

static void clear_ref(const tl_server *server, const tl_session *session, tl_value *ref, double known) {
  if (ref->type != TL_VALUE_NIL && !tl_session_may_name(server, session, (tl_id)ref->integer, known))
    *ref = (tl_value){.type = TL_VALUE_NIL};
}

void tl_session_clear_refs(const tl_server *server, const tl_session *session, tl_unpacked *message, bool is_input) {
  bool is_dated = is_input && session->player.sink->has_timestamps;
  double known = is_dated ? session->messages->drawn_tick : tl_session_event_tick(server, session);
  tl_state_buffer *state_buffer = &message->state_buffer;
  TL_EACH_BIT (f, message->kind->refs) {
    tl_value *value = &state_buffer->fields[f].value;
    bool is_map = value->type == TL_VALUE_MAP;
    if (!is_map && value->type != TL_VALUE_LIST) {
      clear_ref(server, session, value, known);
      continue;
    }
    for (size_t i = 0; i < value->count; i++) {
      size_t at = (size_t)(value->as.items - state_buffer->items.items) + (is_map ? 2 * i + 1 : i);
      clear_ref(server, session, &state_buffer->items.items[at], known);
    }
  }
}
