/* Turns a character's writes into what is shown, oldest first, as every peer does. */
#include "authority/peer_ledger.h"

static tl_ledger_side side_of(const tl_ledger *ledger, const tl_ledger_write *write) {
  const tl_ledger_member *writer = &ledger->members[write->writer];
  return (tl_ledger_side){write->state, writer->name, {write->time, write->writer, writer->priority}};
}

static bool are_same_stats(tl_peer_stats a, tl_peer_stats b) {
  if (a.count != b.count) return false;
  for (uint32_t i = 0; i < a.count; i++)
    if (a.items[i].value != b.items[i].value || strcmp(a.items[i].name, b.items[i].name) != 0) return false;
  return true;
}

static bool are_same(const tl_peer_state *a, const tl_peer_state *b) {
  if (!a || !b) return a == b;
  return a->x == b->x && a->y == b->y && !strcmp(a->state, b->state) && !strcmp(a->animation, b->animation) &&
         are_same_stats(a->game_stats, b->game_stats) && are_same_stats(a->romance_stats, b->romance_stats);
}

static tl_outcome decide(tl_ledger *ledger, const tl_ledger_side *held, const tl_ledger_side *incoming, bool is_new,
                         tl_peer_state **merged) {
  if (!tl_claims_conflict(&held->claim, &incoming->claim, ledger->window)) return TL_REPLACED;
  tl_strategy strategy = ledger->strategy;
  tl_outcome outcome = TL_KEPT;
  if (strategy == TL_BY_FUNCTION && !ledger->resolve(ledger->context, held, incoming, &outcome, merged))
    strategy = TL_BY_TIMESTAMP;
  if (strategy != TL_BY_FUNCTION)
    outcome = tl_incoming_wins(strategy, &held->claim, &incoming->claim, ledger->window) ? TL_REPLACED : TL_KEPT;
  if (!is_new) return outcome;
  ledger->counts.conflicts[strategy][outcome]++;
  if (ledger->logs_decisions)
    tl_ledger_report(ledger, (tl_peer_event){TL_PEER_EVENT_DECISION, incoming->state->id, incoming->writer,
                                             tl_outcome_names[outcome], held->writer});
  return outcome;
}

bool tl_ledger_fold(tl_ledger *ledger, tl_ledger_entry *entry, const tl_ledger_write *fresh) {
  tl_ledger_side held = {0};
  tl_peer_state *merged = NULL;
  const tl_ledger_write *leader = NULL;
  for (const tl_ledger_write *write = entry->writes; write; write = write->next) {
    if (write->is_held) continue;
    tl_ledger_side incoming = side_of(ledger, write);
    tl_peer_state *made = NULL;
    if (leader && decide(ledger, &held, &incoming, write == fresh || leader == fresh, &made) == TL_KEPT) continue;
    tl_release(merged);
    merged = made;
    held = incoming;
    leader = write;
    if (merged) held.state = merged;
  }
  bool has_changed = !entry->shown != !leader || entry->time != held.claim.time || entry->writer != held.claim.rank ||
                     !are_same(entry->merged, merged);
  tl_release(entry->merged);
  entry->merged = merged;
  entry->shown = held.state;
  entry->time = held.claim.time;
  entry->writer = (uint8_t)held.claim.rank;
  entry->version += has_changed;
  return has_changed;
}

void tl_ledger_announce(const tl_ledger *ledger, const tl_ledger_entry *entry) {
  if (!entry->shown) return;
  tl_ledger_report(
      ledger, (tl_peer_event){
                  .type = TL_PEER_EVENT_CHANGE, .id = entry->shown->id, .peer = ledger->members[entry->writer].name});
}

void tl_ledger_refold(tl_ledger *ledger) {
  ledger->must_refold = false;
  for (uint32_t i = 0; i < ledger->entries.count; i++)
    if (tl_ledger_fold(ledger, ledger->entries.items[i], NULL)) tl_ledger_announce(ledger, ledger->entries.items[i]);
}
