/* What the game does on each tick, beside writing fields. */
#include "model.h"

#define RELOAD_GAP_SECONDS 0.6

int place_of(tl_id id) {
  int index = (int)(id % 1024) - 1;
  return index >= 0 && index < the.place_count && the.places[index].id == id ? index : NONE;
}

int living_place(dice *d) {
  int index = below(d, public_places());
  return the.places[index].now.life ? index : NONE;
}

static bool has_position(int index) { return index != NONE && kind_of(&the.places[index].now)->position != NONE; }

static void set_reserved(int index, const char *name, uint64_t value) {
  the.places[index].has_changed = true;
  trace("set %d.%s: %" PRIu64, index, name, value);
  MUST(tl_host_set(the.host, the.places[index].id, &(tl_field_value){name, tl_int((int64_t)value)}, 1, &last_error));
}

static void pass_layer_down(int index) {
  for (int child = 0; child < the.place_count; child++) {
    place *p = &the.places[child];
    if (!p->now.life || p->now.parent != index) continue;
    p->now.layer = the.places[index].now.layer, p->has_changed = true;
    pass_layer_down(child);
  }
}

static void despawn(int index) {
  int orphans[PLACES_MAX], orphan_count = 0;
  trace("despawn %d", index);
  for (place *p = the.places; p != the.places + the.place_count; p++) {
    const kind *k = kind_of(&p->now);
    for (int i = 0; p->now.life && i < k->field_count; i++)
      if (k->fields[i].scalar == TL_REF) p->has_changed |= drop_refs(&p->now.values[i], the.places[index].id);
    for (int i = 0; p->last.life && i < kind_of(&p->last)->field_count; i++)
      if (kind_of(&p->last)->fields[i].scalar == TL_REF) drop_refs(&p->last.values[i], the.places[index].id);
    if (p->now.life && p->now.parent == index) orphan(orphans[orphan_count++] = (int)(p - the.places));
  }
  for (int i = 0; i < the.player_count; i++)
    if (the.players[i].avatar == index) the.players[i].avatar = NONE;
  if (the.places[index].born != the.tick) the.places[index].last = the.places[index].now;
  the.places[index].now.life = 0;
  MUST(tl_host_despawn(the.host, the.places[index].id, &last_error));
  while (orphan_count) check_orphan(orphans[--orphan_count]);
}

static void teleport(dice *d, int index) {
  place *p = &the.places[index];
  *p->now.values = invent_value(d, kind_of(&p->now)->fields, NULL), p->has_changed = true;
  trace("teleport %d", index);
  MUST(tl_host_teleport(the.host, p->id, *p->now.values, &last_error));
}

static void mount(int index, int parent) {
  int depth = 0;
  for (int above = parent; above != NONE; above = the.places[above].now.parent)
    if (above == index || ++depth > 2) return;
  the.places[index].now.parent = parent;
  set_reserved(index, "parent", parent == NONE ? 0 : the.places[parent].id);
  if (parent != NONE) pass_layer_down(parent);
}

/* The first player never owns what is foreign. */
static void transfer(dice *d, int index) {
  const player *p = &the.players[below(d, the.player_count)];
  bool is_returned = chance(d, 0.2) || (the.places[index].is_foreign && !p->index);
  set_reserved(index, "owner", the.places[index].now.owner = is_returned ? 0 : p->id);
}

static void act_on(int index) {
  place *p = &the.places[index];
  dice *d = p->is_ghost ? &the.secret : &the.dice;
  double dt = 1 / the.tick_rate;
  if (!p->now.life && (the.tick == 1 ? chance(d, 0.7) : chance(d, dt))) spawn(d, index);
  if (!p->now.life) return;
  if (p->now.parent != NONE && p->born == the.tick) pass_layer_down(p->now.parent);
  write_fields(index);
  if (chance(d, asked.is_crowd ? 0.05 * dt : 0.4 * dt)) send_event(d, index);
  if (!p->is_ghost) {
    if (chance(d, 0.15 * dt) && has_position(index)) teleport(d, index);
    if (chance(d, 0.3 * dt)) transfer(d, index);
    if (chance(d, 0.08 * dt) && has_position(index)) {
      int parent = living_place(d);
      mount(index, has_position(parent) && p->now.parent == NONE ? parent : NONE);
    }
    if (chance(d, (p->now.layer ? 0.4 : 0.04) * dt) && p->now.parent == NONE)
      set_reserved(index, "layer", p->now.layer = !p->now.layer), pass_layer_down(index);
  }
  if (!chance(d, (the.tick - p->born < 4 ? 1.5 : 0.2) * dt)) return;
  despawn(index);
  if (chance(d, 0.4)) {
    spawn(d, index);
    if (p->now.parent != NONE) pass_layer_down(p->now.parent);
  }
}

void play_tick(void *context, tl_host *host, double dt) {
  (void)context, (void)host;
  dice *d = &the.dice;
  if (the.is_healing) return;
  if (chance(d, 0.25 * dt) && (the.tick - the.reloaded) * dt > RELOAD_GAP_SECONDS) reload_policy();
  for (int index = 0; index < the.place_count; index++) act_on(index);
  if (chance(d, 2 * dt))
    for (int count = 1 + below(d, 3); count; count--) send_event(d, NONE);
  for (player *p = the.players; p != the.players + the.player_count; p++) {
    if (chance(d, (p->avatar == NONE ? 1 : 0.1) * dt) && p->id) choose_avatar(p);
    dice *own = the.is_duel && p->index ? &the.secret : d;
    if (chance(own, 0.15 * dt) && p->id) choose_viewpoint(own, p);
  }
}
