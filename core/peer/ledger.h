/* A ledger is one peer's copy of the shared characters. For each character it keeps each writer's latest write, and the
 * older writes that hold that writer's latest change of a field. What it shows depends only on that set and on the
 * time, never on the order of arrival, so peers converge. It has no I/O or clock; times are Unix nanoseconds. */
#pragma once

#include <string.h>

#include "base/map.h"
#include "formats/peer.h"
#include "policy/conflict.h"
#include "tidelock/peer.h"

typedef enum tl_character_field {
  TL_CHARACTER_POSITION,
  TL_CHARACTER_ANIMATION,
  TL_CHARACTER_STATE,
  TL_CHARACTER_STATS,
  TL_CHARACTER_ROMANCE,
  TL_CHARACTER_FIELDS
} tl_character_field;

enum { TL_CHARACTER_WHOLE = -1, TL_CHARACTER_EVERY_FIELD = (1 << TL_CHARACTER_FIELDS) - 1 };

extern const char *const tl_character_field_names[TL_CHARACTER_FIELDS];

#define TL_SECOND INT64_C(1000000000)
#define TL_LEDGER_HELLO "hello"         /* its payload is the digest of the sender's policy */
#define TL_LEDGER_RELAY "state_relay"   /* its payload is a writer's signature, then the envelope that it signed */
#define TL_LEDGER_CHANGE "state_change" /* its payload is a write's `changed`, then that of a state_sync */
#define TL_LEDGER_NEVER INT64_MIN

enum { TL_LEDGER_TIMES_SIZE = 8 * TL_CHARACTER_FIELDS };
enum { TL_LEDGER_DIGEST_SIZE = 32, TL_LEDGER_REMEMBERED = 256, TL_LEDGER_NAME_MAX = 127 };

/* One write of a character. The signed message is not kept: these members rebuild it byte for byte, in a third of the
 * space. */
typedef struct tl_ledger_write {
  struct tl_ledger_write *next;
  tl_peer_state *state;
  int64_t time;
  /* When the writer set each field; TL_LEDGER_NEVER if it only passes the value on. */
  int64_t changed[TL_CHARACTER_FIELDS];
  tl_peer_time signed_at;
  uint8_t signature[TL_PEER_SIGNATURE_SIZE];
  uint8_t writer;
  uint8_t unsent;   /* a bit for each member that it is still to be sent to */
  bool is_held;     /* it is dated in the future, and does not apply yet */
  bool has_expired; /* its changes still apply for as long as another write keeps the character */
  bool is_whole;    /* a state_sync, which cannot say what it changed and so changes every field */
} tl_ledger_write;

/* What a write adds to its writer's other writes. A conflict is counted only if this takes part in it. */
typedef struct tl_ledger_contribution {
  uint8_t writer, fields;
  bool is_latest;
} tl_ledger_contribution;

/* One character. */
typedef struct tl_ledger_entry {
  tl_ledger_write *writes;    /* by time, then by writer */
  const tl_peer_state *shown; /* NULL while every write is held */
  tl_peer_state *merged;      /* owns `shown` if that is not the state of a single write */
  uint64_t key, version;
  int64_t time;
  uint8_t writer;
} tl_ledger_entry;

typedef struct tl_ledger_member {
  char name[TL_LEDGER_NAME_MAX + 1];
  uint8_t key[TL_PEER_KEY_SIZE], digest[TL_LEDGER_DIGEST_SIZE];
  double priority;
  bool has_digest, has_other_policy;
  /* The timestamps of its last messages, which may come in any order. None up to `forgotten` is accepted again. */
  int64_t stamps[TL_LEDGER_REMEMBERED], forgotten;
  int64_t newest; /* the latest timestamp that it is known to have signed */
  uint32_t next_stamp;
} tl_ledger_member;

/* One side of a conflict. */
typedef struct tl_ledger_side {
  const tl_peer_state *state;
  const char *writer;
  tl_claim claim;
} tl_ledger_side;

