/* Checks each message that comes. Every function here gives the code of a refusal, or NULL. */
#include "authority/peer_ledger.h"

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
  tl_bytes *payload = &ledger->payload;
  payload->count = 0;
  tl_peer_fault fault = tl_peer_state_write(&ledger->memory, write->state, payload);
  if (fault) return code_of(fault);
  bool is_same = payload->count == envelope->payload_size && !memcmp(payload->items, envelope->payload, payload->count);
  return is_same && !*envelope->to ? NULL : "NOT_CANONICAL";
}

static const char *take_write(tl_ledger *ledger, const tl_peer_message *message, uint8_t writer, uint8_t sender) {
  tl_ledger_write write = {.writer = writer,
                           .signed_at = message->envelope.timestamp,
                           .unsent = (uint8_t)(ledger->linked & ~TL_BIT(writer) & ~TL_BIT(sender))};
  tl_peer_fault fault = tl_peer_state_open(&ledger->memory, &message->envelope, &write.state);
  if (fault) return code_of(fault);
  write.time = tl_peer_time_nanoseconds(write.state->updated);
  memcpy(write.signature, message->signature, sizeof write.signature);
  const char *code = check_write(ledger, &message->envelope, &write);
  bool is_news = !code && tl_ledger_is_news(ledger, write.state->id, writer, write.time);
  /* Most relayed writes are known, so the writer's signature is checked only on those that could change something. */
  if (is_news && writer != sender)
    code = code_of(tl_peer_verify(&ledger->memory, message, ledger->members[writer].key));
  if (code || !is_news) {
    ledger->counts.duplicates += !code;
    tl_release(write.state);
    return code;
  }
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

static const char *take_stamp(const tl_ledger *ledger, tl_ledger_member *member, int64_t stamp) {
  if (stamp > ledger->now + AHEAD_MAX) return "FUTURE";
  if (stamp < ledger->now - ledger->max_age || stamp <= member->forgotten) return "STALE";
  for (int i = 0; i < TL_LEDGER_REMEMBERED; i++)
    if (member->stamps[i] == stamp) return "REPLAYED";
  int64_t *oldest = &member->stamps[member->next_stamp++ % TL_LEDGER_REMEMBERED];
  member->forgotten = tl_max(member->forgotten, *oldest);
  *oldest = stamp;
  return NULL;
}

static const char *take_message(tl_ledger *ledger, const tl_peer_message *message, uint8_t *sender) {
  const tl_peer_envelope *envelope = &message->envelope;
  int from = tl_ledger_member_named(ledger, envelope->from);
  if (from < 0) return "UNKNOWN_PEER";
  tl_ledger_member *member = &ledger->members[from];
  const char *code = code_of(tl_peer_verify(&ledger->memory, message, member->key));
  if (code) return code;
  if (from == ledger->self) return "REPLAYED";
  if (*envelope->to && strcmp(envelope->to, ledger->members[ledger->self].name) != 0) return "WRONG_RECIPIENT";
  if ((code = take_stamp(ledger, member, tl_peer_time_nanoseconds(envelope->timestamp)))) return code;
  *sender = (uint8_t)from;
  if (!strcmp(envelope->type, TL_LEDGER_HELLO)) return take_hello(ledger, envelope, member);
  if (!strcmp(envelope->type, TL_LEDGER_RELAY)) return take_relay(ledger, envelope, *sender);
  return take_write(ledger, message, *sender, *sender);
}

const char *tl_ledger_receive(tl_ledger *ledger, const uint8_t *line, size_t size, uint8_t *sender) {
  tl_peer_message *message = NULL;
  tl_peer_fault fault = tl_peer_parse(&ledger->memory, line, size, &message);
  const char *code = fault ? code_of(fault) : take_message(ledger, message, sender);
  ledger->counts.received++;
  ledger->counts.refused += code != NULL;
  if (code)
    tl_ledger_report(
        ledger,
        (tl_peer_event){.type = TL_PEER_EVENT_REFUSAL, .peer = fault ? NULL : message->envelope.from, .code = code});
  if (!fault) tl_release(message);
  return code;
}
