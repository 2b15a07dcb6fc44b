/* A small game with every type of field, which plays the same way each time. */
#pragma once

#include "fuzz.h"
#include "host/host.h"
#include "server/state.h"
#include "sim/sim.h"

#define TICK_SECONDS (1 / 30.0)
#define VALUES(...) (tl_field_value[]){__VA_ARGS__}, TL_COUNT(((tl_field_value[]){__VA_ARGS__}))

enum { CHEST = 1, WALKER = 2, FIRST_AVATAR = 1000 };

/* Makes the game's schemas, which last, and its callbacks. */
tl_host_options game_options(void);

/* Under the last, inputs have ticks and clients predict the world. */
typedef enum game_policy { NO_POLICY, USUAL_POLICY, PREDICTING_POLICY, GAME_POLICIES } game_policy;
tl_host *game_host(game_policy policy);

/* simulation.c */
tl_step game_step;
extern const tl_simulation game_simulation;

/* lending.c. A host of the game's is ended by the second. */
void lend_policy(tl_host *host, game_policy which);
void game_end(tl_host *host);

/* Joins a simulation over a perfect link. */
tl_sim_connection *game_join(tl_sim *sim, bool decodes);

/* player.c. What an honest player does on that turn; a hostile host may have made any of it impossible. */
void player_act(tl_client *client, unsigned turn);
void player_look(tl_client *client);
void player_predict(tl_client *client);

/* mappings.c */
const struct tl_dialect_options *game_dialect(unsigned dialect);
