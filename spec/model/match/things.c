/* The match's entities: they move, ride one another, go out of view, die, and hand their ids on. */
#include "match.h"

#define ARENA_X 5000.0

enum { DEPTH_MAX = 2, HEIGHTS = 4 };

static void set(int index, const tl_field_value *fields, size_t count) {
  MUST(tl_host_set(the.host, id_of(index), fields, count, &last_error));
}

static void locate_thing(int index) {
  memcpy(game.things[index].at, tl_host_get(the.host, id_of(index))->world_position, sizeof game.things->at);
}

double distance_to(const viewer *v, int index) {
  const double *a = game.things[index].at, *b = game.things[v->avatar].at;
  return sqrt(tl_square(a[0] - b[0]) + tl_square(a[1] - b[1]) + tl_square(a[2] - b[2]));
}

void locate_things(void) {
  for (int index = 0; index < game.thing_count; index++) {
    if (!game.things[index].life) continue;
    const tl_state *s = tl_host_get(the.host, id_of(index));
    memcpy(game.things[index].at, s->world_position, sizeof s->world_position);
    check_space(NULL, s);
  }
  for (viewer *v = game.viewers; v != game.viewers + game.viewer_count; v++)
    for (int index = 0; index < game.thing_count; index++)
      if (!v->id || distance_to(v, index) > game.policy->reach - 1)
        game.lives[game.things[index].life].strayed |= 1U << v->index;
}

/* Where a point of the world is in a parent's space. It becomes the thing's anchor. */
static tl_value anchor_at(thing *t, const double at[3]) {
  double base[3] = {0}, rotation[4] = {0, 0, 0, 1};
  if (t->parent != NONE) MUST(tl_host_world_pose(the.host, id_of(t->parent), 0, base, rotation, &last_error));
  double yaw = 2 * atan2(rotation[2], rotation[3]), x = at[0] - base[0], y = at[1] - base[1];
  t->anchor[0] = x * cos(yaw) + y * sin(yaw), t->anchor[1] = y * cos(yaw) - x * sin(yaw);
  return tl_vec3(t->anchor[0], t->anchor[1], at[2] - base[2]);
}

static void choose_spot(dice *d, const thing *t, double at[3]) {
  double extent = t->role != PROP ? 2 : ONE_OF(d, 6, 6, 6, 6, 40, 150);
  at[0] = ARENA_X + between(d, -extent, extent), at[1] = between(d, -extent, extent);
  at[2] = game.lives[t->life].height;
}

static bool has_riders(int index) {
  for (int i = 0; i < game.thing_count; i++)
    if (game.things[i].life && game.things[i].parent == index) return true;
  return false;
}

static bool may_ride(int index, int parent) {
  int depth = has_riders(index);
  if (!game.things[parent].life) return false;
  for (int above = parent; above != NONE; above = game.things[above].parent)
    if (above == index || ++depth > DEPTH_MAX) return false;
  return true;
}

static void mount(int index, int parent) {
  thing *t = &game.things[index];
  if (!t->life || parent == t->parent || (parent != NONE && !may_ride(index, parent))) return;
  locate_thing(index);
  t->parent = parent;
  counted.mounts++;
  trace("%d rides %d", index, parent);
  tl_field_value fields[] = {{"stamp", tl_int(t->mounted = ++t->stamp)},
                             {"parent", tl_int((int64_t)id_of(parent))},
                             {"position", anchor_at(t, t->at)}};
  if (asked.turns) MUST(tl_host_set_parent(the.host, id_of(index), id_of(parent), &last_error));
  set(index, fields, asked.turns ? 1 : TL_COUNT(fields));
}

static void bring_to_life(int index, tl_client_id owner) {
  dice *d = &the.dice;
  thing *t = &game.things[index];
  if (game.life_count == LIVES_MAX - 1) return;
  life *l = &game.lives[t->life = ++game.life_count];
  *l = (life){.thing = index, .height = HEIGHT_STEP * (1 + below(d, HEIGHTS)), .health = 100};
  l->is_heavy = t->role == PROP && !game.has_floods && game.budget >= 32000 && chance(d, 0.05);
  int parent = below(d, game.thing_count);
  t->parent = t->role == PROP && chance(d, 0.2) && may_ride(index, parent) ? parent : NONE;
  t->twitches = chance(d, 0.4);
  choose_spot(d, t, t->at);
  tl_field_value fields[] = {{"id", tl_int((int64_t)id_of(index))},
                             {"owner", tl_int((int64_t)owner)},
                             {"parent", tl_int((int64_t)id_of(t->parent))},
                             {"position", anchor_at(t, t->at)},
                             {"life", tl_int(t->life)},
                             {"stamp", tl_int(++t->stamp)},
                             {"health", tl_int(l->health)},
                             {"text", invent_text(d, l->is_heavy ? LARGE_BYTES : 0)}};
  trace("spawn %d: life %d, height %g, on %d%s", index, t->life, l->height, t->parent, l->is_heavy ? ", heavy" : "");
  tl_id id;
  MUST(tl_host_spawn(the.host, "thing", fields, TL_COUNT(fields), &id, &last_error));
}

