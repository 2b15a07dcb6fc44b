/* The clients: what they send, and what must hold of all that they and the host hear. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "game.h"

/* Reading every state is much of the cost, and only short runs are compared. */
enum { DIGESTED_TICKS = 3000 };

static const tl_conditions LINK = {.latency = 0.05, .jitter = 0.01, .loss = 0.05, .duplicate = 0.02};

void player_join(game *self, player *who) {
  if (who->link) tl_client_destroy(who->link->client);
  *who = (player){.host_note_heard = self->notes_sent};
  MUST(self, tl_host_spawn(self->host, "player", NULL, 0, &who->avatar, &failure));
  tl_client_info info = {.avatar = who->avatar, .identity = "", .role = "player"};
  MUST(self, tl_sim_connect(&self->sim, &info, LINK, true, &who->link, &failure));
  tl_client_predict(who->link->client, tl_walk_step, &self->walk);
  age_link(self, who->link);
  self->tally.joins++;
}

void player_chatter(game *self, player *who) {
  double x = who->inputs_sent % 120 < 60 ? 1 : -1, away = tl_host_get(self->host, who->avatar)->world_position[0];
  tl_field_value move[] = {{"x", tl_number(fabs(away) > 4 ? -copysign(1, away) : x)},
                           {"n", tl_int(++who->inputs_sent)}};
  MUST(self, tl_client_input(who->link->client, "move", move, TL_COUNT(move), NULL, &failure));
  tl_send_options unreliably = {.size = sizeof unreliably, .unreliable = true};
  tl_field_value n = {"n", tl_int(++who->unreliable_sent)};
  MUST(self, tl_client_send(who->link->client, "unreliable", &n, 1, &unreliably, &failure));
}

void player_act(game *self, player *who, int64_t step) {
  tl_client *client = who->link->client;
  if (!tl_client_get(client, who->avatar)) return;
  player_chatter(self, who);
  if (step % 7 == 0)
    MUST(self, tl_client_send(client, "note", &(tl_field_value){"n", tl_int(++who->notes_sent)}, 1, NULL, &failure));
  if (step % 10 == 0)
    MUST(self, tl_client_set(client, who->avatar, &(tl_field_value){"mark", tl_int(++who->mark)}, 1, NULL, &failure));
}

static int64_t integer(const tl_state *state, const char *name) { return tl_state_field(state, name)->integer; }

static player *player_of(game *self, const tl_client_info *client) {
  for (player *who = self->players; who != self->players + PLAYERS; who++)
    if (who->avatar == client->avatar) return who;
  return NULL;
}

void host_hears_input(void *context, tl_host *host, const tl_client_info *client, const tl_state *input) {
  game *self = context;
  player *who = player_of(self, client);
  if (!who) return;
  expect(self, integer(input, "n") > who->input_heard, "an input came again, or out of order");
  who->input_heard = integer(input, "n");
  if (who != self->players) return;
  double lag;
  MUST(self, tl_host_lag(host, client->id, &lag, &failure));
  self->tally.inputs++, self->tally.lag += lag;
}

void host_hears_event(void *context, tl_host *host, const tl_client_info *client, const tl_state *event) {
  (void)host;
  game *self = context;
  player *who = player_of(self, client);
  if (!who) return;
  int64_t n = integer(event, "n");
  if (!strcmp(event->kind, "note"))
    return expect(self, n == ++who->note_heard, "a client's event was lost or came again");
  expect(self, n > who->unreliable_heard, "an unreliable event came again, or out of order");
  who->unreliable_heard = n;
  self->tally.unreliable += who == self->players;
}

static uint64_t fold(uint64_t digest, uint64_t value) { return tl_mix(digest + 1) ^ value; }

static uint64_t fold_bytes(uint64_t digest, const char *bytes, size_t size) {
  return size ? fold(fold(digest, size), (uint64_t)(bytes[0] << 8 | bytes[size - 1])) : digest;
}

