/* Clients that join, stall, come back, crash and leave, through the public calls. */
#include <stdlib.h>

#include "model.h"

static void issue_token(const player *p, uint8_t token[TL_TOKEN_BYTES]) {
  char identity[16];
  snprintf(identity, sizeof identity, "%d", p->index);
  tl_token_options options = {.size = sizeof options,
                              .key = the.key,
                              .address = "127.0.0.1:4000",
                              .identity = identity,
                              .role = p->is_admin ? "admin" : NULL,
                              .timeout = p->timeout};
  MUST(tl_token_issue(&options, token, &last_error));
}

static void renew(void *context, tl_client *client) {
  uint8_t token[TL_TOKEN_BYTES];
  issue_token(context, token);
  MUST(tl_client_renew(client, token, &last_error));
}

player *player_named(const char *identity) { return &the.players[strtol(identity, NULL, 10)]; }

static void launch(player *p, const uint8_t *ticket) {
  uint8_t token[TL_TOKEN_BYTES];
  issue_token(p, token);
  tl_client_options options = {
      .size = sizeof options, .token = token, .renew = renew, .context = p, .attempts = 1000, .ticket = ticket};
  MUST(tl_client_connect(&options, &p->client, &last_error));
}

void add_player(void) {
  player *p = &the.players[the.player_count];
  *p = (player){.index = the.player_count++, .dice = roll(&the.dice), .avatar = NONE};
  dice *d = &p->dice;
  p->is_calm = the.is_duel && p->index;
  p->is_admin = chance(d, 0.2);
  p->clock_start = between(d, 1, 1e6);
  p->clock_rate = 1 + ONE_OF(d, 0, 1e-4, -1e-4, 0.02, -0.02);
  p->timeout = p->is_calm ? 10 : ONE_OF(d, 1, 2, 2, 10);
  p->bonds = take((size_t)the.place_count * sizeof *p->bonds);
  p->bytes = take(TICKS_MAX * sizeof *p->bytes);
  p->datagrams = take(TICKS_MAX * sizeof *p->datagrams);
  p->digests = take(TICKS_MAX * sizeof *p->digests);
  for (int i = 0; i < the.place_count; i++) p->bonds[i].cursors = 1;
  become(p);
  change_weather(p);
  launch(p, NULL);
}

void remove_player(player *p) {
  become(p);
  tl_client_destroy(p->client);
  p->client = NULL;
}

void choose_avatar(player *p) {
  int index = living_place(&the.dice);
  place *body = &the.places[index == NONE ? 0 : index];
  if (index == NONE || body->now.kind || (body->is_foreign && !p->index)) return;
  p->avatar = index;
  p->viewpoints[0] = (stored_viewpoint){.is_open = true, .layer = body->now.layer};
  locate(index, p->viewpoints[0].at);
  if (!body->now.owner) body->now.owner = p->id, body->has_changed = true;
  trace("player %d has avatar %d", p->index, index);
  MUST(tl_host_set_avatar(the.host, p->id, body->id, &last_error));
}

void choose_viewpoint(dice *d, player *p) {
  stored_viewpoint *e = &p->viewpoints[1];
  *e = (stored_viewpoint){.is_open = chance(d, 0.6) || (the.is_bounded && !p->viewpoints[0].is_open)};
  e->layer = chance(d, 0.1);
  for (int i = 0; i < 2; i++) e->at[i] = between(d, -40, 40);
  tl_viewpoint viewpoint = {.position = {e->at[0], e->at[1]}, .layer = e->layer};
  trace("player %d has %d viewpoints", p->index, e->is_open);
  MUST(tl_host_set_viewpoints(the.host, p->id, &viewpoint, e->is_open, &last_error));
}

tl_id on_join(void *context, tl_host *host, const tl_client_info *client) {
  (void)context, (void)host;
  player *p = player_named(client->identity);
  if (p->id) fail("connection", "player %d joins twice", p->index);
  p->id = client->id;
  trace("player %d joins as client %" PRIu64, p->index, p->id);
  p->is_spectator = !the.is_bounded && chance(&the.dice, 0.2);
  MUST(tl_host_set_spectator(the.host, p->id, p->is_spectator, &last_error));
  choose_avatar(p);
  if (the.is_bounded && p->avatar == NONE) choose_viewpoint(&the.dice, p);
  return 0;
}

