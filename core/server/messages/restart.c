/* Carries reliable events over to a client that starts over in its old place. Those that were in the stream may have
 * reached the game, so they are never sent again. Answers and plays concern a state that the client no longer has. */
#include "server/interest/slots.h"

/* The index of the entity that a message is about, or 0 if the client no longer sees it. */
static uint32_t entity_of(const tl_session *session, const tl_queued_message *queued) {
  if (!queued->is_chained) return queued->state == TL_QUEUED_NEW ? queued->entity : 0;
  uint32_t entity = tl_slot_at(session, queued->slot - 1)->entity;
  return tl_slot_of(session, entity) == queued->slot ? entity : 0;
}

bool tl_messages_keep_unsent(tl_session *session) {
  tl_message_queue *messages = session->messages;
  bool has_lost = messages->events_end > session->link.sender.delivered;
  for (uint64_t at = messages->reliable.head; at != messages->reliable.tail; at++) {
    tl_queued_message *queued = tl_ring_at(&messages->reliable, tl_queued_message, at);
    const tl_blob *message = queued->message;
    bool is_sent = at == messages->reliable.head && messages->admitted == message->size;
    if (is_sent || !tl_message_is(message->bytes, message->size, TL_MESSAGE_EVENT)) queued->state = TL_QUEUED_DONE;
    if (queued->state == TL_QUEUED_DONE || !queued->about) continue;
    uint32_t entity = entity_of(session, queued);
    has_lost |= !entity && queued->state != TL_QUEUED_NEW;
    *queued = (tl_queued_message){.message = queued->message,
                                  .about = queued->about,
                                  .serial = queued->serial,
                                  .state = entity ? TL_QUEUED_NEW : TL_QUEUED_DONE,
                                  .entity = entity};
  }
  return has_lost;
}

/* It goes straight into the stream, since the queue may be full. It counts as an event, so that it is told again if
 * the client starts over before it has come. */
static bool tell_of_loss(tl_server *server, tl_session *session) {
  tl_message_queue *messages = tl_session_messages(server, session);
  tl_sender *sender = &session->link.sender;
  tl_writer writer;
  if (!messages || !tl_sender_begin(server->world->memory, sender, TL_MESSAGE_CLIENT_ERROR, 1, &writer)) return false;
  tl_code_client_error(TL_WRITING(&writer), TL_EVENTS_LOST);
  tl_sender_finish(sender, &writer);
  messages->events_end = tl_sender_end(sender);
  return true;
}

/* The avatar still owes its steps, or starting over would be a way to skip some. */
static bool keep_steps(tl_server *server, tl_session *session, const tl_steady_input *old) {
  tl_message_queue *messages = tl_session_messages(server, session);
  if (!messages) return false;
  messages->steady = *old;
  messages->steady.final = old->through;
  messages->steady.rows = (tl_words){0};
  return true;
}

bool tl_messages_carry_over(tl_server *server, tl_session *session, const tl_message_queue *old, bool has_lost) {
  if (old && old->steady.avatar && !keep_steps(server, session, &old->steady)) return false;
  const tl_ring *ring = old ? &old->reliable : &(tl_ring){0};
  for (uint64_t at = ring->head; at != ring->tail; at++) {
    const tl_queued_message *queued = tl_ring_at(ring, tl_queued_message, at);
    if (queued->state != TL_QUEUED_DONE) has_lost |= !tl_messages_queue(server, session, *queued);
  }
  return !has_lost || tell_of_loss(server, session);
}
