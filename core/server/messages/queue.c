/* Holds the messages for a client until it may have them. A reliable message that waits holds up the later ones, which
 * keeps their order. The messages about each slot are chained, so that the work does not grow with the queue. */
#include "server/interest/slots.h"

/* An unreliable event that has waited this long for room, beyond two round trips for its entity, is dropped. */
#define STALE_SECONDS 1.0

enum { QUEUE_BYTES_MAX = 4 << 20, UNRELIABLE_QUEUE_BYTES_MAX = 16384 };

static tl_queued_message *queued_at(const tl_message_queue *messages, uint64_t at) {
  TL_ASSERT(at - messages->reliable.head < messages->reliable.tail - messages->reliable.head);
  return tl_ring_at(&messages->reliable, tl_queued_message, at);
}

tl_message_queue *tl_session_messages(tl_server *server, tl_session *session) {
  if (session->messages) return session->messages;
  size_t kinds = server->input_types ? server->input_types->kinds.count : 0;
  tl_message_queue *messages = session->messages =
      tl_allocate(server->world->memory, sizeof *messages + kinds * sizeof *messages->accounts);
  server->has_message_queues = true;
  if (!messages) return NULL;
  *messages = (tl_message_queue){.heard_tick = TL_NEVER, .error_tick = TL_NEVER};
  /* An event about a hidden entity can make this queue, so nothing that the client sees may depend on when that was. */
  for (size_t k = 0; k < kinds; k++)
    messages->accounts[k] = (tl_input_account){.credit = tl_input_credit_max(server), .drawn = TL_NEVER};
  return messages;
}

static void release_queued(tl_ring *ring) {
  for (uint64_t at = ring->head; at != ring->tail; at++)
    tl_blob_release(tl_ring_at(ring, tl_queued_message, at)->message);
  tl_release(ring->items);
}

void tl_messages_destroy(tl_message_queue *messages) {
  if (!messages) return;
  tl_release_all(messages->steady.rows.items, messages->corrections.items);
  release_queued(&messages->reliable);
  release_queued(&messages->unreliable);
  tl_receiver_destroy(&messages->receiver);
  tl_release_all(messages->by_slot.items, messages->ended.items, messages->unreliable_out.items,
                 messages->unreliable_in.items, messages->inputs.items, messages);
}

bool tl_messages_send(tl_server *server, tl_session *session, tl_blob *message, tl_id about, bool is_unreliable) {
  if (session->is_cut_off && !tl_message_is(message->bytes, message->size, TL_MESSAGE_CLIENT_ERROR)) return true;
  uint32_t index = about ? tl_world_find(server->world, about) : 0;
  tl_queued_message queued = {.message = message,
                              .about = about,
                              .slot = tl_slot_of(session, index),
                              .serial = server->serial,
                              .state = about ? TL_QUEUED_NEW : TL_QUEUED_READY,
                              .is_unreliable = is_unreliable,
                              .entity = index};
  if (about && !queued.slot && !tl_session_may_gain(server, session, index)) return true;
  return tl_messages_queue(server, session, queued);
}

static bool add_to_queue(tl_server *server, tl_session *session, tl_queued_message queued) {
  tl_memory *memory = server->world->memory;
  tl_message_queue *messages = tl_session_messages(server, session);
  if (!messages) return false;
  tl_ring *ring = queued.is_unreliable ? &messages->unreliable : &messages->reliable;
  size_t cost = queued.message->size + sizeof queued,
         *bytes = queued.is_unreliable ? &messages->unreliable_bytes : &messages->reliable_bytes;
  if (*bytes + session->link.sender.bytes.count + cost > QUEUE_BYTES_MAX ||
      (queued.is_unreliable && messages->unreliable_out.count > UNRELIABLE_QUEUE_BYTES_MAX) ||
      !tl_ring_reserve(memory, ring, tl_queued_message, 1))
    return false;
  *tl_ring_at(ring, tl_queued_message, ring->tail++) = queued;
  *bytes += cost;
  tl_blob_retain(queued.message);
  return true;
}

bool tl_messages_queue(tl_server *server, tl_session *session, tl_queued_message queued) {
  if ((queued.is_unreliable && tl_session_is_away(session)) || add_to_queue(server, session, queued)) return true;
  if (!queued.is_unreliable) tl_session_note_overflow(session);
  return false;
}

bool tl_messages_send_written(tl_server *server, tl_session *session, const tl_writer *writer) {
  tl_blob *message;
  if (!tl_blob_create(server->world->memory, writer->bytes, tl_whole_bytes(writer->bits), &message)) return false;
  tl_messages_send(server, session, message, 0, false);
  tl_blob_release(message);
  return true;
}

