/* Faults to plant in the prediction. */
#include "../faults.h"

#include "../../support/wrap.h"
#include "client/state.h"
#include "server/state.h"
#include "skirmish.h"

WRAP(void, tl_client_push_event, tl_client *client, tl_event event) {
  const tl_replica *replica = planted == FAULT_silent_withdrawal ? tl_replica_find(client, event.id) : NULL;
  if (!replica || !replica->predicted || event.type != TL_EVENT_DESPAWN) REAL(tl_client_push_event)(client, event);
}

WRAP(uint64_t, tl_session_id_secret, const tl_session *session) {
  return REAL(tl_session_id_secret)(session) + (planted == FAULT_wrong_ids ? 2 : 0);
}

/* Whatever the client has spawned stays as it is drawn, unless the host takes it over. */
WRAP(void, tl_prediction_show_correction, tl_client *client) {
  const tl_predicted_list *entities = &client->prediction.entities;
  for (uint32_t i = 0; planted == FAULT_lingering_spawn && i < entities->count; i++) {
    tl_predicted *predicted = entities->items[i];
    if (predicted->replica->is_provisional && !predicted->states[TL_PRESENT].exists)
      tl_predicted_copy(predicted, TL_PRESENT, TL_SHOWN);
  }
  REAL(tl_prediction_show_correction)(client);
}

WRAP(bool, tl_effects_answer, tl_client *client, tl_event_head head, tl_reader fields) {
  bool is_copy = REAL(tl_effects_answer)(client, head, fields);
  return planted == FAULT_swallowed_effect || (is_copy && planted != FAULT_echoed_effect);
}

WRAP(void, tl_prediction_reconcile, tl_client *client) {
  if (planted != FAULT_lost_correction || !client->prediction.entities.count) REAL(tl_prediction_reconcile)(client);
}

WRAP(void, tl_run_simulate, tl_step_world *steps, tl_id id, const tl_kind *k) {
  bool is_skipped = planted == FAULT_slow_clock && steps->ops == &tl_client_step_ops && steps->open_tick % 8 == 0;
  if (!is_skipped) REAL(tl_run_simulate)(steps, id, k);
}

WRAP(void, tl_steady_input_begin_tick, const tl_server *server, tl_session *session) {
  REAL(tl_steady_input_begin_tick)(server, session);
  tl_steady_input *steady = &session->messages->steady;
  int shift = (planted == FAULT_missing_step) - (planted == FAULT_surplus_step);
  if (shift && the.tick == 100) steady->final = steady->through += shift;
}

WRAP(void, tl_prediction_destroy, tl_client *client) {
  if (planted == FAULT_leaked_prediction) client->prediction.checkpoints.items = NULL;
  REAL(tl_prediction_destroy)(client);
}
