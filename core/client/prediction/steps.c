/* Runs inputs and ticks in one pass, in the order that the host does. An input whose tick is already complete is late:
 * the host will apply it on its next tick. */
#include "client/state.h"

/* After a longer gap than this, the earliest ticks are left out. */
#define RUN_SECONDS_MAX 10.0

static tl_progress *progress_of(tl_client *client) { return &client->prediction.progress[client->prediction.pass]; }

static bool is_predicted(const tl_client *client, tl_id id) {
  const tl_replica *replica = tl_replica_find(client, id);
  return replica && replica->predicted && replica->predicted->states[client->prediction.pass].exists;
}

static void step_avatar(tl_client *client, const tl_state *input, int64_t tick, uint64_t sequence) {
  tl_prediction *prediction = &client->prediction;
  tl_step_world *steps = &prediction->steps;
  if (!input || !steps->functions.step || !is_predicted(client, client->stats.avatar)) return;
  int64_t catch_up = prediction->settings.has_ticks ? prediction->settings.catch_up : 0;
  tl_run_step(steps, client->stats.avatar, input, tl_max(tick, steps->open_tick - catch_up), sequence);
}

static void fill_through(tl_client *client, int64_t tick) {
  tl_prediction *prediction = &client->prediction;
  tl_progress *progress = progress_of(client);
  if (!tl_fills_inputs(&prediction->settings)) return;
  bool has_avatar = is_predicted(client, client->stats.avatar);
  progress->through = tl_max(progress->through, has_avatar ? tick - TL_CATCH_UP_TICKS_MAX : tick);
  while (progress->through < tick) {
    int64_t filled = ++progress->through;
    step_avatar(client,
                tl_missing_input_make(&client->memory, client->host.input_types, &prediction->settings,
                                      client->host.tick_rate, filled, &progress->last, &prediction->input),
                filled, 0);
  }
}

static void add_checkpoint(tl_client *client) {
  tl_prediction *prediction = &client->prediction;
  const tl_progress *progress = progress_of(client);
  tl_ring *checkpoints = &prediction->checkpoints;
  if (prediction->pass != TL_PRESENT || !prediction->has_confirmed) return;
  if (checkpoints->tail - checkpoints->head == TL_INPUTS_MAX) checkpoints->head++;
  if (tl_ring_reserve(&client->memory, checkpoints, tl_checkpoint, 1))
    *tl_ring_at(checkpoints, tl_checkpoint, checkpoints->tail++) =
        (tl_checkpoint){progress->tick, progress->inputs, tl_prediction_hash(client, TL_PRESENT)};
}

void tl_prediction_run_input(tl_client *client) {
  tl_prediction *prediction = &client->prediction;
  tl_progress *progress = progress_of(client);
  const tl_logged_input *input = tl_ring_at(&prediction->inputs, tl_logged_input, progress->inputs++);
  bool has_ticks = prediction->settings.has_ticks, fills = tl_fills_inputs(&prediction->settings);
  /* Without ticks, each input is taken to need one. */
  prediction->steps.open_tick =
      progress->tick + (has_ticks ? 1 : (int64_t)(progress->inputs - prediction->progress[TL_CONFIRMED].inputs));
  bool is_steady =
      tl_packed_kind(client->host.input_types, &(tl_reader){.bytes = input->bytes, .size = input->size})->index + 1U ==
      prediction->settings.steady_input;
  int64_t tick = has_ticks && input->tick ? input->tick
                 : fills && is_steady     ? progress->through + 1
                                          : prediction->steps.open_tick;
  if (fills && is_steady && (tick <= progress->through || tick > prediction->steps.open_tick)) return;
  fill_through(client, tick - 1);
  const tl_state *state =
      tl_message_unpack(&client->memory, client->host.input_types, input->bytes, input->size, &prediction->input);
  if (state && is_steady) {
    progress->through = tl_max(progress->through, tick);
    tl_last_input_keep(&progress->last, &prediction->input, tick);
  }
  step_avatar(client, state, tick, progress->inputs);
  if (!has_ticks) add_checkpoint(client);
}

