/* What only the host does, and so no client can foresee. */
#include "skirmish.h"

static tl_value any_spot(void) {
  double x = between(&the.dice, -4, 4);
  return tl_vec3(x, between(&the.dice, -4, 4), 0);
}

static tl_id put(const char *kind_name) {
  tl_id id = 0;
  MUST(tl_host_spawn(the.host, kind_name, FIELDS({"position", any_spot()}), &id, &last_error));
  return id;
}

void set_the_field(void) {
  fight.crate_count = 1 + below(&the.dice, CRATES_MAX);
  for (int i = 0; i < fight.crate_count; i++) fight.crates[i] = put("crate");
  for (int i = 0; i < RAFTS; i++) fight.rafts[i] = put("raft");
}

tl_id admit_fighter(void *context, tl_host *host, const tl_client_info *client) {
  (void)context;
  fighter *f = &fight.fighters[player_named(client->identity)->index];
  if (f->avatar) fail("connection", "player %d joins twice", f->index);
  player_of(f)->id = client->id;
  f->avatar = put("walker");
  f->is_filled = fight.fills, f->unfilled = the.tick - 1;
  trace("player %d joins with avatar %" PRIu64, f->index, f->avatar);
  MUST(tl_host_set(host, f->avatar, FIELDS({"maker", tl_int(f->index)}), &last_error));
  return f->avatar;
}

/* A bolt hits something, or its fuse burns for longer. */
static void touch_bolt(dice *d, const fighter *f) {
  const tl_state *bolt = tl_host_get(the.host, f->deeds[f->throws][BOLT].made);
  if (!bolt) return;
  tl_id id = bolt->id;
  int64_t delay = (int64_t)(ONE_OF(d, 0, 0, 0.1, 0.6) * the.tick_rate);
  trace("bolt %" PRIu64 " has its fuse changed by %" PRId64 ", or with 0 is gone", id, delay);
  if (delay)
    MUST(tl_host_set(the.host, id, FIELDS({"fuse", tl_int(count_in(bolt, "fuse") + delay)}), &last_error));
  else
    MUST(tl_host_despawn(the.host, id, &last_error));
}

static void touch_crate(dice *d) {
  tl_id *id = &fight.crates[below(d, fight.crate_count)];
  trace("crate %" PRIu64 " is moved or replaced", *id);
  if (chance(d, 0.5)) return (void)MUST(tl_host_teleport(the.host, *id, any_spot(), &last_error));
  MUST(tl_host_despawn(the.host, *id, &last_error));
  if (chance(d, 0.5))
    *id = put("crate");
  else
    MUST(tl_host_spawn(the.host, "crate", FIELDS({"id", tl_int((int64_t)*id)}, {"position", any_spot()}), id,
                       &last_error));
}

void interfere(void *context, tl_host *host, double dt) {
  (void)context;
  dice *d = &the.dice;
  if (the.is_healing) return;
  if (chance(d, 0.3 * dt)) touch_crate(d);
  for (const fighter *f = fight.fighters; f != fight.fighters + fight.fighter_count; f++) {
    if (!f->avatar) continue;
    if (chance(d, 0.5 * dt)) touch_bolt(d, f);
    if (chance(d, 0.2 * dt)) MUST(tl_host_teleport(host, f->avatar, any_spot(), &last_error));
    if (chance(d, 0.3 * dt))
      MUST(tl_host_set(host, f->avatar, FIELDS({"jammed", tl_bool(chance(d, 0.3))}), &last_error));
  }
}
