/* Checks each message that comes. Every function here gives the code of a refusal, or NULL. */
#include "base/little_endian.h"
#include "peer/ledger.h"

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

static const char *take_hello(tl_ledger *ledger, const tl_peer_envelope *envelope, tl_ledger_member *member) {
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
  tl_watch_memory();
  if (!tl_ledger_write_payload(ledger, write))
    return code_of(tl_memory_ran_out() ? TL_PEER_NO_MEMORY : TL_PEER_TOO_LARGE);
  bool is_same = payload->count == envelope->payload_size && !memcmp(payload->items, envelope->payload, payload->count);
  return is_same && !*envelope->to ? NULL : "NOT_CANONICAL";
}

static tl_peer_fault read_write(tl_ledger *ledger, const tl_peer_envelope *envelope, tl_ledger_write *write) {
  tl_peer_envelope sync = *envelope;
  write->is_whole = strcmp(envelope->type, TL_LEDGER_CHANGE) != 0;
  if (!write->is_whole) {
    if (sync.payload_size < TL_LEDGER_DATES_SIZE) return TL_PEER_BAD_FIELD;
    sync.type = TL_PEER_STATE_SYNC;
    sync.payload += TL_LEDGER_DATES_SIZE;
    sync.payload_size -= TL_LEDGER_DATES_SIZE;
  }
  tl_peer_fault fault = tl_peer_state_open(&ledger->memory, &sync, &write->state);
  if (fault) return fault;
  write->time = tl_peer_time_nanoseconds(write->state->updated);
  for (int field = 0; field < TL_CHARACTER_FIELDS; field++)
    write->changed[field] = write->is_whole ? write->time : (int64_t)tl_load_le(envelope->payload + 8 * field, 8);
  return TL_PEER_SOUND;
}

static void note_stamp(tl_ledger_member *member, const tl_peer_message *message) {
  member->newest = tl_max(member->newest, tl_peer_time_nanoseconds(message->envelope.timestamp));
}

static const char *take_write(tl_ledger *ledger, const tl_peer_message *message, uint8_t writer, uint8_t sender) {
  tl_ledger_write write = {.writer = writer,
                           .signed_at = message->envelope.timestamp,
                           .unsent = (uint8_t)(ledger->linked & ~TL_BIT(writer) & ~TL_BIT(sender))};
  tl_peer_fault fault = read_write(ledger, &message->envelope, &write);
  if (fault) return code_of(fault);
  memcpy(write.signature, message->signature, sizeof write.signature);
  const char *code = check_write(ledger, &message->envelope, &write);
  bool is_news = !code && tl_ledger_is_news(ledger, &write);
  /* Most relayed writes are known, so the writer's signature is checked only on those that could change something. */
  if (is_news && writer != sender)
    code = code_of(tl_peer_verify(&ledger->memory, message, ledger->members[writer].key));
  if (code || !is_news) {
    ledger->counts.duplicates += !code;
    tl_release(write.state);
    return code;
  }
  note_stamp(&ledger->members[writer], message);
  tl_status status = tl_ledger_add(ledger, &write, false);
  return status == TL_OK ? NULL : status == TL_LIMIT ? "TOO_MANY_CHARACTERS" : code_of(TL_PEER_NO_MEMORY);
}

/* The relay is fresh and the write inside may be of any age: its writer may have left long ago. */
static const char *take_relay(tl_ledger *ledger, const tl_peer_envelope *relay, uint8_t sender) {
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
    code = take_write(ledger, original, (uint8_t)writer, sender);
  }
  tl_release(original);
  return code;
}

const char *tl_ledger_take_stamp(tl_ledger *ledger, const tl_peer_message *message, uint8_t sender) {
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

const char *tl_ledger_take(tl_ledger *ledger, const tl_peer_message *message, uint8_t sender) {
  const tl_peer_envelope *envelope = &message->envelope;
  const char *code = tl_ledger_take_stamp(ledger, message, sender);
  if (code) return code;
  if (!strcmp(envelope->type, TL_LEDGER_HELLO)) return take_hello(ledger, envelope, &ledger->members[sender]);
  if (!strcmp(envelope->type, TL_LEDGER_RELAY)) return take_relay(ledger, envelope, sender);
  return take_write(ledger, message, sender, sender);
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
  if (!code) code = tl_ledger_take(ledger, message, sender);
  ledger->counts.received++;
  if (code) tl_ledger_refuse(ledger, code, message ? message->envelope.from : NULL, NULL);
  tl_release(message);
  return code;
}
