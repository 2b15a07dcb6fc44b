#include "simulation/step_world.h"

#include "base/error.h"
#include "schema/placement.h"

/* Predicted ids lie above any that a host gives by itself, and JavaScript holds them exactly. */
enum { PREDICTED_ID_BITS = 47 };

/* ---- The game's functions ---- */

static tl_status check_kinds(const tl_simulation *simulation, const tl_schema *schema, tl_error *error) {
  for (size_t i = 0; i < simulation->kind_count; i++) {
    const tl_simulate *given = simulation->kinds ? &simulation->kinds[i] : &(tl_simulate){0};
    if (!given->kind || !given->function || strlen(given->kind) > TL_NAME_MAX)
      return tl_fail(error, TL_INVALID, "simulate: each entry needs the name of a kind, and a function");
    if (schema && !tl_schema_find(schema, given->kind))
      return tl_fail(error, TL_INVALID, "simulate: unknown kind \"%s\"", given->kind);
    for (size_t j = 0; j < i; j++)
      if (!strcmp(simulation->kinds[j].kind, given->kind))
        return tl_fail(error, TL_INVALID, "simulate: kind \"%s\" is given twice", given->kind);
  }
  return TL_OK;
}

tl_status tl_step_world_set_simulation(tl_step_world *world, const tl_simulation *given, const tl_schema *schema,
                                       tl_error *error) {
  tl_simulation simulation = {0};
  if (world->is_running) return tl_fail(error, TL_INVALID, "a simulation cannot replace itself");
  if (given) TL_TRY(tl_options_read(&simulation, sizeof simulation, given, error));
  if (!simulation.save != !simulation.restore || (simulation.save && !simulation.advance))
    return tl_fail(error, TL_INVALID, "give save and restore together, and with advance");
  TL_TRY(check_kinds(&simulation, schema, error));
  tl_simulated_kind *kinds = NULL;
  if (simulation.kind_count && !(kinds = tl_allocate(world->memory, simulation.kind_count * sizeof *kinds)))
    return tl_fail_memory(error);
  for (size_t i = 0; i < simulation.kind_count; i++) {
    memcpy(kinds[i].name, simulation.kinds[i].kind, strlen(simulation.kinds[i].kind));
    kinds[i].function = simulation.kinds[i].function, kinds[i].context = simulation.kinds[i].context;
  }
  tl_release_all(world->functions.kinds, world->by_kind);
  simulation.kinds = NULL;
  world->by_kind = NULL;
  world->functions.kinds = kinds;
  world->functions.simulation = simulation;
  return TL_OK;
}

bool tl_step_world_bind(tl_step_world *world, const tl_schema *schema, double tick_rate) {
  if (world->by_kind) return true;
  if (!world->own_state && !(world->own_state = tl_allocate(world->memory, 2 * sizeof *world->own_state))) return false;
  world->spare_state = world->own_state + 1;
  if (!(world->by_kind = tl_allocate(world->memory, schema->kinds.count * sizeof(tl_simulated_kind *)))) return false;
  world->schema = schema;
  world->dt = 1 / tick_rate;
  for (size_t i = 0; i < world->functions.simulation.kind_count; i++) {
    const tl_kind *kind = tl_schema_find(schema, world->functions.kinds[i].name);
    if (kind) world->by_kind[kind->index] = &world->functions.kinds[i];
  }
  return true;
}

void tl_step_world_destroy(tl_step_world *world) {
  tl_state_ring_destroy(&world->states);
  if (world->own_state) tl_release_all(world->own_state->items.items, world->spare_state->items.items);
  tl_release_all(world->own_state, world->functions.kinds, world->by_kind, world->held.items, world->found.items,
                 world->ids.items, world->late_spawns.items);
}

/* ---- Running them ---- */

bool tl_step_hold(tl_step_world *world, const tl_kind *kind, const tl_lane *lanes) {
  if (!tl_reserve(world->memory, &world->held, world->held.count + tl_count_bits(kind->bulk))) return false;
  TL_EACH_BIT (f, kind->bulk)
    world->held.items[world->held.count++] = tl_blob_retain(lanes[kind->fields.items[f].lane].blob);
  return true;
}

