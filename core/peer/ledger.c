#include "peer/ledger.h"

#include <sodium.h>

#include "base/error.h"

/* Held writes that are kept for each writer. With only the newest kept, a busy writer whose clock is ahead would never
 * have one fall due. */
enum { HELD_MAX = 4 };

static uint64_t key_of(const tl_ledger *ledger, const char *id) {
  uint64_t key;
  crypto_shorthash((uint8_t *)&key, (const uint8_t *)id, strlen(id), ledger->hash_key);
  return key;
}

static tl_ledger_entry *entry_at(const tl_ledger *ledger, uint64_t key) {
  return (tl_ledger_entry *)(uintptr_t)tl_map_get(&ledger->index, key);
}

tl_ledger_entry *tl_ledger_find(const tl_ledger *ledger, const char *id) {
  tl_ledger_entry *entry = entry_at(ledger, key_of(ledger, id));
  return entry && !strcmp(entry->writes->state->id, id) ? entry : NULL;
}

static void drop_write(tl_ledger_write **place) {
  TL_ASSERT(*place);
  tl_ledger_write *write = *place;
  *place = write->next;
  tl_release(write->state);
  tl_release(write);
}

static void destroy_entry(tl_ledger_entry *entry) {
  while (entry->writes) drop_write(&entry->writes);
  tl_release(entry->merged);
  tl_release(entry);
}

void tl_ledger_destroy(tl_ledger *ledger) {
  for (uint32_t i = 0; i < ledger->entries.count; i++) destroy_entry(ledger->entries.items[i]);
  tl_release_all((void *)ledger->entries.items, ledger->payload.items, ledger->relayed.items, ledger->line.items);
  tl_map_destroy(&ledger->index);
  sodium_memzero(ledger, sizeof *ledger);
}

static int64_t expiry_of(const tl_ledger *ledger, int64_t time) {
  return ledger->expire_after ? time + ledger->expire_after : INT64_MAX;
}

static bool is_past_expiry(const tl_ledger *ledger, const tl_ledger_write *write) {
  return expiry_of(ledger, write->time) <= ledger->now;
}

static bool stays_shown(const tl_ledger *ledger, const tl_ledger_entry *entry) {
  for (const tl_ledger_write *write = entry->writes; write; write = write->next)
    if (!write->is_held && !is_past_expiry(ledger, write)) return true;
  return false;
}

static void schedule(tl_ledger *ledger, const tl_ledger_write *write) {
  if (write->has_expired) return;
  ledger->next_due = tl_min(ledger->next_due, write->is_held ? write->time : expiry_of(ledger, write->time));
}

/* Compares a write with its writer's other writes that apply. A whole write is superseded by any later one: it may be a
 * plain peer's second copy of a write that changed less. */
static tl_ledger_contribution contribution_of(const tl_ledger_entry *entry, const tl_ledger_write *write) {
  tl_ledger_contribution added = {write->writer, 0, true};
  for (int field = 0; field < TL_CHARACTER_FIELDS; field++)
    if (write->changed[field] != TL_LEDGER_NEVER) added.fields |= (uint8_t)TL_BIT(field);
  for (const tl_ledger_write *other = entry->writes; other; other = other->next) {
    if (other->writer != write->writer || other->time == write->time || other->is_held) continue;
    bool is_later = other->time > write->time;
    added.is_latest &= !is_later;
    for (int field = 0; field < TL_CHARACTER_FIELDS; field++)
      if (is_later ? write->is_whole || other->changed[field] >= write->changed[field]
                   : other->changed[field] > write->changed[field])
        added.fields &= (uint8_t)~TL_BIT(field);
  }
  return added;
}

static bool is_needed(const tl_ledger_entry *entry, const tl_ledger_write *write) {
  tl_ledger_contribution added = contribution_of(entry, write);
  return added.is_latest || added.fields;
}

bool tl_ledger_is_new(const tl_ledger *ledger, const tl_ledger_write *write) {
  const tl_ledger_entry *entry = tl_ledger_find(ledger, write->state->id);
  if (is_past_expiry(ledger, write) && (write->is_whole || !entry || !stays_shown(ledger, entry))) return false;
  if (!entry) return true;
  uint32_t held = 0;
  bool has_later = false;
  for (const tl_ledger_write *other = entry->writes; other; other = other->next) {
    if (other->writer != write->writer) continue;
    if (other->time == write->time) return other->is_whole && !write->is_whole;
    held += other->is_held;
    has_later |= other->time > write->time;
  }
  return is_needed(entry, write) && (write->time <= ledger->now || held < HELD_MAX || !has_later);
}

/* A write that applies drops the writes of its writer that it supersedes, and any whole copy of itself. A held write
 * may replace the last held one. */