void on_leave(void *context, tl_host *host, const tl_client_info *client) {
  (void)context, (void)host;
  player *p = player_named(client->identity);
  trace("player %d leaves", p->index);
  for (place *owned = the.places; owned != the.places + the.place_count; owned++)
    if (owned->now.owner == p->id) owned->now.owner = 0, owned->has_changed = true;
  for (int i = 0; i < the.place_count; i++) p->bonds[i] = (bond){.cursors = p->bonds[i].cursors};
  p->id = 0, p->avatar = NONE, p->may_start_over = true;
  memset(p->viewpoints, 0, sizeof p->viewpoints);
}

void start_over(player *p) {
  trace("player %d starts over", p->index);
  if (!p->may_start_over) fail("resumption", "player %d starts over, though its place was kept", p->index);
  p->connected_tick = 0, p->forgiven = p->sent;
}

/* The game crashes with no goodbye, and comes back with its ticket. */
static void relaunch(player *p) {
  uint8_t ticket[TL_TICKET_BYTES];
  MUST(tl_client_ticket(p->client, ticket, &last_error));
  mute(p, true), remove_player(p), mute(p, false);
  p->may_start_over = true, p->reconnections = p->resumptions = 0;
  counted.relaunches++;
  start_over(p);
  launch(p, ticket);
}

/* Returns whether the client goes on. Only a first connection may fail for good. */
static bool goes_on(player *p, const tl_client_stats *stats) {
  if (stats->connection != TL_DISCONNECTED) return true;
  if (stats->id || (strcmp(stats->reason, "NO_ANSWER") != 0 && strcmp(stats->reason, "TIMED_OUT") != 0))
    fail("connection", "player %d was disconnected: %s", p->index, stats->reason);
  return remove_player(p), false;
}

void follow_connection(player *p, const tl_client_stats *stats) {
  if (stats->desyncs) fail("desync", "player %d found its state wrong", p->index);
  if (stats->connection == TL_CONNECTED && !p->connected_tick)
    p->connected_tick = the.tick, p->drawn_time = -HUGE_VAL, trace("player %d is connected", p->index);
  if (stats->resumptions != p->resumptions) trace("player %d resumes", p->index);
  counted.reconnections += stats->reconnections - p->reconnections;
  counted.resumptions += stats->resumptions - p->resumptions;
  p->reconnections = stats->reconnections, p->resumptions = stats->resumptions;
  if (p->connected_tick && !(stats->time >= p->drawn_time)) fail("state", "player %d draws backward", p->index);
  p->drawn_time = stats->time;
  p->has_run_ahead |= stats->time > (the.tick - 1) / the.tick_rate + 1;
}

static bool is_troubled(const player *p) { return !p->is_calm && !the.is_healing; }

bool begin_frame(player *p, double frame_rate) {
  if (!p->client) return false;
  dice *d = &p->dice;
  if (is_troubled(p) ? chance(d, 0.6 / frame_rate) : the.is_healing) change_weather(p);
  if (is_troubled(p) && chance(d, 0.1 / frame_rate)) p->stalled_until = the.now + ONE_OF(d, 0.15, 0.6, 2.5);
  if (is_troubled(p) && the.now < p->stalled_until) return false;
  become(p);
  tl_client_frame(p->client);
  return goes_on(p, tl_client_statistics(p->client));
}

bool may_relaunch(player *p, double frame_rate) {
  dice fate = p->dice + 1;
  return is_troubled(p) && p->connected_tick && chance(&fate, 0.03 / frame_rate) && (relaunch(p), true);
}

void run_player(player *p) {
  if (!begin_frame(p, the.tick_rate)) return;
  check_events(p);
  follow_connection(p, tl_client_statistics(p->client));
  check_held(p);
  if (p->connected_tick && !the.is_healing) send_upstream(p);
  may_relaunch(p, the.tick_rate);
}
