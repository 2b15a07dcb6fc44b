/* Decides which tick the client is predicting. It is far enough ahead that an input reaches the host before its tick.
 *
 * The game gives its steady input by a clock of its own, so each of those ends a tick, and consecutive inputs get
 * consecutive ticks whatever their phase. The client's clock steps in only when the inputs stop, or drift. */
#include "base/error.h"
#include "client/state.h"

/* Beside the round trip and its jitter: an input waits for the next frame to be sent, and a lost one for another. */
#define MARGIN_TICKS 3.0
#define DEVIATIONS_COVERED 2.0
#define HORIZON_SECONDS 1.0 /* the time constant with which the horizon follows the link */
#define HORIZON_STEP_SECONDS 0.1
/* The inputs may run this many ticks behind the clock before it ends ticks, and this many ahead before one is spare. */
#define BEHIND_TICKS 1.5
#define AHEAD_TICKS 3.0
/* Further off than this, as after a stall of either end, the present jumps. */
#define JUMP_SECONDS 0.5

enum { UNCONFIRMED_INPUTS_MAX = 2 * TL_INPUTS_MAX };

static bool is_on(const tl_prediction *prediction) {
  return prediction->steps.functions.step || tl_has_simulation(&prediction->steps.functions);
}

/* Whether steps can run. */
static bool prepare(tl_client *client) {
  tl_prediction *prediction = &client->prediction;
  if (!client->host.schema || client->stats.connection == TL_DISCONNECTED) return false;
  if (!prediction->pace) prediction->pace = tl_allocate(&client->memory, sizeof *prediction->pace);
  if (prediction->pace && tl_step_world_bind(&prediction->steps, client->host.schema, client->host.tick_rate))
    return true;
  return tl_client_out_of_memory(client), false;
}

static void begin_anew(tl_prediction *prediction) {
  prediction->must_replay = true;
  prediction->snapshot.is_new = prediction->snapshot.list.count;
}

void tl_prediction_start(tl_client *client, tl_client *previous) {
  tl_prediction *prediction = &client->prediction;
  prediction->steps.ops = &tl_client_step_ops;
  prediction->steps.memory = &client->memory;
  prediction->pass = TL_PRESENT;
  if (!previous) return;
  prediction->steps.functions = previous->prediction.steps.functions;
  previous->prediction.steps.functions = (tl_step_functions){0};
}

void tl_client_predict(tl_client *client, tl_step *step, void *context) {
  tl_prediction *prediction = &client->prediction;
  prediction->steps.functions.step = step;
  prediction->steps.functions.step_context = context;
  for (uint32_t i = 0; i < prediction->entities.count; i++) prediction->entities.items[i]->must_snap = true;
  begin_anew(prediction);
}

tl_status tl_client_set_simulation(tl_client *client, const tl_simulation *simulation, tl_error *error) {
  TL_TRY(tl_step_world_set_simulation(&client->prediction.steps, simulation, NULL, error));
  client->prediction.has_confirmed = false;
  begin_anew(&client->prediction);
  return TL_OK;
}

void tl_prediction_take_settings(tl_client *client, tl_reader *message) {
  tl_prediction *prediction = &client->prediction;
  tl_prediction_settings settings = {0};
  tl_code_prediction_settings(TL_READING(message), &settings, client->host.schema, client->host.input_types);
  if (message->failed) return;
  if (settings.has_ticks != prediction->settings.has_ticks) {
    prediction->has_clock = prediction->snapshot.is_new = false;
    prediction->snapshot.list.count = 0;
  }
  prediction->settings = settings;
  prediction->must_replay = true;
}

/* ---- The clock ---- */

static double wanted_horizon(const tl_client *client) {
  const tl_clock *clock = &client->playback.clock;
  return clock->offset + client->stats.rtt + DEVIATIONS_COVERED * clock->deviation +
         client->host.report.up_interval_ms / 1000.0 + MARGIN_TICKS / client->host.tick_rate;
}

/* By how many ticks the open tick is behind the one that an input should get at that time. */
static double ticks_behind(const tl_client *client, double time) {
  const tl_prediction *prediction = &client->prediction;
  return (time + prediction->horizon) * client->host.tick_rate - (double)(prediction->progress[TL_PRESENT].tick + 1);
}

static void jump(tl_client *client) {
  tl_prediction *prediction = &client->prediction;
  tl_progress *present = &prediction->progress[TL_PRESENT];
  present->tick = present->through =
      tl_max(present->tick + (int64_t)ticks_behind(client, client->playback.now), client->host.tick);
  /* As the host does with them. */
  for (uint64_t at = prediction->inputs.head; at != prediction->inputs.tail; at++) {
    int64_t *tick = &tl_ring_at(&prediction->inputs, tl_logged_input, at)->tick;
    *tick = tl_min(*tick, present->tick + 1);
  }
  prediction->has_clock = true;
  begin_anew(prediction);
}

static void end_tick(tl_client *client) {
  tl_prediction_run_tick(client, INT64_MAX);
  tl_prediction_show_step(client, TL_END_OF_TICK);
}

