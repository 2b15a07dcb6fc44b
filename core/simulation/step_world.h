/* Runs a game's steps and `simulate` functions. A host and a client share this code, so that they call the functions in
 * the same order and give spawns the same ids. Each supplies its own entities through tl_step_ops. */
#pragma once

#include "base/heap.h"
#include "base/transform.h"
#include "schema/state_buffer.h"
#include "tidelock/simulation.h"

typedef struct tl_step_ops {
  /* Fills the buffer, after passing the lanes to tl_step_hold. NULL if there is no such entity. */
  tl_state *(*read)(tl_step_world *world, tl_id id, tl_state_buffer *buffer);
  /* Where a parent was in the world on the step's tick, which for a late input is in the past. */
  tl_transform (*frame)(tl_step_world *world, tl_id parent);
  /* Passes tl_step_found the entities that tl_step_near asks for. It may pass one twice. */
  bool (*near)(tl_step_world *world, const double *centre, double radius, const tl_kind *kind);
  tl_status (*set)(tl_step_world *world, tl_id id, const tl_field_value *fields, size_t count, tl_error *error);
  /* `*id` is the id to give it, or 0 for any. */
  tl_status (*spawn)(tl_step_world *world, const tl_kind *kind, const tl_field_value *fields, size_t count, tl_id *id,
                     tl_error *error);
  tl_status (*despawn)(tl_step_world *world, tl_id id, tl_error *error);
  tl_status (*play)(tl_step_world *world, tl_id id, const char *state, const tl_play_options *options, tl_error *error);
  tl_status (*send)(tl_step_world *world, const char *name, const tl_field_value *fields, size_t count, tl_id about,
                    tl_error *error);
  /* The secret from which the ids of that client's spawns are made, or 0 if they are not predicted. */
  uint64_t (*id_secret)(tl_step_world *world, tl_client_id owner);
  void (*report)(tl_step_world *world, const char *what, const tl_error *error); /* a function's changes were refused */
} tl_step_ops;

typedef struct tl_simulated_kind {
  char name[TL_NAME_MAX + 1];
  tl_step *function;
  void *context;
} tl_simulated_kind;

/* What the game has given. It outlasts a client's connection. */
typedef struct tl_step_functions {
  tl_step *step;
  void *step_context;
  tl_simulated_kind *kinds;
  tl_simulation simulation; /* without its `kinds` */
} tl_step_functions;

/* An entity that a late input has spawned, and the first tick that it has missed. */
typedef struct tl_late_spawn {
  tl_id id;
  uint16_t kind;
  int64_t tick;
} tl_late_spawn;

struct tl_step_world {
  const tl_step_ops *ops;
  tl_memory *memory;
  tl_step_functions functions;
  const tl_schema *schema;
  const tl_simulated_kind **by_kind; /* NULL until tl_step_world_bind */
  double dt;
  int64_t open_tick; /* the next to be simulated */
  bool is_running;   /* one of the game's functions is */

  /* Of the function that is running: */
  int64_t tick;
  tl_id self; /* 0 in a physics hook */
  tl_client_id owner;
  uint32_t layer;
  uint64_t sequence; /* of its input; 0 in place of a missing one, and in a `simulate` function */
  bool is_step;
  uint32_t spawn_count;
  bool has_side_effects; /* it has done more than change its own entity's fields */

  tl_state_buffer *own_state, *spare_state; /* one block */
  tl_state_ring states;
  TL_ARRAY(tl_blob *) held; /* what the states that it has read point into */
  tl_heap found;
  TL_ARRAY(tl_id) ids;
  TL_ARRAY(tl_late_spawn) late_spawns;
};

/* Copies a simulation, which may be NULL. With a schema, it refuses kinds that are not in it. */
tl_status tl_step_world_set_simulation(tl_step_world *world, const tl_simulation *simulation, const tl_schema *schema,
                                       tl_error *error);

/* Call it before anything is run, and again after the simulation changes. False when out of memory. */
bool tl_step_world_bind(tl_step_world *world, const tl_schema *schema, double tick_rate);
void tl_step_world_destroy(tl_step_world *world);

static inline bool tl_has_simulation(const tl_step_functions *functions) {
  return functions->simulation.kind_count || functions->simulation.advance;
}

/* Steps an avatar by an input that was meant for `tick`. If that is before `open_tick`, what the step spawns is
 * simulated up to there, so that it flies as it would have. */
void tl_run_step(tl_step_world *world, tl_id avatar, const tl_state *input, int64_t tick, uint64_t sequence);

/* The parts of `open_tick` that follow its inputs. The first needs the kind to be in `by_kind`. */
void tl_run_simulate(tl_step_world *world, tl_id id, const tl_kind *kind);
void tl_run_physics(tl_step_world *world);

/* For the ops. False when out of memory. */
bool tl_step_hold(tl_step_world *world, const tl_kind *kind, const tl_lane *lanes);
static inline bool tl_step_found(tl_step_world *world, tl_id id) {
  return id == world->self || tl_heap_push(world->memory, &world->found, (int64_t)id, 0);
}

/* As tl_step_get, but it tells a want of memory from a missing entity. */
tl_status tl_step_try_get(tl_step_world *world, tl_id id, const tl_state **state, tl_error *error);