/* At most one a second, so that a client cannot fill its own queue. */
void tl_messages_send_error(tl_server *server, tl_session *session, tl_client_error error) {
  if ((double)(server->world->tick - session->messages->error_tick) < server->rules->tick_rate) return;
  tl_writer writer = {.bytes = (uint8_t[TL_MESSAGE_HEAD_ROOM]){0}};
  tl_code_message_type(TL_WRITING(&writer), TL_MESSAGE_CLIENT_ERROR);
  tl_code_client_error(TL_WRITING(&writer), error);
  if (tl_messages_send_written(server, session, &writer)) session->messages->error_tick = server->world->tick;
}

/* Chains hold positions + 1. These give the newest message about a slot, and the one before another; or 0. */
static uint64_t newest_about(const tl_message_queue *messages, uint32_t slot) {
  uint64_t place = slot < messages->by_slot.capacity ? messages->by_slot.items[slot].newest : 0;
  return place > messages->reliable.head ? place : 0;
}

static uint64_t before(const tl_message_queue *messages, uint64_t place) {
  uint32_t back = queued_at(messages, place - 1)->back;
  return back && place - back > messages->reliable.head ? place - back : 0;
}

static void chain(tl_message_queue *messages, uint32_t slot, uint64_t place) {
  uint64_t later = 0, earlier = newest_about(messages, slot);
  for (; earlier > place; earlier = before(messages, earlier)) later = earlier;
  queued_at(messages, place - 1)->back = earlier ? (uint32_t)(place - earlier) : 0;
  queued_at(messages, place - 1)->is_chained = true;
  if (later)
    queued_at(messages, later - 1)->back = (uint32_t)(later - place);
  else
    messages->by_slot.items[slot].newest = place;
}

static void decide_new_messages(const tl_message_queue *messages, uint32_t slot, uint8_t state) {
  for (uint64_t place = newest_about(messages, slot); place; place = before(messages, place))
    if (queued_at(messages, place - 1)->state == TL_QUEUED_NEW) queued_at(messages, place - 1)->state = state;
}

/* A message about an entity that becomes hidden on the same tick is dropped. */
void tl_messages_slot_hides(tl_session *session, uint32_t slot) {
  decide_new_messages(session->messages, slot, TL_QUEUED_DONE);
}

void tl_messages_slot_ends(tl_server *server, tl_session *session, uint32_t slot) {
  decide_new_messages(session->messages, slot,
                      tl_cold_at(session, slot)->has_died ? TL_QUEUED_WAITING : TL_QUEUED_DONE);
  if (session->player.sink->is_acknowledged) tl_heap_push(server->world->memory, &session->messages->ended, slot, slot);
}

/* The messages go if the client had the entity: it acknowledged a keyframe, or the slot's last record brought one. */
void tl_messages_slot_is_freed(tl_session *session, uint32_t slot) {
  tl_message_queue *messages = session->messages;
  const tl_slot *freed = tl_slot_at(session, slot);
  bool was_had = tl_slot_is_acknowledged(freed) || (tl_cold_at(session, slot)->has_died && freed->was_sent);
  for (uint64_t place = newest_about(messages, slot); place; place = before(messages, place)) {
    tl_queued_message *queued = queued_at(messages, place - 1);
    if (queued->state <= TL_QUEUED_WAITING) queued->state = was_had ? TL_QUEUED_READY : TL_QUEUED_DONE;
    queued->is_chained = false;
  }
  if (slot < messages->by_slot.capacity) messages->by_slot.items[slot] = (tl_slot_messages){0};
}

/* Finds the slot of a new message's entity, or drops the message. Returns whether it has a slot. */
static bool find_slot(const tl_server *server, const tl_session *session, tl_queued_message *queued) {
  if (queued->slot) {
    const tl_slot *slot = tl_slot_at(session, queued->slot - 1);
    const tl_slot_cold *cold = tl_cold_at(session, queued->slot - 1);
    if (slot->entity == queued->entity && ((slot->state == TL_SLOT_VIEWED && !slot->is_kept) || cold->has_died))
      return true;
    queued->state = TL_QUEUED_DONE;
    return false;
  }
  uint32_t index = tl_world_find(server->world, queued->about) == queued->entity ? queued->entity : 0;
  queued->slot = tl_slot_of(session, index);
  if (!queued->slot && !(index && session->interest.awaits_classify)) queued->state = TL_QUEUED_DONE;
  return queued->slot;
}

