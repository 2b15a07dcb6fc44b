/* Holds what the host and its clients give out against the model's history. Only the tick of a state, and whether it
 * is moving or came apart, is taken from inside the client. */
#include "client/client.h"
#include "model.h"

typedef struct state_buffer {
  likeness how;
  const player *p;
  bool is_drawn, is_final;
  int tick;
} state_buffer;

static const tl_replica *replica_of(const state_buffer *r, tl_id id) {
  const tl_replica *replica = tl_replica_find(r->p->client, id);
  while (replica && r->is_drawn && !replica->is_announced) replica = replica->earlier;
  return replica;
}

static const moment *moment_at(int64_t tick, int index) {
  return &the.history[tick >= 0 && tick <= the.tick ? tick : 0][index];
}

static uint32_t life_at(int64_t tick, int index) {
  const state *s = moment_at(tick, index)->state;
  return s ? s->life : 0;
}

/* An entity's last values are dated at its despawn. */
static bool is_last(const tl_replica *replica, const tl_keyframe *key, int index) {
  return moment_at(key->tick, index)->last && replica->began < key->tick;
}

static uint32_t life_of(const tl_replica *replica, int index) {
  const tl_keyframe *key = tl_node_keyframe(replica->newest);
  return life_at(key->tick - (moment_at(key->tick, index)->last && replica->born != key->tick), index);
}

/* It is listed, but the host no longer tells of it. */
static bool is_frozen(const player *p, const tl_replica *replica) {
  int index = place_of(replica->id);
  for (int64_t tick = tl_node_keyframe(replica->newest)->tick; tick <= the.tick; tick++)
    if (moment_at(tick, index)->may_freeze >> p->index & 1 && life_at(tick - 1, index) == life_of(replica, index))
      return true;
  return false;
}

/* A ref may read as nil until all has come, but never as another entity that has the id, unless that one is kept. */
static bool judge_ref(const likeness *how, tl_id read, tl_id written) {
  const state_buffer *r = (const state_buffer *)how;
  const tl_replica *target = written ? replica_of(r, written) : NULL;
  if (!read) return !r->is_final || !target || target->ended != INT64_MAX || is_frozen(r->p, target);
  int index = place_of(read);
  if (read == written && target && is_frozen(r->p, target)) return true;
  return read == written && target && life_of(target, index) == life_at(r->tick, index);
}

static tl_id parent_id(const state *s) { return s->parent == NONE ? 0 : the.places[s->parent].id; }

void check_host(void) {
  for (int index = the.tick % 4; index < the.place_count; index += 4) {
    const state *s = the.history[the.tick][index].state;
    const tl_state *read = tl_host_get(the.host, the.places[index].id);
    if (!read != !s || (s && (read->owner != s->owner || read->parent != parent_id(s) || read->layer != s->layer)))
      return fail("host", "entity %d has the wrong life, owner, parent or layer", index);
    if (s) check_pose(index, read, "the host");
    for (int i = 0; s && i < kind_of(s)->field_count; i++) {
      const field *f = &kind_of(s)->fields[i];
      const tl_value *value = tl_state_field(read, f->name);
      if (!value || !is_like(f, value, &s->values[i], &(likeness){0}))
        return fail("host", "entity %d has a %s that was not written", index, f->name);
    }
  }
}

/* A large value travels on its own, so it may be from any tick of this life on which the player could see it. */
static bool was_ever(state_buffer r, int index, uint32_t life, int which, const tl_value *value) {
  for (r.tick = the.tick; r.tick > 0; r.tick--) {
    const moment *m = moment_at(r.tick, index);
    const state *s = m->last && m->last->life == life ? m->last : m->state;
    if (!s || s->life != life) continue;
    const field *f = &kind_of(s)->fields[which];
    unsigned sight = moment_at(r.tick - (s == m->last), index)->sight[r.p->index];
    if (is_in_audience(f, sight) && is_like(f, value, &s->values[which], &r.how)) return true;
  }
  return false;
}