typedef struct tl_ledger {
  tl_memory memory;
  tl_ledger_member members[TL_PEERS_MAX]; /* sorted by name, so that an index is the same rank everywhere */
  uint8_t member_count, self;
  tl_peer_keys keys;
  uint8_t digest[TL_LEDGER_DIGEST_SIZE], hash_key[16];
  tl_strategy strategy, field_strategies[TL_CHARACTER_FIELDS];
  uint8_t named_fields; /* a bit for each field that has a strategy of its own */
  int64_t window, interval, max_age, expire_after;
  uint32_t max_characters, max_to_create; /* this peer creates no character once it has `max_to_create` */
  bool logs_decisions, is_plain;

  void *context;
  void (*send)(void *context, uint8_t member, const uint8_t *bytes, size_t size);
  void (*report)(void *context, const tl_peer_event *event);
  /* Decides a TL_BY_FUNCTION conflict over a field or TL_CHARACTER_WHOLE. With TL_MERGED, it allocates `merged`. If it
   * returns false, the timestamps decide. */
  bool (*resolve)(void *context, int field, const tl_ledger_side *held, const tl_ledger_side *incoming,
                  tl_outcome *outcome, tl_peer_state **merged);

  TL_ARRAY(tl_ledger_entry *) entries;
  tl_map index;
  int64_t now, last_stamp, next_exchange;
  int64_t next_due;           /* no write falls due or expires before this */
  uint8_t linked, owed_hello; /* a bit for each member that has a link; and that is owed a hello */
  bool has_unsent;
  bool must_resolve;               /* resolving ran out of memory, and must be done again */
  uint32_t cursor;                 /* the entry at which the next flush starts */
  tl_bytes payload, relayed, line; /* scratch buffers */
  tl_peer_counts counts;
} tl_ledger;

static inline void tl_ledger_report(const tl_ledger *ledger, tl_peer_event event) {
  ledger->report(ledger->context, &event);
}

static inline int64_t tl_ledger_time_of(const tl_ledger_write *write, int field) {
  return field == TL_CHARACTER_WHOLE ? write->time : write->changed[field];
}

/* Returns -1 if no member has that name. */
static inline int tl_ledger_member_named(const tl_ledger *ledger, const char *name) {
  for (int i = 0; i < ledger->member_count; i++)
    if (!strcmp(ledger->members[i].name, name)) return i;
  return -1;
}

/* ---- resolve.c ---- */

/* A bit for each field in which two states from tl_peer_state_copy differ. */
unsigned tl_character_differences(const tl_peer_state *a, const tl_peer_state *b);

/* Works out what the entry shows, and returns whether that changed. `added` is what caused this, or zero. */
bool tl_ledger_resolve(tl_ledger *ledger, tl_ledger_entry *entry, tl_ledger_contribution added);

/* Does so for every entry, and reports the changes. */
void tl_ledger_resolve_all(tl_ledger *ledger);
void tl_ledger_report_change(const tl_ledger *ledger, const tl_ledger_entry *entry);

/* ---- ledger.c ---- */

void tl_ledger_destroy(tl_ledger *ledger);
tl_ledger_entry *tl_ledger_find(const tl_ledger *ledger, const char *id);

/* Whether the write would add anything: it is not a duplicate, superseded or expired. */
bool tl_ledger_is_new(const tl_ledger *ledger, const tl_ledger_write *write);

/* Adds a write that is new. The ledger owns the write's state afterward, even on failure. */
tl_status tl_ledger_add(tl_ledger *ledger, const tl_ledger_write *write, bool is_local);

/* Makes a local write. It changes the fields that differ from what is shown, or a new character's `given` ones. */
tl_status tl_ledger_set(tl_ledger *ledger, const tl_peer_state *state, unsigned given, tl_error *error);

/* Sets the clock, applies the held writes that are due, and drops the writes that have expired. */
void tl_ledger_advance(tl_ledger *ledger, int64_t now);

/* Brings the sizes in `counts` up to date. */
void tl_ledger_measure(tl_ledger *ledger);

/* ---- messages.c ---- */

/* Signs a message into `line`. With no `to`, it is for every member. */
bool tl_ledger_sign(tl_ledger *ledger, const char *type, const char *to, const uint8_t *payload, size_t size);

/* Starts a full exchange: marks a hello and every write as unsent to the members in the mask. */
void tl_ledger_exchange(tl_ledger *ledger, uint8_t members);

/* Sends to the members that are `ready`, until it has signed `budget` messages or a few more. */
void tl_ledger_flush(tl_ledger *ledger, uint8_t ready, uint32_t budget);

/* Parses, verifies and applies a line. Returns NULL, or the code of a refusal, which it has reported. */
const char *tl_ledger_receive(tl_ledger *ledger, const uint8_t *line, size_t size);

/* Checks a message's signature and recipient, and finds its sender. Returns NULL, or the code of a refusal. */
const char *tl_ledger_verify(tl_ledger *ledger, const tl_peer_message *message, uint8_t *sender);

/* Remembers a message's timestamp. Returns NULL, or the code of a refusal if it is stale, early or replayed. */
const char *tl_ledger_check_timestamp(tl_ledger *ledger, const tl_peer_message *message, uint8_t sender);

/* Checks a verified message's timestamp and applies the message. Returns NULL, or the code of a refusal. */
const char *tl_ledger_apply(tl_ledger *ledger, const tl_peer_message *message, uint8_t sender);

/* Counts and reports a refusal, and returns its code. */
const char *tl_ledger_refuse(tl_ledger *ledger, const char *code, const char *peer, const char *text);

/* Reports each member whose policy has come to differ from this peer's, or to match it again. */
void tl_ledger_compare_policies(tl_ledger *ledger);