static uint64_t digest_of(const tl_state *state) {
  uint64_t digest = 0;
  for (const tl_field_value *field = state->fields; field != state->fields + state->field_count; field++) {
    const tl_value *value = &field->value;
    uint32_t numbers = value->type == TL_VALUE_VECTOR ? value->count : value->type == TL_VALUE_NUMBER;
    for (uint32_t i = 0; i < numbers; i++) digest = fold(digest, (uint64_t)llround(value->as.vector[i] * 1e4));
    if (value->type == TL_VALUE_BYTES) digest = fold_bytes(digest, value->as.bytes, value->count);
    if (value->type == TL_VALUE_INT || value->type == TL_VALUE_BOOL) digest = fold(digest, (uint64_t)value->integer);
  }
  return digest;
}

static void take_events(game *self, player *who) {
  bool stays = who == self->players;
  for (const tl_event *event; (event = tl_client_next_event(who->link->client));) {
    self->tally.digest = fold(fold(self->tally.digest, event->type), event->id);
    /* The inputs that piled up in an outage are skipped. */
    expect(self, event->type != TL_EVENT_ERROR || (self->is_recovering && !strcmp(event->text, "RATE_LIMITED")),
           "a client was told %s", event->text);
    if (event->type == TL_EVENT_MESSAGE) {
      expect(self, integer(event->message, "n") == ++who->host_note_heard, "a host's event was lost or came again");
      self->tally.notes += stays;
    }
    if (stays && event->type == TL_EVENT_ANIMATION && !strcmp(event->text, "attack"))
      self->one_shots_seen++, self->tally.one_shots++;
  }
}

static void measure(game *self, tl_client *client) {
  const tl_client_stats *stats = tl_client_statistics(client);
  double step = stats->time * TICK_RATE - (double)self->origin;
  self->tally.frames++, self->tally.delay += stats->delay;
  for (int64_t i = 0; i < WALKERS; i++) {
    const tl_state *drawn = tl_client_sample(client, self->walkers[i]);
    if (!drawn) continue;
    double at[2];
    walker_position(i, step, at);
    double error = hypot(drawn->world_position[0] - at[0], drawn->world_position[1] - at[1]);
    self->tally.samples++, self->tally.error += error, self->tally.worst_error = fmax(self->tally.worst_error, error);
  }
}

void player_watch(game *self, player *who) {
  tl_client *client = who->link->client;
  take_events(self, who);
  size_t count = 0;
  bool is_digested = self->host->world.tick - self->origin <= DIGESTED_TICKS;
  const tl_id *ids = is_digested ? tl_client_entities(client, false, &count) : NULL;
  for (size_t i = 0; i < count; i++)
    self->tally.digest = fold(self->tally.digest, digest_of(tl_client_get(client, ids[i])));
  const tl_state *stone = tl_client_sample(client, self->stone);
  expect(self, !stone || isnan(self->stone_x) || stone->world_position[0] == self->stone_x, "the stone has moved");
  if (who != self->players || self->is_paused || !who->inputs_sent) return;
  expect(self, stone || self->one_shots_played == 0, "the stone is gone");
  measure(self, client);
}

void player_expect_settled(game *self, player *who) {
  tl_client *client = who->link->client;
  size_t count;
  const tl_id *ids = tl_client_entities(client, true, &count);
  /* The last walker is at the edge of the view. */
  expect(self, count + 1 >= self->host->world.live_count, "a client draws %zu entities", count);
  for (size_t i = 0; i < count; i++) {
    const tl_state *truth = tl_host_get(self->host, ids[i]);
    expect(self, truth && digest_of(truth) == digest_of(tl_client_get(client, ids[i])), "a client's state differs");
    expect(self, truth && digest_of(truth) == digest_of(tl_client_sample(client, ids[i])),
           "a client's picture differs");
  }
  expect(self, integer(tl_host_get(self->host, who->avatar), "mark") == who->mark, "a write was lost");
  expect(self, who->note_heard == who->notes_sent && who->host_note_heard == self->notes_sent, "an event never came");
  expect(self, who->input_heard == who->inputs_sent, "the last input never came");
  const tl_client_stats *stats = tl_client_statistics(client);
  expect(self, stats->acknowledged == (uint64_t)(self->ages.link + who->mark), "a write was not answered");
  expect(self, !stats->desyncs, "a client needed %" PRIu64 " snapshots", stats->desyncs);
  double behind = self->sim.now - stats->time;
  expect(self, behind > 0 && behind < 1, "a client draws %g s behind the host", behind);
}