/* What is drawn lies between keyframes, and a glide runs on from one, so the keyframe answers for both. */
static bool is_true_motion(state_buffer r, const field *f, const tl_kind *k, const tl_keyframe *key, tl_value value,
                           const tl_value *written) {
  int which = tl_kind_find(k, f->name);
  const tl_field *laid = &k->fields.items[which];
  tl_mode mode = (tl_mode)tl_keyframe_forms(key, k)[which].mode;
  for (unsigned i = 0; i < f->width; i++) {
    if (!isfinite(value.as.vector[i])) return false;
    if (r.is_drawn || mode == TL_GLIDING)
      value.as.vector[i] = (double)key->lanes[laid->lane + i].number / laid->per_unit;
  }
  r.how.slack = mode == TL_RESTING ? 0 : f->tolerance + 1e-9;
  return is_like(f, &value, written, &r.how);
}

/* They go to those who saw it last, less what was written for a new owner or team. Smooth fields stay as they were. */
static void check_last_values(state_buffer r, int index, const tl_replica *replica, const tl_keyframe *key,
                              const tl_state *read) {
  const moment *before = moment_at(r.tick - 1, index);
  const state *s = moment_at(r.tick, index)->last;
  const kind *k = kind_of(s);
  int who = r.p->index;
  unsigned sight = before->sight[who];
  if (!sight) return fail("sight", "player %d has the last values of entity %d, which was hidden", who, index);
  if (s->owner != before->state->owner) sight &= ~(unsigned)AS_OWNER;
  if (k->team != NONE && s->values[k->team].integer != before->state->values[k->team].integer)
    sight &= ~(unsigned)AS_TEAM;
  for (int i = 0; i < k->field_count; i++) {
    const field *f = &k->fields[i];
    const tl_value *value = tl_state_field(read, f->name);
    if (value && !is_in_audience(f, sight))
      return fail("audience", "player %d has the last value of %d.%s", who, index, f->name);
    if (!value || is_smooth(f->options.type) || i == k->animation) continue;
    if (key->apart >> tl_kind_find(replica->kind, f->name) & 1 ? !was_ever(r, index, s->life, i, value)
                                                               : !is_like(f, value, &s->values[i], &r.how))
      return fail(f->scalar == TL_REF ? "ref" : "state", "player %d has a wrong last value of %d.%s", who, index,
                  f->name);
  }
}

/* What comes to rest as it is frozen holds the values that were last sent, under the date of that tick. */
static void check_frozen(state_buffer r, int index, const tl_state *read) {
  const state *s = moment_at(r.tick - 1, index)->state;
  for (int i = 0; i < kind_of(s)->field_count; i++) {
    const field *f = &kind_of(s)->fields[i];
    const tl_value *value = tl_state_field(read, f->name);
    if (value && !is_smooth(f->options.type) && !was_ever(r, index, s->life, i, value))
      return fail("state", "player %d keeps a %d.%s that it never saw", r.p->index, index, f->name);
  }
}