static void guess_player(tl_client *client, tl_predicted *player) {
  tl_prediction *prediction = &client->prediction;
  tl_predicted_state *state = &player->states[prediction->pass];
  const tl_state *input = tl_message_unpack(&client->memory, client->host.input_types, player->input.bytes,
                                            player->input.size, &prediction->input);
  prediction->is_guessing = true;
  state->through = tl_max(state->through, prediction->steps.open_tick - TL_CATCH_UP_TICKS_MAX);
  while (input && state->through < prediction->steps.open_tick)
    tl_run_step(&prediction->steps, player->id, input, ++state->through, 0);
  prediction->is_guessing = false;
}

void tl_prediction_run_tick(tl_client *client, int64_t through) {
  tl_prediction *prediction = &client->prediction;
  tl_step_world *steps = &prediction->steps;
  const tl_predicted_list *entities = &prediction->entities;
  steps->open_tick = progress_of(client)->tick + 1;
  fill_through(client, tl_min(steps->open_tick, through));
  /* Another player's step spawns nothing, so the list stays as it is. */
  for (uint32_t i = 0; steps->functions.step && i < entities->count; i++)
    if (entities->items[i]->role == TL_PREDICTED_PLAYER && entities->items[i]->states[prediction->pass].exists)
      guess_player(client, entities->items[i]);
  for (uint32_t i = 0; i < entities->count; i++) {
    const tl_predicted *predicted = entities->items[i];
    const tl_predicted_state *state = &predicted->states[prediction->pass];
    const tl_kind *kind = predicted->replica->kind;
    if (!state->exists || state->first_tick > steps->open_tick || !steps->by_kind[kind->index]) continue;
    tl_run_simulate(steps, predicted->id, kind);
    while (entities->items[i] != predicted) i++;
  }
  if (prediction->has_confirmed) tl_run_physics(steps);
  progress_of(client)->tick++;
  add_checkpoint(client);
}

void tl_prediction_run(tl_client *client, int64_t tick, uint64_t inputs, int64_t through) {
  tl_prediction *prediction = &client->prediction;
  tl_progress *progress = progress_of(client);
  bool has_ticks = prediction->settings.has_ticks;
  if (has_ticks) progress->tick = tl_max(progress->tick, tick - (int64_t)(RUN_SECONDS_MAX * client->host.tick_rate));
  for (;;) {
    bool is_last = !has_ticks || progress->tick >= tick;
    while (progress->inputs < inputs &&
           (is_last || tl_ring_at(&prediction->inputs, tl_logged_input, progress->inputs)->tick <= progress->tick + 1))
      tl_prediction_run_input(client);
    if (is_last) return;
    tl_prediction_run_tick(client, through);
  }
}

/* The multiplier is odd, so a change to one word always shows. */
static uint64_t add_word(uint64_t hash, uint64_t word) { return ((hash ^ word) * 0x9E3779B97F4A7C15U) ^ hash >> 29; }

uint64_t tl_prediction_hash(const tl_client *client, tl_pass pass) {
  const tl_prediction *prediction = &client->prediction;
  uint64_t hash = 0;
  for (uint32_t i = 0; i < prediction->entities.count; i++) {
    const tl_predicted *predicted = prediction->entities.items[i];
    const tl_predicted_state *state = &predicted->states[pass];
    const tl_kind *kind = predicted->replica->kind;
    if (!state->exists) continue;
    uint64_t own = add_word(add_word(add_word(predicted->role, predicted->id), state->space.parent), state->owner);
    TL_EACH_BIT (f, predicted->compared) {
      const tl_field *field = &kind->fields.items[f];
      const tl_lane *lanes = state->lanes + field->lane;
      if (kind->bulk >> f & 1)
        own = add_word(own, lanes->blob ? tl_hash_bytes(lanes->blob->bytes, lanes->blob->size) : 0);
      else
        for (unsigned lane = 0; lane < field->width; lane++) own = add_word(own, (uint64_t)lanes[lane].number);
    }
    if (predicted->role == TL_PREDICTED_PLAYER)
      own = add_word(add_word(own, tl_hash_bytes(predicted->input.bytes, predicted->input.size)),
                     (uint64_t)state->through);
    hash += tl_mix(own);
  }
  return hash;
}