static void begin(tl_step_world *world, tl_id self, int64_t tick, bool is_step, uint64_t sequence) {
  TL_ASSERT(!world->is_running && world->by_kind);
  world->is_running = true;
  world->self = self, world->tick = tick, world->is_step = is_step, world->sequence = sequence;
  world->owner = world->layer = world->spawn_count = 0;
}

static void end(tl_step_world *world) {
  while (world->held.count) tl_blob_release(world->held.items[--world->held.count]);
  world->is_running = false;
}

static void call(tl_step_world *world, tl_step *function, void *context, const tl_state *input) {
  tl_state *state = world->ops->read(world, world->self, world->own_state);
  if (!state) return end(world);
  state->world = world;
  world->owner = state->owner, world->layer = state->layer;
  tl_field_value changes[TL_CHANGES_MAX];
  size_t count = function(context, state, input, world->dt, changes);
  tl_error error;
  tl_status status =
      count ? world->ops->set(world, world->self, changes, count < TL_CHANGES_MAX ? count : TL_CHANGES_MAX, &error)
            : TL_OK;
  /* A function may despawn its entity and still return changes. */
  if (status != TL_OK && (status != TL_NOT_FOUND || !world->has_side_effects))
    world->ops->report(world, input ? "step" : "simulate", &error);
  end(world);
}

static void simulate_at(tl_step_world *world, tl_id id, uint16_t kind, int64_t tick) {
  begin(world, id, tick, false, 0);
  call(world, world->by_kind[kind]->function, world->by_kind[kind]->context, NULL);
}

void tl_run_step(tl_step_world *world, tl_id avatar, const tl_state *input, int64_t tick, uint64_t sequence) {
  world->has_side_effects = false;
  begin(world, avatar, tick, true, sequence);
  call(world, world->functions.step, world->functions.step_context, input);
  for (uint32_t i = 0; i < world->late_spawns.count; i++)
    for (tl_late_spawn late = world->late_spawns.items[i]; late.tick < world->open_tick; late.tick++)
      simulate_at(world, late.id, late.kind, late.tick);
  world->late_spawns.count = 0;
}

void tl_run_simulate(tl_step_world *world, tl_id id, const tl_kind *kind) {
  world->has_side_effects = false;
  simulate_at(world, id, kind->index, world->open_tick);
}

void tl_run_physics(tl_step_world *world) {
  const tl_simulation *simulation = &world->functions.simulation;
  if (!simulation->advance) return;
  begin(world, 0, world->open_tick, false, 0);
  simulation->advance(simulation->context, world, world->dt);
  end(world);
}

/* ---- What they may call ---- */

int64_t tl_step_tick(const tl_step_world *world) { return world->tick; }

const tl_state *tl_step_get(tl_step_world *world, tl_id id) {
  tl_state_buffer *buffer = tl_state_ring_take(world->memory, &world->states);
  return buffer ? world->ops->read(world, id, buffer) : NULL;
}

tl_status tl_step_try_get(tl_step_world *world, tl_id id, const tl_state **state, tl_error *error) {
  uint64_t failures = world->memory->failures;
  *state = tl_step_get(world, id);
  return *state || world->memory->failures == failures ? TL_OK : tl_fail_memory(error);
}

tl_status tl_step_near(tl_step_world *world, const double centre[3], double radius, const char *kind_name,
                       const tl_id **ids, size_t *count, tl_error *error) {
  const tl_kind *kind = NULL;
  if (kind_name) TL_TRY(tl_schema_require(world->schema, kind_name, &kind, error));
  if (centre && (!(radius >= 0) || !isfinite(centre[0] + centre[1] + centre[2])))
    return tl_fail(error, TL_INVALID, "near needs a finite position, and a radius that is not negative");
  world->found.count = world->ids.count = 0;
  if (!world->ops->near(world, centre, radius, kind) || !tl_reserve(world->memory, &world->ids, world->found.count))
    return tl_fail_memory(error);
  while (world->found.count) {
    tl_id id = (tl_id)tl_heap_pop(&world->found).rank;
    if (!world->ids.count || world->ids.items[world->ids.count - 1] != id) world->ids.items[world->ids.count++] = id;
  }
  *ids = world->ids.items, *count = world->ids.count;
  return TL_OK;
}

