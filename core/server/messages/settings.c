#include "server/state.h"

void tl_server_update_prediction(tl_server *server) {
  const tl_prediction_rules *rules = &server->rules->prediction;
  const tl_kind *steady = tl_steady_input_of(rules, server->input_types);
  tl_prediction_settings settings;
  memset(&settings, 0, sizeof settings);
  if (server->has_simulation || rules->kinds || (server->rules->predicts && rules->missing_input)) {
    settings.has_ticks = true;
    settings.steady_input = steady ? steady->index + 1U : 0;
    settings.missing_input = server->rules->predicts ? (tl_missing_input)rules->missing_input : TL_MISSING_WAITS;
    settings.catch_up = (uint32_t)tl_ticks_in(server, rules->catch_up);
    for (uint32_t k = 0; rules->kinds && k < server->world->schema->kinds.count; k++)
      if (rules->kinds[k].is_named) tl_bit_set(settings.kinds, k);
  }
  /* Both were zeroed, padding and all. */
  server->prediction_version += memcmp(&settings, &server->prediction, sizeof settings) != 0; /* NOLINT */
  memcpy(&server->prediction, &settings, sizeof settings);
}

void tl_server_set_has_simulation(tl_server *server, bool has_simulation) {
  if (server->has_simulation == has_simulation) return;
  server->has_simulation = has_simulation;
  for (uint32_t i = 0; i < server->sessions.count; i++) server->sessions.items[i]->interest.has_old_rules = true;
  tl_server_update_prediction(server);
}

bool tl_server_may_predict(const tl_server *server, const tl_kind *kind) {
  return tl_bit_test(server->prediction.kinds, kind->index);
}

/* Each connection counts its inputs from 1, so each needs another secret. */
static uint64_t make_id_secret(const tl_server *server, const tl_session *session) {
  const tl_id_source *source = &server->world->ids;
  uint64_t words[] = {session->player.id, (uint64_t)session->link.began_tick},
           secret = tl_hash_bytes(words, sizeof words);
  if (source->is_secret) source->hash((uint8_t *)&secret, (const uint8_t *)words, sizeof words, source->key);
  return secret | 1;
}

void tl_session_send_prediction(tl_server *server, tl_session *session) {
  tl_session_link *link = &session->link;
  tl_writer writer;
  if (link->prediction_version == server->prediction_version || session->player.sink != &tl_native_sink ||
      !tl_sender_begin(server->world->memory, &link->sender, TL_MESSAGE_PREDICTION, TL_PREDICTION_SETTINGS_BYTES_MAX,
                       &writer))
    return;
  if (!link->id_secret) link->id_secret = make_id_secret(server, session);
  tl_prediction_settings settings = server->prediction;
  settings.id_secret = link->id_secret;
  tl_code_prediction_settings(TL_WRITING(&writer), &settings, server->world->schema, server->input_types);
  tl_sender_finish(&link->sender, &writer);
  link->prediction_version = server->prediction_version;
}

uint64_t tl_session_id_secret(const tl_session *session) { return session->link.id_secret; }

void tl_session_take_corrections(const tl_server *server, tl_session *session, tl_reader *message) {
  tl_message_queue *messages = session->messages;
  messages->corrections.count = 0;
  for (tl_correction_count count = {0}; messages->corrections.count < TL_CORRECTION_COUNTS_MAX &&
                                        tl_code_correction_count(TL_READING(message), &count, server->world->schema);)
    if (message->failed || !tl_push(server->world->memory, &messages->corrections, count)) return;
}

const tl_correction_count *tl_session_corrections(const tl_session *session, size_t *count) {
  *count = session->messages ? session->messages->corrections.count : 0;
  return *count ? session->messages->corrections.items : NULL;
}
