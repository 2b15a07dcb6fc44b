/* Once the links are calm and the players rest, a client draws the host's entities and no others, as the host has them.
 * The rafts turn for ever, so each predicted tick of theirs is held against the host's. */
#include "skirmish.h"

void check_raft(const fighter *f, const tl_state *raft) {
  int64_t unturned = tl_step_tick(raft->world) - count_in(raft, "turns");
  if (!f) fight.unturned = unturned;
  counted.turns += f != NULL;
  if (unturned != fight.unturned && fight.is_settled)
    fail("calm", "player %d predicts a raft that is %" PRId64 " ticks behind", f->index, unturned - fight.unturned);
}

static bool is_same(const tl_value *a, const tl_value *b) {
  if (a->type == TL_VALUE_BYTES)
    return a->count == b->count && (!a->count || !memcmp(a->as.bytes, b->as.bytes, a->count));
  unsigned width = a->type == TL_VALUE_VECTOR ? a->count : a->type == TL_VALUE_NUMBER;
  for (unsigned i = 0; i < width; i++)
    if (fabs(a->as.vector[i] - b->as.vector[i]) > 1e-4) return false;
  return width || a->integer == b->integer;
}

/* The name of what differs, or NULL. A count of steps never rests. */
static const char *difference(const tl_state *drawn, const tl_state *truth) {
  if (!truth) return "existence";
  if (drawn->parent != truth->parent) return "parent";
  for (uint32_t i = 0; i < drawn->field_count && strcmp(drawn->kind, "raft") != 0; i++) {
    const char *name = drawn->fields[i].name;
    if (strcmp(name, "steps") != 0 && !is_same(&drawn->fields[i].value, tl_state_field(truth, name))) return name;
  }
  return NULL;
}

/* A link that was bad may take long to carry what piled up. No bolt outlives the last throw by much. */
bool has_caught_up(const fighter *f) {
  tl_client *client = player_of(f)->client;
  size_t count;
  become(player_of(f));
  const tl_id *ids = tl_client_entities(client, true, &count);
  for (size_t i = 0; i < count; i++)
    if (!strcmp(tl_client_sample(client, ids[i])->kind, "bolt")) return false;
  return count && tl_client_statistics(client)->connection == TL_CONNECTED && !unheard_by(f).deed;
}

void check_agreement(fighter *f) {
  tl_client *client = player_of(f)->client;
  size_t count, shown = 0;
  become(player_of(f));
  const tl_id *ids = tl_client_entities(client, true, &count);
  for (size_t i = 0; i < count; i++) {
    const char *what = difference(tl_client_sample(client, ids[i]), tl_host_get(the.host, ids[i]));
    if (what) fail("calm", "player %d draws %" PRIu64 " with the wrong %s", f->index, ids[i], what);
  }
  for (int i = 0; i < f->sighting_count; i++) shown += f->sightings[i].is_shown;
  size_t all = tl_host_statistics(the.host)->entities;
  if (shown != count || (fight.has_view ? !tl_client_sample(client, f->avatar) : count != all))
    fail("calm", "player %d draws %zu entities and is told of %zu, and the host has %zu", f->index, count, shown, all);
  for (int throw = 1; throw <= f->throws; throw ++)
    for (const deed *d = f->deeds[throw]; d != f->deeds[throw] + STAGES; d++)
      counted.withdrawn += d->foreseen && d->foreseen != d->made;
  uint64_t corrections = tl_client_statistics(client)->corrections;
  counted.corrections += corrections;
  if (corrections != f->corrections) fail("calm", "player %d is still being corrected", f->index);
}