static void drop_superseded(tl_ledger_entry *entry, const tl_ledger_write *fresh) {
  uint32_t held = 0;
  for (tl_ledger_write **place = &entry->writes; *place && !(fresh->is_held && *place == fresh);) {
    const tl_ledger_write *write = *place;
    if (write != fresh && write->writer == fresh->writer &&
        (fresh->is_held ? write->is_held && ++held == HELD_MAX
                        : write->time == fresh->time || !is_needed(entry, write)))
      drop_write(place);
    else
      place = &(*place)->next;
  }
}

/* Applies a write that has just arrived or fallen due. True if what is shown has changed. */
static bool apply_write(tl_ledger *ledger, tl_ledger_entry *entry, const tl_ledger_write *fresh) {
  TL_ASSERT(!fresh->is_held);
  tl_ledger_contribution added = contribution_of(entry, fresh);
  for (const tl_ledger_write *other = entry->writes; other != fresh; other = other->next)
    for (int field = 0; field < TL_CHARACTER_FIELDS && other->writer == fresh->writer && !other->is_held; field++)
      if (other->changed[field] == fresh->changed[field]) added.fields &= (uint8_t)~TL_BIT(field);
  drop_superseded(entry, fresh);
  return tl_ledger_resolve(ledger, entry, added);
}

static tl_status entry_for(tl_ledger *ledger, const char *id, uint32_t limit, tl_ledger_entry **entry) {
  uint64_t key = key_of(ledger, id);
  if ((*entry = entry_at(ledger, key))) return strcmp((*entry)->writes->state->id, id) != 0 ? TL_LIMIT : TL_OK;
  if (ledger->entries.count >= limit) return TL_LIMIT;
  if (!tl_map_reserve(&ledger->memory, &ledger->index, 1) ||
      !tl_reserve(&ledger->memory, &ledger->entries, ledger->entries.count + 1) ||
      !(*entry = tl_allocate(&ledger->memory, sizeof **entry)))
    return TL_NO_MEMORY;
  (*entry)->key = key;
  ledger->entries.items[ledger->entries.count++] = *entry;
  tl_map_put(&ledger->memory, &ledger->index, key, (uintptr_t)*entry);
  return TL_OK;
}

static bool comes_before(const tl_ledger_write *a, const tl_ledger_write *b) {
  return a->time != b->time ? a->time < b->time : a->writer < b->writer;
}

tl_status tl_ledger_add(tl_ledger *ledger, const tl_ledger_write *write, bool is_local) {
  TL_ASSERT(write->writer < ledger->member_count && (!is_local || write->writer == ledger->self));
  tl_ledger_entry *entry = NULL;
  tl_ledger_write *fresh = tl_allocate(&ledger->memory, sizeof *fresh);
  uint32_t limit = is_local ? ledger->max_to_create : ledger->max_characters;
  tl_status status = fresh ? entry_for(ledger, write->state->id, limit, &entry) : TL_NO_MEMORY;
  if (status != TL_OK) {
    tl_release(write->state);
    tl_release(fresh);
    return status;
  }
  *fresh = *write;
  fresh->is_held = !is_local && fresh->time > ledger->now;
  fresh->has_expired = is_past_expiry(ledger, fresh);
  tl_ledger_write **place = &entry->writes;
  while (*place && comes_before(*place, fresh)) place = &(*place)->next;
  fresh->next = *place;
  *place = fresh;
  schedule(ledger, fresh);
  ledger->has_unsent |= fresh->unsent != 0;
  if (fresh->is_held)
    drop_superseded(entry, fresh);
  else if (apply_write(ledger, entry, fresh) && !is_local)
    tl_ledger_report_change(ledger, entry);
  return TL_OK;
}

/* The time for a local write: later than all that this peer has shown or written, however its clock has moved. */
static int64_t next_write_time(const tl_ledger *ledger, const tl_ledger_entry *entry) {
  int64_t time = ledger->now;
  for (const tl_ledger_write *write = entry ? entry->writes : NULL; write; write = write->next)
    if (!write->is_held || write->writer == ledger->self) time = tl_max(time, write->time + 1);
  return time;
}

/* A field that still has the value which this peer gave it keeps its time, so that the earlier write can be dropped. */
static void set_field_times(const tl_ledger_entry *entry, tl_ledger_write *write, unsigned given) {
  unsigned changed = write->is_whole         ? TL_CHARACTER_EVERY_FIELD
                     : entry && entry->shown ? tl_character_differences(entry->shown, write->state)
                                             : given;
  int64_t latest[TL_CHARACTER_FIELDS];
  for (int field = 0; field < TL_CHARACTER_FIELDS; field++)
    latest[field] = write->changed[field] = changed & TL_BIT(field) ? write->time : TL_LEDGER_NEVER;
  for (const tl_ledger_write *own = entry ? entry->writes : NULL; own; own = own->next) {
    if (own->writer != write->writer) continue;
    unsigned differences = own->state == entry->shown ? changed : tl_character_differences(own->state, write->state);
    for (int field = 0; field < TL_CHARACTER_FIELDS; field++) {
      if (own->changed[field] <= latest[field]) continue;
      latest[field] = own->changed[field];
      write->changed[field] = differences & TL_BIT(field) ? TL_LEDGER_NEVER : latest[field];
    }
  }
}