/* A message is ready once the client has its entity, and has heard any earlier entity with that id end. */
static void advance(const tl_session *session, tl_queued_message *queued) {
  const tl_slot *slot = tl_slot_at(session, queued->slot - 1);
  bool is_withheld = slot->state == TL_SLOT_VIEWED && slot->is_withheld;
  if (is_withheld && session->is_cut_off && (queued->state == TL_QUEUED_NEW || !tl_slot_is_acknowledged(slot)))
    queued->state = TL_QUEUED_DONE;
  if (queued->state == TL_QUEUED_NEW && !is_withheld) queued->state = TL_QUEUED_WAITING;
  if (queued->state == TL_QUEUED_WAITING && tl_slot_is_acknowledged(slot) &&
      (!session->player.sink->is_acknowledged || !tl_slot_earlier_with_id(session, queued->slot - 1, queued->about)))
    queued->state = TL_QUEUED_READY;
}

static void chain_new_messages(const tl_server *server, tl_session *session) {
  tl_message_queue *messages = session->messages;
  uint64_t at = messages->undecided - messages->reliable.head <= messages->reliable.tail - messages->reliable.head
                    ? messages->undecided
                    : messages->reliable.head;
  for (messages->undecided = at; at != messages->reliable.tail; at++) {
    tl_queued_message *queued = queued_at(messages, at);
    if (queued->state == TL_QUEUED_NEW && !queued->is_chained && find_slot(server, session, queued) &&
        tl_reserve(server->world->memory, &messages->by_slot, queued->slot))
      chain(messages, queued->slot - 1, at + 1);
    if (queued->state == TL_QUEUED_NEW && queued->is_chained) advance(session, queued);
    if (queued->state != TL_QUEUED_NEW && at == messages->undecided) messages->undecided++;
  }
}

static bool add_end_marker(tl_memory *memory, tl_session *session, tl_id id, uint32_t slot) {
  tl_writer writer;
  if (!tl_sender_begin(memory, &session->link.sender, TL_MESSAGE_END, 32, &writer)) return false;
  tl_code_end_marker(TL_WRITING(&writer), &(tl_end_marker){id, slot});
  tl_sender_finish(&session->link.sender, &writer);
  return true;
}

/* A slot's last record may overtake the messages about it, so it tells the client to wait for a marker behind them. */
static void mark_end(const tl_server *server, tl_session *session, uint32_t slot) {
  tl_message_queue *messages = session->messages;
  uint64_t place = newest_about(messages, slot);
  while (place && queued_at(messages, place - 1)->state == TL_QUEUED_DONE) place = before(messages, place);
  if (place) queued_at(messages, place - 1)->is_last = true;
  tl_cold_at(session, slot)->has_marker =
      place || (messages->by_slot.items[slot].stream_end > session->link.sender.delivered &&
                add_end_marker(server->world->memory, session, tl_slot_id(server->world, session, slot), slot));
}

/* Of the entities that come and go while a client is away, only those with messages are kept for it. */
static void mark_ends(const tl_server *server, tl_session *session) {
  tl_message_queue *messages = session->messages;
  while (messages->ended.count) {
    uint32_t slot = (uint32_t)tl_heap_pop(&messages->ended).item;
    const tl_slot *ending = tl_slot_at(session, slot);
    if (ending->state != TL_SLOT_LEAVING && ending->state != TL_SLOT_DYING) continue;
    if (slot < messages->by_slot.capacity) mark_end(server, session, slot);
    if (tl_session_is_away(session) && !ending->was_sent && !tl_cold_at(session, slot)->has_marker)
      tl_slot_drop(session, slot);
  }
}

static bool is_stale(const tl_server *server, const tl_session *session, const uint8_t *bytes, size_t size) {
  tl_event_head head = tl_event_head_of(bytes, size, NULL);
  return (double)(server->world->tick - head.tick) >
         tl_ticks_in(server, STALE_SECONDS + (head.about ? 2 * session->link.rtt : 0));
}

static void drop_stale_unreliable(const tl_server *server, tl_session *session) {
  tl_bytes *run = &session->messages->unreliable_out;
  size_t stale = 0;
  tl_reader message;
  while (tl_unreliable_peek(run->items + stale, run->count - stale, &message) &&
         is_stale(server, session, message.bytes, message.size))
    stale += TL_UNRELIABLE_SIZE_BYTES + message.size;
  tl_drop_front(run, stale);
}

/* Whether the message's entity ended on that tick, and another has had its id since. */
static bool has_successor(const tl_world *world, const tl_session *session, const tl_queued_message *queued,
                          int64_t tick) {
  const tl_slot *slot = queued->slot ? tl_slot_at(session, queued->slot - 1) : NULL;
  if (!slot || slot->state == TL_SLOT_VIEWED || !slot->is_id_chained) return false;
  return tl_slot_ended_at(world, session, queued->slot - 1) == tick &&
         (tl_world_find(world, queued->about) || tl_map_get(&session->view.ended_ids, queued->about) != queued->slot);
}