tl_status tl_step_set(tl_step_world *world, tl_id id, const tl_field_value *fields, size_t count, tl_error *error) {
  world->has_side_effects |= id != world->self;
  return world->ops->set(world, id, fields, count, error);
}

/* What a missing entity means is for the write to say, since a client need not have all that its host has. */
tl_status tl_step_set_parent(tl_step_world *world, tl_id id, tl_id parent, tl_error *error) {
  const tl_state *state = world->ops->read(world, id, world->spare_state);
  if (state && state->parent == parent) return TL_OK;
  tl_field_value fields[TL_REPARENTING_FIELDS];
  size_t count = 0;
  if (state) {
    tl_transform placed, frame = parent ? world->ops->frame(world, parent) : TL_IDENTITY;
    memcpy(placed.at, state->world_position, sizeof placed.at);
    memcpy(placed.rotation, state->world_rotation, sizeof placed.rotation);
    TL_TRY(tl_reparenting_write(tl_schema_find(world->schema, state->kind), parent, &frame, &placed, fields, &count,
                                error));
  }
  return tl_step_set(world, id, fields, count, error);
}

/* An input's spawns do not depend on the tick that it was applied on. The secret goes in twice, so that those who see
 * the id cannot work back to what caused the spawn. */
static tl_id predicted_id(tl_step_world *world) {
  uint64_t secret = world->owner ? world->ops->id_secret(world, world->owner) : 0;
  if (!secret) return 0;
  uint64_t cause = world->sequence ? world->sequence : tl_mix(world->self) + 2 * (uint64_t)world->tick + world->is_step;
  uint64_t hash = tl_mix(tl_mix(tl_mix(secret ^ cause) + world->spawn_count++) ^ secret);
  return TL_BIT(PREDICTED_ID_BITS) | tl_low_bits(hash, PREDICTED_ID_BITS);
}

tl_status tl_step_spawn(tl_step_world *world, const char *kind_name, const tl_field_value *fields, size_t count,
                        tl_id *id, tl_error *error) {
  const tl_kind *kind;
  TL_TRY(tl_schema_require(world->schema, kind_name, &kind, error));
  tl_field_value all[TL_FIELDS_MAX + 8];
  if (count > TL_FIELDS_MAX + 5) return tl_fail(error, TL_INVALID, "%s: more fields than any kind has", kind->name);
  if (!tl_reserve(world->memory, &world->late_spawns, world->late_spawns.count + 1)) return tl_fail_memory(error);
  /* The game's own values come later, and so win. */
  all[0] = (tl_field_value){"owner", tl_int((int64_t)world->owner)};
  all[1] = (tl_field_value){"layer", tl_int(world->layer)};
  tl_id made = predicted_id(world);
  size_t used = 2;
  for (size_t i = 0; i < count; i++) {
    if (!fields[i].name || strcmp(fields[i].name, "id") != 0)
      all[used++] = fields[i];
    else
      return tl_fail(error, TL_INVALID, "%s.id: a step cannot choose an id", kind->name);
  }
  world->has_side_effects = true;
  TL_TRY(world->ops->spawn(world, kind, all, used, &made, error));
  int64_t first_tick = world->tick + !world->is_step;
  if (made && first_tick < world->open_tick && world->by_kind[kind->index])
    world->late_spawns.items[world->late_spawns.count++] = (tl_late_spawn){made, kind->index, first_tick};
  if (id) *id = made;
  return TL_OK;
}

tl_status tl_step_despawn(tl_step_world *world, tl_id id, tl_error *error) {
  world->has_side_effects = true;
  return world->ops->despawn(world, id, error);
}

tl_status tl_step_play(tl_step_world *world, tl_id id, const char *state, const tl_play_options *options,
                       tl_error *error) {
  world->has_side_effects = true;
  return world->ops->play(world, id, state, options, error);
}

tl_status tl_step_send(tl_step_world *world, const char *name, const tl_field_value *fields, size_t count, tl_id about,
                       tl_error *error) {
  if (!about && !world->self) return tl_fail(error, TL_INVALID, "say which entity the event is about");
  world->has_side_effects = true;
  return world->ops->send(world, name, fields, count, about ? about : world->self, error);
}