static void check_state(state_buffer r, tl_id id) {
  int index = place_of(id), who = r.p->index;
  const tl_replica *replica = replica_of(&r, id);
  const tl_state *read = (r.is_drawn ? tl_client_sample : tl_client_get)(r.p->client, id);
  if (index == NONE || !read) return fail("state", "player %d lists an entity %" PRIu64 " that is not", who, id);
  const tl_keyframe *key =
      tl_node_keyframe(r.is_drawn ? tl_replica_node_at(replica, r.p->client->playback.tick) : replica->newest);
  const moment *m = moment_at(r.tick = (int)key->tick, index);
  const state *s = m->state;
  counted.states++;
  if (m->may_freeze >> who & 1 && tl_keyframe_is_still(key, replica->kind) && replica->born != key->tick &&
      !(is_last(replica, key, index) && replica->ended == key->tick))
    return check_frozen(r, index, read);
  if (is_last(replica, key, index)) return check_last_values(r, index, replica, key, read);
  /* While the game is not shown its parent, a child has none, and its pose is the world's. */
  bool is_detached = s && parent_id(s) && !read->parent;
  if (!s || strcmp(read->kind, kind_of(s)->name) != 0 || read->owner != s->owner ||
      (is_detached ? key->parent : read->parent) != parent_id(s))
    return fail("state", "player %d has entity %d as of tick %d with the wrong life, owner or parent", who, index,
                r.tick);
  if (!m->sight[who])
    return fail("sight", "player %d has entity %d as of tick %d, when it was hidden", who, index, r.tick);
  for (int i = 0; i < kind_of(s)->field_count; i++) {
    const field *f = &kind_of(s)->fields[i];
    const tl_value *value = tl_state_field(read, f->name);
    bool is_apart = key->apart && key->apart >> tl_kind_find(replica->kind, f->name) & 1;
    if (value ? !is_in_audience(f, m->sight[who]) : is_in_audience(f, m->sight[who]) && !is_apart)
      return fail("audience", "player %d %s %d.%s as of tick %d", who, value ? "has" : "lacks", index, f->name, r.tick);
    if (is_detached && (i == kind_of(s)->position || i == kind_of(s)->facing)) continue;
    if (value && !(is_apart                     ? was_ever(r, index, s->life, i, value)
                   : is_smooth(f->options.type) ? is_true_motion(r, f, replica->kind, key, *value, &s->values[i])
                                                : is_like(f, value, &s->values[i], &r.how)))
      return fail(f->scalar == TL_REF ? "ref" : "state", "player %d %s a %d.%s that the host did not have on tick %d%s",
                  who, r.is_drawn ? "draws" : "has", index, f->name, r.tick, is_apart ? " or any other" : "");
  }
}

void check_held(player *p) {
  for (int is_drawn = 0; is_drawn < 2; is_drawn++) {
    size_t count;
    const tl_id *ids = tl_client_entities(p->client, is_drawn, &count);
    for (size_t i = 0; i < count; i++) check_state((state_buffer){{0, judge_ref}, p, .is_drawn = is_drawn}, ids[i]);
  }
}

/* Returns the name of what differs from the host's present state, or NULL. */
static const char *find_difference(const player *p, int index, bool is_drawn) {
  const moment *m = moment_at(the.tick, index);
  const state *s = m->state;
  const tl_state *read = (is_drawn ? tl_client_sample : tl_client_get)(p->client, the.places[index].id);
  if (!read) return p->bonds[index].due_since ? "absence" : NULL;
  state_buffer r = {{0, judge_ref}, p, is_drawn, true, the.tick};
  if (!p->bonds[index].due_since && is_frozen(p, replica_of(&r, read->id)) &&
      may_keep(p, read->kind, read->world_position))
    return counted.kept++, NULL;
  if (!m->sight[p->index] || life_of(replica_of(&r, read->id), index) != s->life) return "presence";
  if (read->owner != s->owner || read->parent != parent_id(s)) return "owner or parent";
  const tl_state *truth = tl_host_get(the.host, read->id);
  for (int i = 0; i < kind_of(s)->field_count; i++) {
    field exact = kind_of(s)->fields[i];
    const tl_value *value = tl_state_field(read, exact.name);
    if (!is_drawn) exact.options.step = 0;
    if (!value != !is_in_audience(&exact, m->sight[p->index]) ||
        (value && !is_like(&exact, value, tl_state_field(truth, exact.name), &r.how)))
      return kind_of(s)->fields[i].name;
  }
  return NULL;
}

bool has_converged(player *p, bool complains) {
  const tl_client_stats *stats = tl_client_statistics(p->client);
  if (stats->connection != TL_CONNECTED || stats->id != p->id) {
    if (complains) fail("healing", "player %d is not connected", p->index);
    return false;
  }
  for (int i = 0; i < 2 * the.place_count; i++) {
    const char *difference = find_difference(p, i / 2, i % 2);
    if (difference && complains)
      fail("healing", "player %d %s entity %d wrong: %s", p->index, i % 2 ? "draws" : "has", i / 2, difference);
    if (difference) return false;
  }
  return true;
}
