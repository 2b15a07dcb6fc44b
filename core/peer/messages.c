/* Signs and sends a ledger's writes, and checks the messages that other peers send. */
#include "base/little_endian.h"
#include "peer/ledger.h"

/* ---- Sending. A character that is written many times between two flushes costs one signature. ---- */

/* No two messages share a timestamp, which is how a replay is detected. */
bool tl_ledger_sign(tl_ledger *ledger, const char *type, const char *to, const uint8_t *payload, size_t size) {
  ledger->last_stamp = tl_max(ledger->now, ledger->last_stamp + 1);
  tl_peer_envelope envelope = {type, ledger->members[ledger->self].name,   to, payload,
                               size, tl_peer_time_from(ledger->last_stamp)};
  ledger->line.count = 0;
  return !tl_peer_sign(&ledger->memory, &envelope, &ledger->keys, &ledger->line);
}

/* Writes into the ledger's `payload`. */
static bool write_payload(tl_ledger *ledger, const tl_ledger_write *write) {
  uint8_t times[TL_LEDGER_TIMES_SIZE];
  for (int field = 0; field < TL_CHARACTER_FIELDS; field++)
    tl_store_le(times + 8 * field, (uint64_t)write->changed[field], 8);
  ledger->payload.count = 0;
  return (write->is_whole || tl_append(&ledger->memory, &ledger->payload, times, sizeof times)) &&
         !tl_peer_state_write(&ledger->memory, write->state, &ledger->payload);
}

static bool sign_write(tl_ledger *ledger, const tl_ledger_write *write) {
  tl_bytes *payload = &ledger->payload, *relayed = &ledger->relayed;
  const char *type = write->is_whole ? TL_PEER_STATE_SYNC : TL_LEDGER_CHANGE;
  relayed->count = 0;
  if (!write_payload(ledger, write)) return false;
  if (write->writer == ledger->self) return tl_ledger_sign(ledger, type, NULL, payload->items, payload->count);
  tl_peer_envelope original = {
      type, ledger->members[write->writer].name, NULL, payload->items, payload->count, write->signed_at};
  return tl_append(&ledger->memory, relayed, write->signature, sizeof write->signature) &&
         !tl_peer_envelope_write(&ledger->memory, &original, relayed) &&
         tl_ledger_sign(ledger, TL_LEDGER_RELAY, NULL, relayed->items, relayed->count);
}

