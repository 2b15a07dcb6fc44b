/* The game's rules of motion, which a host runs and its clients predict: steps, functions that run on every tick, and
 * hooks for an outside physics engine. docs/prediction.md explains them.
 *
 * A tick applies its inputs, then simulates entities in the order of their ids, then advances the physics. */
#ifndef TIDELOCK_SIMULATION_H
#define TIDELOCK_SIMULATION_H

#include "tidelock/animation.h"
#include "tidelock/client.h"

/* Runs for each entity of a kind on every tick. It is called as a step is, with NULL for the input. */
typedef struct tl_simulate {
  const char *kind;
  tl_step *function;
  void *context;
} tl_simulate;

/* The slots in which a client has a physics engine keep its state. */
enum { TL_CONFIRMED_SLOT, TL_PRESENT_SLOT, TL_PHYSICS_SLOTS };

/* Zero is the default of every member but size. */
typedef struct tl_simulation {
  size_t size;
  const tl_simulate *kinds;
  size_t kind_count;

  /* Moves the physics engine on by a tick. It reads entities from `world`, which may have gained, lost or moved some
   * since the last call, and writes the results there. */
  void (*advance)(void *context, tl_step_world *world, double dt);
  /* Only a client calls these. They copy what the engine remembers beyond the entities' fields, such as its contacts,
   * to and from a slot. A slot is saved before it is restored, and may be restored many times. */
  void (*save)(void *context, unsigned slot);
  void (*restore)(void *context, unsigned slot);
  void *context;
} tl_simulation;

/* Both copy the simulation, and NULL removes it. Neither may be called from within it. A client ignores kinds that its
 * host lacks. */
TL_API tl_status tl_host_set_simulation(tl_host *host, const tl_simulation *simulation, tl_error *error);
TL_API tl_status tl_client_set_simulation(tl_client *client, const tl_simulation *simulation, tl_error *error);

/* The calls below take the `world` of a step's state, or that of `advance`. On a client they change only the entities
 * that it predicts, and quietly leave the others as they are. */

/* The host's tick that is being run. */
TL_API int64_t tl_step_tick(const tl_step_world *world);

/* NULL if there is no such entity. The last TL_STATES_KEPT states last until the step returns. */
TL_API const tl_state *tl_step_get(tl_step_world *world, tl_id id);

/* The other entities within `radius` of a place in the world, sorted by id as signed numbers. With no `centre`, all of
 * them, and with no `kind`, those of every kind. The array lasts until this is next called. */
TL_API tl_status tl_step_near(tl_step_world *world, const double centre[3], double radius, const char *kind,
                              const tl_id **ids, size_t *count, tl_error *error);

TL_API tl_status tl_step_set(tl_step_world *world, tl_id id, const tl_field_value *fields, size_t count,
                             tl_error *error);

/* Keeps the entity's place and facing in the world. A `parent` of 0 is none. */
TL_API tl_status tl_step_set_parent(tl_step_world *world, tl_id id, tl_id parent, tl_error *error);

/* The new entity has the owner and the layer of the one that is being stepped, unless `fields` says otherwise. A client
 * predicts the spawns of what it owns, with the ids that the host will give them. For other spawns it gets the id 0. */
TL_API tl_status tl_step_spawn(tl_step_world *world, const char *kind, const tl_field_value *fields, size_t count,
                               tl_id *id, tl_error *error);
TL_API tl_status tl_step_despawn(tl_step_world *world, tl_id id, tl_error *error);

/* As tl_host_play_with. A client that predicts the entity shows it at once, and only once. */
TL_API tl_status tl_step_play(tl_step_world *world, tl_id id, const char *state, const tl_play_options *options,
                              tl_error *error);

/* Sends a reliable event about an entity, or with 0 about the one that is being stepped. A client that predicts it gets
 * it at once, and not again from the host or from a replay. */
TL_API tl_status tl_step_send(tl_step_world *world, const char *name, const tl_field_value *fields, size_t count,
                              tl_id about, tl_error *error);

#endif