/* An event that a client could take to be about a later entity with the id is dated a tick early. */
static bool append_unreliable(const tl_world *world, tl_session *session, const tl_queued_message *queued) {
  const tl_blob *message = queued->message;
  tl_bytes *run = &session->messages->unreliable_out;
  if (!tl_unreliable_append(world->memory, run, message->bytes, message->size)) return false;
  int64_t tick = tl_event_head_of(message->bytes, message->size, NULL).tick;
  if (has_successor(world, session, queued, tick)) tl_event_set_tick(run->items + run->count - message->size, tick - 1);
  return true;
}

/* Returns whether the message can leave the queue. */
static bool pass_on_unreliable(const tl_server *server, tl_session *session, tl_queued_message *queued) {
  const tl_blob *message = queued->message;
  if (queued->state <= TL_QUEUED_WAITING && find_slot(server, session, queued))
    advance(session, queued), session->view.needs_births = true;
  if (queued->state <= TL_QUEUED_WAITING) return is_stale(server, session, message->bytes, message->size);
  if (queued->state == TL_QUEUED_DONE) return true;
  if (session->player.sink->send_message)
    return session->player.sink->send_message(session->player.transport, message) ||
           is_stale(server, session, message->bytes, message->size);
  return append_unreliable(server->world, session, queued);
}

static void dispatch_unreliable(const tl_server *server, tl_session *session) {
  tl_message_queue *messages = session->messages;
  tl_ring *ring = &messages->unreliable;
  uint64_t kept = ring->head;
  if (messages->unreliable_out.count) drop_stale_unreliable(server, session);
  for (uint64_t at = ring->head; at != ring->tail; at++) {
    tl_queued_message *queued = tl_ring_at(ring, tl_queued_message, at);
    if (!pass_on_unreliable(server, session, queued)) {
      *tl_ring_at(ring, tl_queued_message, kept++) = *queued;
      continue;
    }
    messages->unreliable_bytes -= queued->message->size + sizeof *queued;
    tl_blob_release(queued->message);
  }
  ring->tail = kept;
}

/* The oldest reliable message, if it may go. */
static tl_queued_message *next_ready(tl_session *session) {
  tl_message_queue *messages = session->messages;
  for (; messages->reliable.head != messages->reliable.tail; messages->reliable.head++) {
    tl_queued_message *queued = queued_at(messages, messages->reliable.head);
    if (queued->state == TL_QUEUED_WAITING) advance(session, queued);
    if (queued->state != TL_QUEUED_DONE) return queued->state == TL_QUEUED_READY ? queued : NULL;
    messages->reliable_bytes -= queued->message->size + sizeof *queued;
    tl_blob_release(queued->message);
  }
  return NULL;
}

/* If the game has crashed, what enters the stream is lost, but what stays in the queue is there for its relaunch. */
static bool must_hold(const tl_server *server, const tl_session *session) {
  return (session->player.ticket || session->player.takeover_key) && !server->is_closing &&
         tl_session_is_silent(server, session);
}

void tl_messages_dispatch(tl_server *server, tl_session *session) {
  session->messages->is_held = must_hold(server, session);
  chain_new_messages(server, session);
  mark_ends(server, session);
  if (server->is_mute) return (void)next_ready(session);
  for (tl_queued_message *queued; (queued = next_ready(session)) && session->player.sink->send_message &&
                                  session->player.sink->send_message(session->player.transport, queued->message);)
    queued->state = TL_QUEUED_DONE;
  dispatch_unreliable(server, session);
}

bool tl_messages_has_ready(tl_session *session) {
  return session->messages && !session->messages->is_held && next_ready(session);
}

void tl_messages_admit(tl_memory *memory, tl_session *session, size_t bytes) {
  tl_message_queue *messages = session->messages;
  tl_sender *sender = &session->link.sender;
  uint64_t end = tl_sender_end(sender) + bytes;
  for (tl_queued_message *queued; messages && (queued = next_ready(session)) && tl_sender_end(sender) < end;) {
    if (messages->admitted < queued->message->size &&
        !tl_sender_add_part(memory, sender, TL_SUBSTREAM_EVENTS, queued->message, &messages->admitted,
                            (size_t)(end - tl_sender_end(sender))))
      return;
    if (messages->admitted < queued->message->size) return;
    if (tl_message_is(queued->message->bytes, queued->message->size, TL_MESSAGE_EVENT))
      messages->events_end = tl_sender_end(sender);
    if (queued->is_last && !add_end_marker(memory, session, queued->about, queued->slot - 1)) return;
    if (queued->is_chained) messages->by_slot.items[queued->slot - 1].stream_end = tl_sender_end(sender);
    messages->admitted = 0;
    queued->state = TL_QUEUED_DONE;
  }
}