static void send_line(tl_ledger *ledger, uint8_t members) {
  TL_ASSERT(!(members & TL_BIT(ledger->self)));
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

/* A program with only the fixed format ignores a state_change, so a plain peer repeats its own as a state_sync. */
static bool send_write(tl_ledger *ledger, const tl_ledger_write *write, uint8_t members) {
  if (!sign_write(ledger, write)) return false;
  send_line(ledger, members);
  if (!ledger->is_plain || write->is_whole || write->writer != ledger->self || !is_latest(write)) return true;
  if (!tl_ledger_sign(ledger, TL_PEER_STATE_SYNC, NULL, ledger->payload.items + TL_LEDGER_TIMES_SIZE,
                      ledger->payload.count - TL_LEDGER_TIMES_SIZE))
    return false;
  send_line(ledger, members);
  return true;
}

/* Each hello names its recipient, so that a copy cannot open a plain link to another member. */
static void send_hellos(tl_ledger *ledger, uint8_t members) {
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
  ledger->owed_hello |= members;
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
  send_hellos(ledger, ledger->owed_hello & ready);
  ledger->owed_hello &= (uint8_t)(ledger->linked & ~ready);
  ledger->has_unsent = ledger->owed_hello != 0;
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

/* ---- Receiving. A function that returns a string returns the code of a refusal, or NULL. ---- */

#define AHEAD_MAX (60 * TL_SECOND)

static const char *code_of(tl_peer_fault fault) { return fault ? tl_peer_fault_name(fault) : NULL; }

void tl_ledger_compare_policies(tl_ledger *ledger) {
  for (int i = 0; i < ledger->member_count; i++) {
    tl_ledger_member *member = &ledger->members[i];
    bool differs = member->has_digest && memcmp(member->digest, ledger->digest, sizeof ledger->digest) != 0;
    if (differs == member->has_other_policy) continue;
    member->has_other_policy = differs;
    tl_ledger_report(
        ledger,
        (tl_peer_event){.type = TL_PEER_EVENT_POLICY, .peer = member->name, .code = differs ? "DIFFERENT" : "SAME"});
  }
}

static const char *receive_hello(tl_ledger *ledger, const tl_peer_envelope *envelope, tl_ledger_member *member) {
  if (envelope->payload_size != sizeof member->digest) return code_of(TL_PEER_BAD_FIELD);
  memcpy(member->digest, envelope->payload, sizeof member->digest);
  member->has_digest = true;
  tl_ledger_compare_policies(ledger);
  return NULL;
}

/* A write must be one that can be rebuilt for the others, with its signature still good. */
static const char *check_write(tl_ledger *ledger, const tl_peer_envelope *envelope, const tl_ledger_write *write) {
  if (write->time > ledger->now + AHEAD_MAX) return "FUTURE";
  for (int field = 0; field < TL_CHARACTER_FIELDS; field++)
    if (write->changed[field] > write->time) return code_of(TL_PEER_BAD_TIME);
  const tl_bytes *payload = &ledger->payload;
  uint64_t failures = ledger->memory.failures;
  if (!write_payload(ledger, write))
    return code_of(ledger->memory.failures != failures ? TL_PEER_NO_MEMORY : TL_PEER_TOO_LARGE);
  bool is_same = payload->count == envelope->payload_size && !memcmp(payload->items, envelope->payload, payload->count);
  return is_same && !*envelope->to ? NULL : "NOT_CANONICAL";
}

static tl_peer_fault read_write(tl_ledger *ledger, const tl_peer_envelope *envelope, tl_ledger_write *write) {
  tl_peer_envelope sync = *envelope;
  write->is_whole = strcmp(envelope->type, TL_LEDGER_CHANGE) != 0;
  if (!write->is_whole) {
    if (sync.payload_size < TL_LEDGER_TIMES_SIZE) return TL_PEER_BAD_FIELD;
    sync.type = TL_PEER_STATE_SYNC;
    sync.payload += TL_LEDGER_TIMES_SIZE;
    sync.payload_size -= TL_LEDGER_TIMES_SIZE;
  }
  tl_peer_fault fault = tl_peer_state_open(&ledger->memory, &sync, &write->state);
  if (fault) return fault;
  write->time = tl_peer_time_nanoseconds(write->state->updated);
  for (int field = 0; field < TL_CHARACTER_FIELDS; field++)
    write->changed[field] = write->is_whole ? write->time : (int64_t)tl_load_le(envelope->payload + 8 * field, 8);
  return TL_PEER_OK;
}

static void note_stamp(tl_ledger_member *member, const tl_peer_message *message) {
  member->newest = tl_max(member->newest, tl_peer_time_nanoseconds(message->envelope.timestamp));
}

static const char *receive_write(tl_ledger *ledger, const tl_peer_message *message, uint8_t writer, uint8_t sender) {
  TL_ASSERT(writer < ledger->member_count && sender < ledger->member_count);
  tl_ledger_write write = {.writer = writer,
                           .signed_at = message->envelope.timestamp,
                           .unsent = (uint8_t)(ledger->linked & ~TL_BIT(writer) & ~TL_BIT(sender))};
  tl_peer_fault fault = read_write(ledger, &message->envelope, &write);
  if (fault) return code_of(fault);
  memcpy(write.signature, message->signature, sizeof write.signature);
  const char *code = check_write(ledger, &message->envelope, &write);
  bool is_new = !code && tl_ledger_is_new(ledger, &write);
  /* Most relayed writes are known, so the writer's signature is checked only on those that could change something. */
  if (is_new && writer != sender) code = code_of(tl_peer_verify(&ledger->memory, message, ledger->members[writer].key));
  if (code || !is_new) {
    ledger->counts.duplicates += !code;
    tl_release(write.state);
    return code;
  }
  note_stamp(&ledger->members[writer], message);
  tl_status status = tl_ledger_add(ledger, &write, false);
  return status == TL_OK ? NULL : status == TL_LIMIT ? "TOO_MANY_CHARACTERS" : code_of(TL_PEER_NO_MEMORY);
}

/* The relay is fresh and the write inside may be of any age: its writer may have left long ago. */
static const char *receive_relay(tl_ledger *ledger, const tl_peer_envelope *relay, uint8_t sender) {
  if (relay->payload_size <= TL_PEER_SIGNATURE_SIZE) return code_of(TL_PEER_UNSIGNED);
  tl_peer_message *original;
  tl_peer_fault fault = tl_peer_parse(&ledger->memory, relay->payload + TL_PEER_SIGNATURE_SIZE,
                                      relay->payload_size - TL_PEER_SIGNATURE_SIZE, &original);
  if (fault) return code_of(fault);
  int writer = tl_ledger_member_named(ledger, original->envelope.from);
  const char *code = writer < 0 ? "UNKNOWN_PEER" : writer == sender ? code_of(TL_PEER_WRONG_TYPE) : NULL;
  if (!code) {
    original->is_signed = true;
    memcpy(original->signature, relay->payload, TL_PEER_SIGNATURE_SIZE);
    memcpy(original->public_key, ledger->members[writer].key, TL_PEER_KEY_SIZE);
    code = receive_write(ledger, original, (uint8_t)writer, sender);
  }
  tl_release(original);
  return code;
}

const char *tl_ledger_check_timestamp(tl_ledger *ledger, const tl_peer_message *message, uint8_t sender) {
  TL_ASSERT(sender < ledger->member_count);
  tl_ledger_member *member = &ledger->members[sender];
  int64_t stamp = tl_peer_time_nanoseconds(message->envelope.timestamp);
  if (stamp > ledger->now + AHEAD_MAX) return "FUTURE";
  if (stamp < ledger->now - ledger->max_age || stamp <= member->forgotten) return "STALE";
  for (int i = 0; i < TL_LEDGER_REMEMBERED; i++)
    if (member->stamps[i] == stamp) return "REPLAYED";
  int64_t *oldest = &member->stamps[member->next_stamp++ % TL_LEDGER_REMEMBERED];
  member->forgotten = tl_max(member->forgotten, *oldest);
  *oldest = stamp;
  note_stamp(member, message);
  return NULL;
}

const char *tl_ledger_verify(tl_ledger *ledger, const tl_peer_message *message, uint8_t *sender) {
  const tl_peer_envelope *envelope = &message->envelope;
  int from = tl_ledger_member_named(ledger, envelope->from);
  if (from < 0) return "UNKNOWN_PEER";
  const char *code = code_of(tl_peer_verify(&ledger->memory, message, ledger->members[from].key));
  if (code) return code;
  if (from == ledger->self) return "REPLAYED";
  if (*envelope->to && strcmp(envelope->to, ledger->members[ledger->self].name) != 0) return "WRONG_RECIPIENT";
  *sender = (uint8_t)from;
  return NULL;
}

const char *tl_ledger_apply(tl_ledger *ledger, const tl_peer_message *message, uint8_t sender) {
  const tl_peer_envelope *envelope = &message->envelope;
  const char *code = tl_ledger_check_timestamp(ledger, message, sender);
  if (code) return code;
  if (!strcmp(envelope->type, TL_LEDGER_HELLO)) return receive_hello(ledger, envelope, &ledger->members[sender]);
  if (!strcmp(envelope->type, TL_LEDGER_RELAY)) return receive_relay(ledger, envelope, sender);
  return receive_write(ledger, message, sender, sender);
}

const char *tl_ledger_refuse(tl_ledger *ledger, const char *code, const char *peer, const char *text) {
  ledger->counts.refused++;
  tl_ledger_report(ledger, (tl_peer_event){.type = TL_PEER_EVENT_REFUSAL, .peer = peer, .code = code, .text = text});
  return code;
}

const char *tl_ledger_receive(tl_ledger *ledger, const uint8_t *line, size_t size) {
  tl_peer_message *message = NULL;
  uint8_t sender = 0;
  const char *code = code_of(tl_peer_parse(&ledger->memory, line, size, &message));
  if (!code) code = tl_ledger_verify(ledger, message, &sender);
  if (!code) code = tl_ledger_apply(ledger, message, sender);
  ledger->counts.received++;
  if (code) tl_ledger_refuse(ledger, code, message ? message->envelope.from : NULL, NULL);
  tl_release(message);
  return code;
}