/* The game may yet give this frame's inputs, so only the ticks that were due by the last frame are ended. */
static void keep_time(tl_client *client) {
  tl_prediction *prediction = &client->prediction;
  const tl_playback *playback = &client->playback;
  double error = wanted_horizon(client) - prediction->horizon, most = JUMP_SECONDS * client->host.tick_rate;
  bool is_step = !prediction->has_clock || fabs(error) > HORIZON_STEP_SECONDS + 4 * playback->clock.deviation;
  prediction->horizon += error * (is_step ? 1 : fmin((playback->now - playback->last_frame) / HORIZON_SECONDS, 1));
  if (!prediction->has_clock || ticks_behind(client, playback->now) < -most ||
      ticks_behind(client, playback->now) > 4 * most)
    return jump(client);
  prediction->is_idle |= ticks_behind(client, playback->last_frame) > BEHIND_TICKS;
  while ((prediction->is_idle && ticks_behind(client, playback->last_frame) > 0) ||
         prediction->progress[TL_PRESENT].tick < prediction->snapshot.tick)
    end_tick(client);
}

/* ---- Inputs ---- */

/* A long frame may give its inputs before tl_client_frame has seen its time. */
static bool is_ahead(const tl_client *client) {
  return ticks_behind(client, 2 * client->playback.now - client->playback.last_frame) < -AHEAD_TICKS;
}

int64_t tl_prediction_date_input(tl_client *client, uint32_t kind, bool is_repeat) {
  const tl_prediction *prediction = &client->prediction;
  if (!prediction->settings.has_ticks || !prediction->has_clock) return 0;
  /* Where each tick has exactly one step, the only way to drop back is to leave an input out. */
  bool is_spare = is_repeat && kind + 1 == prediction->settings.steady_input &&
                  tl_fills_inputs(&prediction->settings) && is_ahead(client);
  return is_spare ? -1 : prediction->progress[TL_PRESENT].tick + 1;
}

void tl_prediction_advance(tl_client *client, const tl_logged_input *input, uint32_t kind) {
  tl_prediction *prediction = &client->prediction;
  bool is_ready = prepare(client);
  if (is_ready && is_on(prediction) && !prediction->entities.count &&
      prediction->has_clock == prediction->settings.has_ticks)
    tl_prediction_reconcile(client);
  *tl_ring_at(&prediction->inputs, tl_logged_input, prediction->inputs.tail++) = *input;
  if (!is_ready) return;
  tl_prediction_run_input(client);
  tl_prediction_show_step(client, kind);
  if (!input->tick || kind + 1 != prediction->settings.steady_input) return;
  prediction->is_idle = false;
  if (tl_fills_inputs(&prediction->settings) || !is_ahead(client)) end_tick(client);
}

/* ---- Frames ---- */

/* No snapshot tells of an avatar that has gone, unless there are ticks. */
static void drop_unwanted(tl_client *client) {
  tl_prediction *prediction = &client->prediction;
  const tl_replica *avatar = client->stats.avatar ? tl_replica_find(client, client->stats.avatar) : NULL;
  if (!avatar || avatar->ended != INT64_MAX) client->stats.avatar = 0;
  for (uint32_t i = 0; i < prediction->entities.count; i++) {
    tl_predicted *predicted = prediction->entities.items[i];
    bool is_off = !is_on(prediction) || (predicted->role == TL_PREDICTED_AVATAR && !prediction->steps.functions.step);
    if (predicted->is_leaving || (!is_off && (prediction->settings.has_ticks || predicted->replica == avatar) &&
                                  (prediction->settings.has_ticks || client->stats.avatar)))
      continue;
    if (is_off) predicted->states[TL_SHOWN].exists = false, tl_smoothing_snap(predicted->smoothing, UINT64_MAX);
    tl_predicted_leave(client, predicted);
  }
}

void tl_prediction_update(tl_client *client) {
  tl_prediction *prediction = &client->prediction;
  bool has_ticks = prediction->settings.has_ticks;
  drop_unwanted(client);
  if ((has_ticks || is_on(prediction)) && prepare(client)) {
    if (has_ticks) keep_time(client);
    if (is_on(prediction)) tl_prediction_reconcile(client);
  }
  tl_layers_show(client);
  tl_prediction_sweep(client);
  /* A snapshot would drop these inputs, but none may come. */
  uint64_t finished = client->inputs.sent.head;
  if (!prediction->entities.count || finished - prediction->inputs.head > UNCONFIRMED_INPUTS_MAX)
    prediction->progress[TL_CONFIRMED].inputs = prediction->inputs.head = finished;
}

void tl_prediction_destroy(tl_client *client) {
  tl_prediction *prediction = &client->prediction;
  while (prediction->entities.count)
    tl_predicted_destroy(client, prediction->entities.items[prediction->entities.count - 1]);
  for (uint32_t i = 0; i < prediction->effects.count; i++) tl_blob_release(prediction->effects.items[i].fields);
  tl_step_world_destroy(&prediction->steps);
  tl_unpacked_destroy(&prediction->input);
  tl_release_all(prediction->entities.items, prediction->inputs.items, prediction->checkpoints.items,
                 prediction->snapshot.list.items, prediction->effects.items, prediction->packed.items, prediction->pace,
                 prediction->corrections.items);
}
