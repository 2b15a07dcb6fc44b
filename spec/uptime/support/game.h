/* A small game that uses every counter, and checks itself. What it does depends only on its own step, and not on the
 * host's tick, so a run at any age can be held against one from zero. */
#pragma once

#include "client/client.h"
#include "host/host.h"
#include "server/state.h"
#include "sim/sim.h"
#include "tidelock/tidelock.h"

enum { TICK_RATE = 60, WALKERS = 4, PLAYERS = 2 };

/* Where the counters start. */
typedef struct ages {
  int64_t tick, link, version, client, entity;
} ages;

typedef struct player {
  tl_sim_connection *link;
  tl_id avatar;
  int64_t notes_sent, unreliable_sent, inputs_sent, mark; /* by the client */
  int64_t note_heard, unreliable_heard, input_heard;      /* the last of each, by the host */
  int64_t host_note_heard;
} player;

/* Of the first player, who stays, and the host. */
typedef struct tally {
  uint64_t digest; /* of every state held and every event, frame by frame, for all players; early in a run */
  int64_t frames, samples, inputs, unreliable, notes, one_shots, joins, spawns, reloads;
  double error, worst_error, delay, lag;
} tally;

typedef struct game {
  ages ages;
  tl_host *host;
  tl_sim sim;
  tl_walk walk;
  int64_t origin; /* the tick of step 0, were there no pauses */
  bool is_paused, is_recovering;
  tl_id walkers[WALKERS], stone, sprite;
  double stone_x;
  int64_t notes_sent, one_shots_played, one_shots_seen;
  player players[PLAYERS];
  tally tally;
} game;

extern tl_error failure;

/* main.c */
__attribute__((format(printf, 3, 4))) void expect(const game *self, bool holds, const char *format, ...);
#define MUST(self, call) expect(self, (call) == TL_OK, "%s: %s", #call, failure.message)

/* game.c */
void game_start(game *self, const char *policy);
void game_play(game *self, int64_t ticks);
void game_pause(game *self, int64_t ticks); /* nothing moves, and nobody sends */
void game_stop(game *self);
void walker_position(int64_t walker, double step, double at[2]);

/* players.c */
void player_join(game *self, player *who);
void player_act(game *self, player *who, int64_t step);
void player_chatter(game *self, player *who); /* what a client sends whether or not it is answered */
void player_watch(game *self, player *who);
void player_expect_settled(game *self, player *who);
void host_hears_input(void *context, tl_host *host, const tl_client_info *client, const tl_state *input);
void host_hears_event(void *context, tl_host *host, const tl_client_info *client, const tl_state *event);

/* aging.c */
void age_host(game *self);
void age_link(game *self, tl_sim_connection *link);
int64_t least_link_counter(const tl_sim_connection *link);
void leap(game *self, int64_t ticks);
