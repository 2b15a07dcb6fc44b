/* Resolves conflicts: turns a character's writes into the state that is shown, the same way on every peer. For each
 * field, the writers' latest changes are compared in turn, oldest first. A policy function for the whole kind does the
 * same with their latest writes. */
#include "peer/ledger.h"

const char *const tl_character_field_names[] = {"position", "animation", "state", "stats", "romance"};

static bool are_same_stats(tl_peer_stats a, tl_peer_stats b) {
  if (a.count != b.count) return false;
  for (uint32_t i = 0; a.items != b.items && i < a.count; i++)
    if (a.items[i].value != b.items[i].value || strcmp(a.items[i].name, b.items[i].name) != 0) return false;
  return true;
}

unsigned tl_character_differences(const tl_peer_state *a, const tl_peer_state *b) {
  return (unsigned)(a->x != b->x || a->y != b->y) << TL_CHARACTER_POSITION |
         (unsigned)(strcmp(a->animation, b->animation) != 0) << TL_CHARACTER_ANIMATION |
         (unsigned)(strcmp(a->state, b->state) != 0) << TL_CHARACTER_STATE |
         (unsigned)!are_same_stats(a->game_stats, b->game_stats) << TL_CHARACTER_STATS |
         (unsigned)!are_same_stats(a->romance_stats, b->romance_stats) << TL_CHARACTER_ROMANCE;
}

/* Copies one field. `to` then points into `from`. */
static void borrow_field(tl_peer_state *to, const tl_peer_state *from, int field) {
  switch (field) {
    case TL_CHARACTER_POSITION: to->x = from->x, to->y = from->y; break;
    case TL_CHARACTER_ANIMATION: to->animation = from->animation; break;
    case TL_CHARACTER_STATE: to->state = from->state; break;
    case TL_CHARACTER_STATS: to->game_stats = from->game_stats; break;
    default: to->romance_stats = from->romance_stats;
  }
}

typedef struct resolver {
  tl_ledger *ledger;
  const tl_ledger_entry *entry;
  tl_ledger_contribution added;
  uint64_t reported[TL_OUTCOMES]; /* a bit for each pair of writers */
  tl_peer_state state;            /* borrows from the writes, and from `merged` */
  tl_peer_state *merged[TL_CHARACTER_FIELDS + 1];
  tl_claim last; /* the latest of the writes that have a part in `state` */
} resolver;

static bool is_later(const tl_claim *a, const tl_claim *b) {
  return a->time != b->time ? a->time > b->time : a->rank > b->rank;
}

static void note_contributor(resolver *self, tl_claim claim) {
  if (is_later(&claim, &self->last)) self->last = claim;
}

static bool has_own_strategy(const tl_ledger *ledger, int field) {
  return field != TL_CHARACTER_WHOLE && ledger->named_fields & TL_BIT(field);
}

/* Lists each writer's latest change of the field, oldest first, and returns how many there are. */
static size_t list_sides(const resolver *self, int field, tl_ledger_side sides[TL_PEERS_MAX]) {
  const tl_ledger_write *latest[TL_PEERS_MAX] = {0};
  uint8_t writers = 0;
  for (const tl_ledger_write *write = self->entry->writes; write; write = write->next) {
    const tl_ledger_write *other = latest[write->writer];
    int64_t date = tl_ledger_time_of(write, field);
    if (field == TL_CHARACTER_WHOLE && write->has_expired) continue;
    if (write->is_held || date == TL_LEDGER_NEVER || (other && tl_ledger_time_of(other, field) > date)) continue;
    latest[write->writer] = write;
    writers |= (uint8_t)TL_BIT(write->writer);
  }
  size_t count = 0;
  TL_EACH_BIT (rank, writers) {
    const tl_ledger_member *writer = &self->ledger->members[rank];
    tl_ledger_side side = {
        latest[rank]->state, writer->name, {tl_ledger_time_of(latest[rank], field), rank, writer->priority}};
    size_t at = count++;
    for (; at && is_later(&sides[at - 1].claim, &side.claim); at--) sides[at] = sides[at - 1];
    sides[at] = side;
  }
  return count;
}

/* Counts and logs a decision. The fields that share the kind's strategy count as one decision between two writers. */
static void report(resolver *self, int field, const tl_ledger_side *held, const tl_ledger_side *incoming,
                   tl_strategy strategy, tl_outcome outcome) {
  tl_ledger *ledger = self->ledger;
  bool is_new = field == TL_CHARACTER_WHOLE ? self->added.is_latest : self->added.fields & TL_BIT(field);
  if (!is_new || (held->claim.rank != self->added.writer && incoming->claim.rank != self->added.writer)) return;
  if (!has_own_strategy(ledger, field)) {
    uint64_t pair = TL_BIT(held->claim.rank * TL_PEERS_MAX + incoming->claim.rank);
    if (self->reported[outcome] & pair) return;
    self->reported[outcome] |= pair;
  }
  ledger->counts.conflicts[strategy][outcome]++;
  if (ledger->logs_decisions)
    tl_ledger_report(ledger, (tl_peer_event){TL_PEER_EVENT_DECISION, incoming->state->id, incoming->writer,
                                             tl_outcome_names[outcome], held->writer,
                                             has_own_strategy(ledger, field) ? tl_character_field_names[field] : NULL});
}

