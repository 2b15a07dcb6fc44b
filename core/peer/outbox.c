/* Signs and sends. A character written many times between two flushes costs one signature. */
#include "base/little_endian.h"
#include "peer/ledger.h"

/* No two messages share a stamp, which is how a replay is told. */
bool tl_ledger_sign(tl_ledger *ledger, const char *type, const char *to, const uint8_t *payload, size_t size) {
  ledger->last_stamp = tl_max(ledger->now, ledger->last_stamp + 1);
  tl_peer_envelope envelope = {type, ledger->members[ledger->self].name,   to, payload,
                               size, tl_peer_time_from(ledger->last_stamp)};
  ledger->line.count = 0;
  return !tl_peer_sign(&ledger->memory, &envelope, &ledger->keys, &ledger->line);
}

bool tl_ledger_write_payload(tl_ledger *ledger, const tl_ledger_write *write) {
  uint8_t dates[TL_LEDGER_DATES_SIZE];
  for (int field = 0; field < TL_CHARACTER_FIELDS; field++)
    tl_store_le(dates + 8 * field, (uint64_t)write->changed[field], 8);
  ledger->payload.count = 0;
  return (write->is_whole || tl_append(&ledger->memory, &ledger->payload, dates, sizeof dates)) &&
         !tl_peer_state_write(&ledger->memory, write->state, &ledger->payload);
}

static bool sign_write(tl_ledger *ledger, const tl_ledger_write *write) {
  tl_bytes *payload = &ledger->payload, *relayed = &ledger->relayed;
  const char *type = write->is_whole ? TL_PEER_STATE_SYNC : TL_LEDGER_CHANGE;
  relayed->count = 0;
  if (!tl_ledger_write_payload(ledger, write)) return false;
  if (write->writer == ledger->self) return tl_ledger_sign(ledger, type, NULL, payload->items, payload->count);
  tl_peer_envelope original = {
      type, ledger->members[write->writer].name, NULL, payload->items, payload->count, write->signed_at};
  return tl_append(&ledger->memory, relayed, write->signature, sizeof write->signature) &&
         !tl_peer_envelope_write(&ledger->memory, &original, relayed) &&
         tl_ledger_sign(ledger, TL_LEDGER_RELAY, NULL, relayed->items, relayed->count);
}

static void send_line(tl_ledger *ledger, uint8_t members) {
  TL_EACH_BIT (member, members) {
    ledger->counts.sent++;
    ledger->send(ledger->context, (uint8_t)member, ledger->line.items, ledger->line.count);
  }
}

static bool is_latest(const tl_ledger_write *write) {
  for (const tl_ledger_write *later = write->next; later; later = later->next)
    if (later->writer == write->writer) return false;
  return true;
}

/* A program that knows only the fixed format passes over a state_change, so a plain peer repeats its own for it. */
static bool send_write(tl_ledger *ledger, const tl_ledger_write *write, uint8_t members) {
  if (!sign_write(ledger, write)) return false;
  send_line(ledger, members);
  if (!ledger->is_plain || write->is_whole || write->writer != ledger->self || !is_latest(write)) return true;
  if (!tl_ledger_sign(ledger, TL_PEER_STATE_SYNC, NULL, ledger->payload.items + TL_LEDGER_DATES_SIZE,
                      ledger->payload.count - TL_LEDGER_DATES_SIZE))
    return false;
  send_line(ledger, members);
  return true;
}

/* Each names its recipient, so that a copy opens no plain link to another. */
static void greet(tl_ledger *ledger, uint8_t members) {
  TL_EACH_BIT (member, members) {
    if (tl_ledger_sign(ledger, TL_LEDGER_HELLO, ledger->members[member].name, ledger->digest, sizeof ledger->digest))
      send_line(ledger, (uint8_t)TL_BIT(member));
  }
}

/* A writer gets its own writes back too, in case it has restarted. */
void tl_ledger_exchange(tl_ledger *ledger, uint8_t members) {
  for (uint32_t i = 0; i < ledger->entries.count; i++)
    for (tl_ledger_write *write = ledger->entries.items[i]->writes; write; write = write->next)
      write->unsent |= members;
  ledger->ungreeted |= members;
  ledger->has_unsent = true;
}

static uint32_t flush_writes(tl_ledger *ledger, const tl_ledger_entry *entry, uint8_t ready, bool have_expired) {
  uint32_t signatures = 0;
  for (tl_ledger_write *write = entry->writes; write; write = write->next) {
    if (write->has_expired != have_expired) continue;
    uint8_t members = write->unsent & ready;
    write->unsent &= (uint8_t)(ledger->linked & ~ready);
    ledger->has_unsent |= write->unsent != 0;
    if (!members) continue;
    signatures++;
    if (!send_write(ledger, write, members))
      tl_ledger_report(ledger, (tl_peer_event){.type = TL_PEER_EVENT_LINK, .id = write->state->id, .code = "UNSENT"});
  }
  return signatures;
}

void tl_ledger_flush(tl_ledger *ledger, uint8_t ready, uint32_t budget) {
  /* The second test is for a clock that was set back. */
  if (ledger->now >= ledger->next_exchange || ledger->next_exchange - ledger->now > ledger->interval) {
    ledger->next_exchange = ledger->now + ledger->interval;
    tl_ledger_exchange(ledger, ledger->linked);
  }
  if (!ledger->has_unsent) return;
  greet(ledger, ledger->ungreeted & ready);
  ledger->ungreeted &= (uint8_t)(ledger->linked & ~ready);
  ledger->has_unsent = ledger->ungreeted != 0;
  uint32_t left = ledger->entries.count;
  for (uint32_t signatures = 0; left && signatures < budget; left--) {
    if (ledger->cursor >= ledger->entries.count) ledger->cursor = 0;
    const tl_ledger_entry *entry = ledger->entries.items[ledger->cursor++];
    /* An expired write is taken only by a peer that has the character, so it goes last. */
    signatures += flush_writes(ledger, entry, ready, false);
    signatures += flush_writes(ledger, entry, ready, true);
  }
  ledger->has_unsent |= left > 0;
}