tl_status tl_ledger_set(tl_ledger *ledger, const tl_peer_state *state, unsigned given, tl_error *error) {
  const tl_ledger_entry *entry = state->id ? tl_ledger_find(ledger, state->id) : NULL;
  /* Other programs decide whole characters, so a plain peer does too unless its policy asks for more. */
  tl_ledger_write write = {.time = next_write_time(ledger, entry),
                           .writer = ledger->self,
                           .unsent = ledger->linked,
                           .is_whole = ledger->is_plain && !ledger->named_fields};
  tl_peer_state dated = *state;
  dated.updated = tl_peer_time_from(write.time);
  tl_peer_fault fault = tl_peer_state_copy(&ledger->memory, &dated, &write.state);
  if (fault == TL_PEER_NO_MEMORY) return tl_fail_memory(error);
  if (fault) return tl_fail(error, TL_INVALID, "the character cannot be shared: %s", tl_peer_fault_name(fault));
  set_field_times(entry, &write, given);
  tl_status status = tl_ledger_add(ledger, &write, true);
  if (status == TL_LIMIT) return tl_fail(error, TL_LIMIT, "max_characters is %u", ledger->max_to_create);
  return status == TL_OK ? TL_OK : tl_fail_memory(error);
}

/* While the character `is_kept`, expired changes stay: if they went one at a time, a field would fall back to a change
 * that had lost to them. True if any write is affected. */
static bool expire_writes(const tl_ledger *ledger, tl_ledger_entry *entry, bool is_kept) {
  bool has_touched = false;
  for (tl_ledger_write **place = &entry->writes; *place && is_past_expiry(ledger, *place);) {
    tl_ledger_write *write = *place;
    has_touched |= !write->has_expired || !is_kept;
    write->has_expired = true;
    if (is_kept && !write->is_whole)
      place = &write->next;
    else
      drop_write(place);
  }
  return has_touched;
}

/* Applies an entry's due writes and expires its old ones. False when nothing of the character is left. */
static bool age_entry(tl_ledger *ledger, tl_ledger_entry *entry) {
  TL_ASSERT(entry->writes);
  bool has_changed = false;
  for (tl_ledger_write *write = entry->writes; write && write->time <= ledger->now; write = write->next) {
    if (!write->is_held) continue;
    write->is_held = false;
    has_changed |= apply_write(ledger, entry, write);
  }
  bool is_kept = stays_shown(ledger, entry);
  if (entry->shown && !is_kept)
    tl_ledger_report(ledger, (tl_peer_event){.type = TL_PEER_EVENT_EXPIRE, .id = entry->shown->id});
  if (expire_writes(ledger, entry, is_kept))
    has_changed |= tl_ledger_resolve(ledger, entry, (tl_ledger_contribution){0});
  if (has_changed && entry->shown) tl_ledger_report_change(ledger, entry);
  for (const tl_ledger_write *write = entry->writes; write; write = write->next) schedule(ledger, write);
  return entry->writes != NULL;
}

void tl_ledger_advance(tl_ledger *ledger, int64_t now) {
  ledger->now = now;
  if (ledger->must_resolve) tl_ledger_resolve_all(ledger);
  if (now < ledger->next_due) return;
  ledger->next_due = INT64_MAX;
  for (uint32_t i = ledger->entries.count; i--;) {
    tl_ledger_entry *entry = ledger->entries.items[i];
    if (age_entry(ledger, entry)) continue;
    ledger->entries.items[i] = ledger->entries.items[--ledger->entries.count];
    TL_ASSERT(entry_at(ledger, entry->key) == entry);
    tl_map_remove(&ledger->index, entry->key);
    destroy_entry(entry);
  }
}

void tl_ledger_measure(tl_ledger *ledger) {
  tl_peer_counts *counts = &ledger->counts;
  counts->characters = counts->held = counts->other_policies = 0;
  counts->links = tl_count_bits(ledger->linked);
  counts->character_bytes = ledger->index.capacity * sizeof(tl_map_entry) + ledger->entries.capacity * sizeof(void *);
  for (uint32_t i = 0; i < ledger->entries.count; i++) {
    const tl_ledger_entry *entry = ledger->entries.items[i];
    counts->characters += entry->shown != NULL;
    counts->character_bytes += sizeof *entry + (entry->merged ? tl_peer_state_size(entry->merged) : 0);
    for (const tl_ledger_write *write = entry->writes; write; write = write->next) {
      counts->held += write->is_held;
      counts->character_bytes += sizeof *write + tl_peer_state_size(write->state);
    }
  }
  for (int i = 0; i < ledger->member_count; i++) counts->other_policies += ledger->members[i].has_other_policy;
}