static tl_outcome decide(resolver *self, int field, const tl_ledger_side *held, const tl_ledger_side *incoming,
                         tl_peer_state **merged) {
  TL_ASSERT(!is_later(&held->claim, &incoming->claim));
  tl_ledger *ledger = self->ledger;
  if (!tl_claims_conflict(&held->claim, &incoming->claim, ledger->window)) return TL_REPLACED;
  tl_strategy strategy = has_own_strategy(ledger, field) ? ledger->field_strategies[field] : ledger->strategy;
  tl_outcome outcome = TL_KEPT;
  if (strategy == TL_BY_FUNCTION && !ledger->resolve(ledger->context, field, held, incoming, &outcome, merged))
    strategy = TL_BY_TIMESTAMP;
  if (strategy != TL_BY_FUNCTION)
    outcome = tl_incoming_wins(strategy, &held->claim, &incoming->claim, ledger->window) ? TL_REPLACED : TL_KEPT;
  report(self, field, held, incoming, strategy, outcome);
  return outcome;
}

static void resolve_field(resolver *self, int field) {
  TL_ASSERT(field >= TL_CHARACTER_WHOLE && field < TL_CHARACTER_FIELDS);
  tl_ledger_side sides[TL_PEERS_MAX];
  size_t count = list_sides(self, field, sides);
  if (!count) return;
  TL_ASSERT(count <= self->ledger->member_count);
  tl_ledger_side held = sides[0];
  tl_peer_state **merged = &self->merged[field - TL_CHARACTER_WHOLE];
  for (size_t i = 1; i < count; i++) {
    tl_peer_state *made = NULL;
    if (decide(self, field, &held, &sides[i], &made) == TL_KEPT) continue;
    tl_release(*merged);
    *merged = made;
    held = sides[i];
    if (made) held.state = made;
  }
  note_contributor(self, held.claim);
  if (field == TL_CHARACTER_WHOLE)
    self->state = *held.state;
  else
    borrow_field(&self->state, held.state, field);
}

static bool changes_nothing(const tl_ledger_write *write) {
  for (int field = 0; field < TL_CHARACTER_FIELDS; field++)
    if (write->changed[field] == write->time) return false;
  return true;
}

static void resolve_fields(resolver *self) {
  bool is_whole = self->ledger->strategy == TL_BY_FUNCTION;
  if (is_whole) resolve_field(self, TL_CHARACTER_WHOLE);
  for (int field = 0; field < TL_CHARACTER_FIELDS; field++)
    if (!is_whole || has_own_strategy(self->ledger, field)) resolve_field(self, field);
  for (const tl_ledger_write *write = self->entry->writes; write && !is_whole; write = write->next)
    if (!write->is_held && changes_nothing(write))
      note_contributor(self, (tl_claim){.time = write->time, .rank = write->writer});
}

/* Returns the write whose state equals the result. If there is none, returns NULL and leaves a copy in `merged`. */
static const tl_ledger_write *combine(resolver *self, const tl_ledger_write *newest, tl_peer_state **merged) {
  self->state = *newest->state; /* for a field that has no change on record */
  resolve_fields(self);
  const tl_ledger_write *shown = self->entry->writes;
  while (shown && (shown->time != self->last.time || shown->writer != self->last.rank)) shown = shown->next;
  if (shown && tl_character_differences(shown->state, &self->state)) shown = NULL;
  if (!shown && tl_peer_state_copy(&self->ledger->memory, &self->state, merged)) {
    self->ledger->must_resolve = true;
    shown = newest;
  }
  for (size_t i = 0; i < TL_COUNT(self->merged); i++) tl_release(self->merged[i]);
  return shown;
}

bool tl_ledger_resolve(tl_ledger *ledger, tl_ledger_entry *entry, tl_ledger_contribution added) {
  const tl_ledger_write *shown = NULL;
  size_t count = 0;
  for (const tl_ledger_write *write = entry->writes; write; write = write->next)
    if (!write->is_held) shown = write, count++;
  tl_peer_state *merged = NULL;
  tl_claim last = {0};
  if (count > 1) {
    resolver self = {.ledger = ledger, .entry = entry, .added = added, .last.time = TL_LEDGER_NEVER};
    shown = combine(&self, shown, &merged);
    last = self.last;
  }
  if (shown) last = (tl_claim){.time = shown->time, .rank = shown->writer};
  bool has_changed = !entry->shown != !count || entry->time != last.time || entry->writer != last.rank ||
                     !entry->merged != !merged || (merged && tl_character_differences(entry->merged, merged));
  tl_release(entry->merged);
  entry->merged = merged;
  entry->shown = shown ? shown->state : merged;
  entry->time = last.time;
  entry->writer = (uint8_t)last.rank;
  entry->version += has_changed;
  return has_changed;
}

void tl_ledger_report_change(const tl_ledger *ledger, const tl_ledger_entry *entry) {
  if (!entry->shown) return;
  tl_ledger_report(
      ledger, (tl_peer_event){
                  .type = TL_PEER_EVENT_CHANGE, .id = entry->shown->id, .peer = ledger->members[entry->writer].name});
}

void tl_ledger_resolve_all(tl_ledger *ledger) {
  ledger->must_resolve = false;
  for (uint32_t i = 0; i < ledger->entries.count; i++) {
    tl_ledger_entry *entry = ledger->entries.items[i];
    if (tl_ledger_resolve(ledger, entry, (tl_ledger_contribution){0})) tl_ledger_report_change(ledger, entry);
  }
}