static void set_health(int index, int64_t health) {
  thing *t = &game.things[index];
  game.lives[t->life].health = health;
  set(index, (tl_field_value[]){{"health", tl_int(health)}, {"stamp", tl_int(++t->stamp)}}, 2);
}

/* The host leaves its riders where they are in the world. */
static void end_life(int index) {
  thing *t = &game.things[index];
  if (chance(&the.dice, 0.5)) set_health(index, 0);
  if (chance(&the.dice, 0.3)) send_about(index);
  for (int i = 0; i < game.thing_count; i++) {
    thing *rider = &game.things[i];
    if (!rider->life || rider->parent != index) continue;
    locate_thing(i);
    rider->parent = NONE;
    anchor_at(rider, rider->at);
    set(i, &(tl_field_value){"stamp", tl_int(rider->mounted = ++rider->stamp)}, 1);
  }
  trace("despawn %d: life %d, health %d", index, t->life, (int)game.lives[t->life].health);
  game.lives[t->life].is_over = true;
  t->life = 0, t->stamp++;
  MUST(tl_host_despawn(the.host, id_of(index), &last_error));
}

static void move_prop(dice *d, int index) {
  const thing *t = &game.things[index];
  bool twitches = t->twitches || game.floods >> STATE & 1;
  if (!twitches && t->life % 3 == 0) return;
  double base = t->parent == NONE ? 0 : game.lives[game.things[t->parent].life].height;
  double x = twitches ? between(d, -1, 1) : sin(the.now + index), y = twitches ? between(d, -1, 1) : 0;
  tl_field_value fields[] = {
      {"position", tl_vec3(t->anchor[0] + x, t->anchor[1] + y, game.lives[t->life].height - base)},
      {"yaw", tl_number(180 + 90 * x)}};
  set(index, fields, TL_COUNT(fields));
}

static void run_prop(dice *d, int index, double dt) {
  thing *t = &game.things[index];
  if (t->life) move_prop(d, index);
  if (t->life && chance(d, 0.04 * dt)) {
    choose_spot(d, t, t->at);
    trace("teleport %d", index);
    MUST(tl_host_teleport(the.host, id_of(index), anchor_at(t, t->at), &last_error));
  }
  if (t->life && chance(d, (t->is_pooled ? 1 : 0.04) * dt)) end_life(index);
  if (t->life || !(the.tick == 1 || chance(d, 0.3))) return;
  bring_to_life(index, 0);
  if (chance(d, 0.3)) mount(below(d, game.thing_count), index);
}

/* What the client cannot have foreseen. */
static void shove(dice *d, int index) {
  tl_value position = *tl_state_field(tl_host_get(the.host, id_of(index)), "position");
  position.as.vector[below(d, 2)] += between(d, -1.5, 1.5);
  trace("shove %d", index);
  set(index, &(tl_field_value){"position", position}, 1);
}

void move_things(void) {
  dice *d = &the.dice;
  double dt = 1 / the.tick_rate;
  for (int index = 0; index < game.thing_count; index++) {
    thing *t = &game.things[index];
    if (t->role == PROP) run_prop(d, index, dt);
    if (!t->life) continue;
    if (chance(d, dt)) set_health(index, 1 + below(d, 100));
    if (chance(d, (t->is_pooled ? 0.5 : 1.0 / game.thing_count) * dt)) send_about(index);
    if (chance(d, (t->role == PROP ? 0.08 : 0.2) * dt))
      mount(index, t->parent != NONE && chance(d, 0.6) ? NONE : below(d, game.thing_count));
    if (t->role == AVATAR && chance(d, 0.1 * dt)) shove(d, index);
  }
}

/* A crowd comes only with a budget that can carry it. */
void invent_things(void) {
  dice *d = &the.dice;
  game.lives = take(LIVES_MAX * sizeof *game.lives);
  game.thing_count = 2 * game.viewer_count + (game.budget >= 32000 && chance(d, 0.03) ? 80 : 4 + below(d, 7));
  for (int index = 0; index < game.thing_count; index++)
    game.things[index] = (thing){.parent = NONE, .is_pooled = index >= game.thing_count - 2};
  for (viewer *v = game.viewers; v != game.viewers + game.viewer_count; v++) {
    game.things[v->avatar = 2 * v->index].role = AVATAR;
    game.things[v->cart = 2 * v->index + 1].role = CART;
  }
}

tl_id admit_viewer(void *context, tl_host *host, const tl_client_info *client) {
  (void)context, (void)host;
  const viewer *v = &game.viewers[*client->identity - '0'];
  bring_to_life(v->avatar, client->id);
  bring_to_life(v->cart, client->id);
  return id_of(v->avatar);
}
