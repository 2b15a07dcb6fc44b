/* Spawns and writes, made on the host and in the model alike. What is secret is drawn from the secret dice. */
#include "model.h"

#define FAR_AWAY 5000.0

enum { GHOST_LAYER = 9 };

const char *const one_shots[5] = {"attack", "cast", "hit", "jump", "use"};

static dice *dice_for(const place *p, int index) {
  const kind *k = kind_of(&p->now);
  tl_audience to = k->fields[index].options.to;
  bool is_secret = to == TL_TO_HOST || (to != TL_TO_ALL && p->is_foreign && the.is_duel);
  return p->is_ghost || (is_secret && index != k->cloak) ? &the.secret : &the.dice;
}

static tl_value invent(place *p, int index, const tl_value *old) {
  const kind *k = kind_of(&p->now);
  dice *d = dice_for(p, index);
  if (index == k->team) return tl_int(p->is_foreign ? FOREIGN_TEAM : below(d, FOREIGN_TEAM));
  if (index == k->cloak) return tl_int(chance(d, 0.6) ? 0 : 1 + below(d, FULL_CLOAK));
  if (index == k->animation) return tl_int(p->base = below(d, 3));
  return invent_value(d, &k->fields[index], old);
}

/* A ghost is cloaked, perhaps on another's back, or else far away, or in a layer that no one enters. */
static void hide(dice *d, state *s) {
  if (the.has_cloaks && chance(d, 0.6)) {
    s->values[kind_of(s)->cloak] = tl_int(FULL_CLOAK);
    int parent = chance(d, 0.5) ? living_place(d) : NONE;
    if (parent != NONE && kind_of(&the.places[parent].now)->position != NONE) s->parent = parent;
  } else if (the.is_bounded && chance(d, 0.5)) {
    s->values[kind_of(s)->position].as.vector[0] += FAR_AWAY;
  } else {
    s->layer = GHOST_LAYER;
  }
}

void spawn(dice *d, int index) {
  place *p = &the.places[index];
  state *s = &p->now;
  *s = (state){.kind = p->is_ghost ? 0 : below(d, the.kind_count), .parent = NONE, .layer = chance(d, 0.1)};
  p->is_foreign = chance(d, 0.4);
  p->born = the.tick, p->shot_ends = 0, p->has_changed = true;
  memset(p->motions, 0, sizeof p->motions);
  const kind *k = kind_of(s);
  for (int i = 0; i < k->field_count; i++) s->values[i] = invent(p, i, NULL);
  if (p->is_ghost) hide(d, s);
  tl_field_value fields[FIELDS_MAX + 3] = {
      {"id", tl_int((int64_t)p->id)},
      {"layer", tl_int(s->layer)},
      {"parent", tl_int(s->parent == NONE ? 0 : (int64_t)the.places[s->parent].id)}};
  for (int i = 0; i < k->field_count; i++) fields[3 + i] = (tl_field_value){k->fields[i].name, s->values[i]};
  s->life = ++the.life_count;
  trace("spawn %d: %s, layer %u, parent %d", index, k->name, s->layer, s->parent);
  MUST(tl_host_spawn(the.host, k->name, fields, 3 + (size_t)k->field_count, NULL, &last_error));
}

/* The names go round, so that one that is lost, repeated or out of order shows. */
static void play_one_shot(place *p, int *turn) {
  static const struct {
    int state;
    double length;
  } stock[TL_COUNT(one_shots)] = {{3, 0.6}, {4, 1}, {5, 0.3}, {7, 0.8}, {9, 1}};
  if (*turn == PLAYS_MAX / 2) return;
  int which = (*turn)++ % (int)TL_COUNT(one_shots);
  p->plays[p->play_count++] = (play){the.tick, which, p->now.life, p->now.owner};
  p->shot = stock[which].state;
  p->shot_ends = the.tick + (int)llround(stock[which].length * the.tick_rate);
  trace("play %d: %s", (int)(p - the.places), one_shots[which]);
  MUST(tl_host_play(the.host, p->id, one_shots[which], NULL, &last_error));
}

static bool moves(dice *d, motion *m) {
  if (chance(d, (m->manner == RESTS ? 0.4 : 0.8) / the.tick_rate)) {
    m->manner = m->manner != RESTS && chance(d, 0.6) ? RESTS : chance(d, 0.7) ? GLIDES : TWITCHES;
    double speed = ONE_OF(d, 1, 1, 0.1, 0.002);
    for (size_t i = 0; i < TL_COUNT(m->velocity); i++) m->velocity[i] = between(d, -speed, speed);
  }
  return m->manner != RESTS;
}

void write_fields(int index) {
  place *p = &the.places[index];
  const kind *k = kind_of(&p->now);
  tl_field_value fields[FIELDS_MAX];
  size_t count = 0;
  for (int i = 0; i < k->field_count; i++) {
    const field *f = &k->fields[i];
    dice *d = dice_for(p, i);
    tl_value *value = &p->now.values[i];
    if (i == k->animation && chance(d, 0.6 / the.tick_rate))
      for (int plays = 1 + below(d, 2); plays; plays--) play_one_shot(p, &p->turns[d == &the.secret]);
    if (is_smooth(f->options.type) && moves(d, &p->motions[i])) {
      *value = move_value(d, f, *value, &p->motions[i]);
      p->has_changed = true;
      if (f->scalar != TL_QUAT && chance(d, 0.5)) {
        MUST(tl_host_set_columns(the.host, &p->id, 1, &(tl_column){f->name, value->as.vector}, 1, &last_error));
        continue;
      }
    } else if (chance(d, (is_smooth(f->options.type) ? 0.1 : 0.5) / the.tick_rate) &&
               !(p->is_ghost && (i == k->cloak || i == k->position))) {
      *value = invent(p, i, value);
      trace("set %d.%s: %" PRId64 ", count %u", index, f->name, value->integer, value->count);
    } else {
      continue;
    }
    fields[count++] = (tl_field_value){f->name, *value};
  }
  p->has_changed |= count > 0;
  if (count) MUST(tl_host_set(the.host, p->id, fields, count, &last_error));
}
