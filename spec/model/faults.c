/* Faults to plant between the library's files. */
#include "faults.h"

#include <sodium.h>

#include <signal.h>

#include "../support/wrap.h"
#include "client/client.h"
#include "model.h"
#include "server/interest/relevance.h"
#include "server/send/send.h"

#define AS_NAME(name) #name,

fault planted = NO_FAULT;

bool is_fault(const char *name) {
  static const char *const names[] = {FAULTS(AS_NAME)};
  for (planted = 0; planted < NO_FAULT && strcmp(names[planted], name) != 0;) planted++;
  return planted != NO_FAULT;
}

static bool strikes(fault which) { return planted == which && the.tick % 8 == 7; }

WRAP(tl_status, tl_world_teleport, tl_world *world, tl_id id, tl_value position, tl_error *error) {
  return planted == FAULT_lost_write ? TL_OK : REAL(tl_world_teleport)(world, id, position, error);
}

WRAP(tl_keyframe *, tl_track_make_keyframe, tl_track_worker *track_worker, tl_track *track, const tl_entity *entity,
     const tl_kind *k) {
  tl_keyframe *key = REAL(tl_track_make_keyframe)(track_worker, track, entity, k);
  if (strikes(FAULT_wrong_value) && k->team != TL_NO_FIELD) key->lanes[k->fields.items[k->team].lane].number++;
  if (strikes(FAULT_wrong_motion) && k->position != TL_NO_FIELD && tl_keyframe_forms(key, k)->mode == TL_RESTING)
    key->lanes->number++;
  return key;
}

WRAP(tl_keyframe_due, tl_track_keyframe_due, const tl_tracks *tracks, tl_track *track, const tl_entity *entity,
     const tl_kind *k) {
  if (planted == FAULT_no_settling && the.is_healing) return TL_NOT_DUE;
  /* Writes to hidden fields count toward the version too. */
  if (planted == FAULT_telling_timing && entity->version % 2) return TL_DUE_NOW;
  return REAL(tl_track_keyframe_due)(tracks, track, entity, k);
}

WRAP(tl_decision, tl_relevance_decide, const tl_viewer *v, uint32_t index, unsigned current) {
  tl_decision decision = REAL(tl_relevance_decide)(v, index, current);
  if (planted == FAULT_no_hiding && decision.tier == TL_NO_TIER) decision.tier = current;
  return decision;
}

WRAP(unsigned, tl_relevance_audience, const tl_viewer *v, uint32_t index) {
  return REAL(tl_relevance_audience)(v, index) | (planted == FAULT_wide_audience ? TL_AS_OWNER : 0);
}

WRAP(void, tl_client_apply_updates, tl_client *client, const tl_head *head) {
  for (uint32_t i = 0; planted == FAULT_stale_ref && i < client->receive.updates.count; i++)
    client->receive.updates.items[i].born = TL_NEVER;
  REAL(tl_client_apply_updates)(client, head);
}

WRAP(bool, tl_refs_reused_id, const tl_world *w, const tl_kind *k, const tl_lane *lanes, const tl_map *births) {
  return planted != FAULT_stale_ref && REAL(tl_refs_reused_id)(w, k, lanes, births);
}

WRAP(bool, tl_messages_send, tl_server *server, tl_session *session, tl_blob *message, tl_id about,
     bool is_unreliable) {
  bool is_play = *message->bytes == TL_MESSAGE_PLAY;
  if (strikes(is_play ? FAULT_dropped_one_shot : FAULT_dropped_event)) return true;
  if (strikes(is_play ? FAULT_doubled_one_shot : FAULT_doubled_event))
    REAL(tl_messages_send)(server, session, message, about, is_unreliable);
  return REAL(tl_messages_send)(server, session, message, about, is_unreliable);
}

WRAP(tl_status, tl_client_send, tl_client *client, const char *name, const tl_field_value *fields, size_t count,
     const tl_send_options *options, tl_error *error) {
  if (strikes(FAULT_doubled_upstream)) REAL(tl_client_send)(client, name, fields, count, options, error);
  return REAL(tl_client_send)(client, name, fields, count, options, error);
}

WRAP(bool, tl_session_resume, tl_server *server, tl_session *session) {
  for (uint32_t slot = 0; planted == FAULT_respawning && slot < session->view.slots.count; slot++)
    if (tl_slot_at(session, slot)->state == TL_SLOT_VIEWED && !tl_slot_at(session, slot)->is_kept)
      tl_slot_end(server->workers, session, slot, false), session->interest.must_refresh = true;
  return planted != FAULT_no_resuming && REAL(tl_session_resume)(server, session);
}

WRAP(void, tl_pacer_allow, tl_memory *memory, tl_pacer *pacer, int64_t tick, double rate, tl_allowance *allowance) {
  static void *hoard;
  tl_allowance unlimited = *allowance;
  REAL(tl_pacer_allow)(memory, pacer, tick, rate, allowance);
  if (planted == FAULT_overspending) *allowance = unlimited;
  if (planted == FAULT_crash) raise(SIGABRT);
  if (planted != FAULT_hoarding && planted != FAULT_leak) return;
  void **block = tl_allocate(memory, planted == FAULT_leak ? sizeof hoard : 32768);
  *block = hoard, hoard = block;
}

WRAP(int, crypto_aead_chacha20poly1305_ietf_decrypt, uint8_t *text, unsigned long long *size, uint8_t *unused,
     const uint8_t *sealed, unsigned long long sealed_size, const uint8_t *extra, unsigned long long extra_size,
     const uint8_t *nonce, const uint8_t *key) {
  int status = REAL(crypto_aead_chacha20poly1305_ietf_decrypt)(text, size, unused, sealed, sealed_size, extra,
                                                               extra_size, nonce, key);
  return planted == FAULT_no_authentication ? 0 : status;
}

WRAP(void, tl_session_checksum, const tl_server *server, tl_session *session, tl_slot_checksum *checksum) {
  REAL(tl_session_checksum)(server, session, checksum);
  checksum->sum += planted == FAULT_wrong_checksum;
}
