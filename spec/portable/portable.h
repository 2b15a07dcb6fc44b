/* A seeded run of the core alone, which boils all that comes out of it down to a digest for each part. */
#pragma once

#include "server/interest/interest.h"
#include "tidelock/messages.h"

typedef enum part { WORLD, DOWNSTREAM, UPSTREAM, STATES, PLAYBACK, ANIMATION, PREDICTION, FORMATS, PARTS } part;

/* report.c. A line for each part: its name, how many values went in, and their digest. A failure is one line. */
const char *report(uint32_t seed);
void check(tl_status status);
extern tl_error failure;

/* The order in which arguments and initializers are evaluated differs among compilers: draw once in a statement. */
uint64_t draw(void);
double draw_between(double low, double high);
bool chance(double share);

void note(part into, uint64_t value);
void note_number(part into, double value); /* every bit of it */
void note_bytes(part into, const void *bytes, size_t size);
void note_state(part into, const tl_state *state);

/* cast.c */
enum { PLAYERS = 3, CREATURES = 40 };
tl_schema *create_kinds(void);
tl_schema *create_messages(void);
void spawn_creatures(tl_world *world);
void stir_creatures(tl_server *server);
size_t draw_fields(tl_field_value *fields); /* up to TL_FIELDS_MAX, which last until the next call */

/* rules.c */
tl_rules *create_rules(const tl_schema *schema, double tick_rate, double coarseness);

/* game.c and formats.c */
void play_game(void);
void run_formats(void);
