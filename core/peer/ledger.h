/* What one peer knows of each character: each writer's latest write, and those that hold its latest change of a field.
   What it shows is a function of that set and of the time, never of the order of arrival. It has no I/O and no clock;
   times are nanoseconds since 1970. */
#pragma once

#include <string.h>

#include "base/map.h"
#include "peer/fields.h"
#include "policy/conflict.h"
#include "tidelock/peer.h"

#define TL_SECOND INT64_C(1000000000)
#define TL_LEDGER_HELLO "hello"         /* its payload is the digest of the sender's policy */
#define TL_LEDGER_RELAY "state_relay"   /* its payload is a writer's signature, then the envelope that it signed */
#define TL_LEDGER_CHANGE "state_change" /* its payload is a write's `changed`, then that of a state_sync */
#define TL_LEDGER_NEVER INT64_MIN

enum { TL_LEDGER_DATES_SIZE = 8 * TL_CHARACTER_FIELDS };
enum { TL_LEDGER_DIGEST_SIZE = 32, TL_LEDGER_REMEMBERED = 256, TL_LEDGER_NAME_MAX = 127 };

/* The signed message is not kept, as these rebuild it byte for byte in a third of the room. */
typedef struct tl_ledger_write {
  struct tl_ledger_write *next;
  tl_peer_state *state;
  int64_t time;
  int64_t changed[TL_CHARACTER_FIELDS]; /* when the writer gave a field this value; never, if it only passes it on */
  tl_peer_time signed_at;
  uint8_t signature[TL_PEER_SIGNATURE_SIZE];
  uint8_t writer;
  uint8_t unsent; /* a bit for each member */
  bool is_held;
  bool has_expired; /* its changes stand for as long as another write keeps the character */
  bool is_whole;    /* a state_sync, which cannot say what it changed and so changes every field */
} tl_ledger_write;

/* What a write adds to its writer's others. Only the conflicts in which that takes part are counted. */
typedef struct tl_ledger_news {
  uint8_t writer, fields;
  bool is_latest;
} tl_ledger_news;

typedef struct tl_ledger_entry {
  tl_ledger_write *writes;    /* by time, then by writer */
  const tl_peer_state *shown; /* NULL while every write is held */
  tl_peer_state *merged;
  uint64_t key, version;
  int64_t time;
  uint8_t writer;
} tl_ledger_entry;

typedef struct tl_ledger_member {
  char name[TL_LEDGER_NAME_MAX + 1];
  uint8_t key[TL_PEER_KEY_SIZE], digest[TL_LEDGER_DIGEST_SIZE];
  double priority;
  bool has_digest, has_other_policy;
  /* The stamps of its last messages, which may come in any order; none up to `forgotten` is taken again. */
  int64_t stamps[TL_LEDGER_REMEMBERED], forgotten;
  int64_t newest; /* of all the stamps that it is known to have signed */
  uint32_t next_stamp;
} tl_ledger_member;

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
  uint8_t named_fields; /* those that have a strategy of their own */
  int64_t window, interval, max_age, expire_after;
  uint32_t max_characters, max_to_create; /* with the second or more, this peer makes no new one itself */
  bool logs_decisions, is_plain;

  void *context;
  void (*send)(void *context, uint8_t member, const uint8_t *bytes, size_t size);
  void (*report)(void *context, const tl_peer_event *event);
  /* For TL_BY_FUNCTION, of a field or TL_CHARACTER_WHOLE. TL_MERGED gives a new block. False leaves it to the dates. */
  bool (*resolve)(void *context, int field, const tl_ledger_side *held, const tl_ledger_side *incoming,
                  tl_outcome *outcome, tl_peer_state **merged);

  TL_ARRAY(tl_ledger_entry *) entries;
  tl_map index;
  int64_t now, last_stamp, next_exchange;
  int64_t next_due;          /* no write falls due or expires before this */
  uint8_t linked, ungreeted; /* a bit for each member */
  bool has_unsent;
  bool must_refold; /* a fold lacked memory */
  uint32_t cursor;  /* where sending goes on */
  tl_bytes payload, relayed, line;
  tl_peer_counts counts;
} tl_ledger;

static inline void tl_ledger_report(const tl_ledger *ledger, tl_peer_event event) {
  ledger->report(ledger->context, &event);
}

static inline int64_t tl_ledger_date_of(const tl_ledger_write *write, int field) {
  return field == TL_CHARACTER_WHOLE ? write->time : write->changed[field];
}

/* -1 for a stranger. */
static inline int tl_ledger_member_named(const tl_ledger *ledger, const char *name) {
  for (int i = 0; i < ledger->member_count; i++)
    if (!strcmp(ledger->members[i].name, name)) return i;
  return -1;
}

/* peer_ledger.c */
void tl_ledger_destroy(tl_ledger *ledger);
tl_ledger_entry *tl_ledger_find(const tl_ledger *ledger, const char *id);
bool tl_ledger_is_news(const tl_ledger *ledger, const tl_ledger_write *write);

/* Takes the write's state, even on failure. The write must be news. */
tl_status tl_ledger_add(tl_ledger *ledger, const tl_ledger_write *write, bool is_local);

/* The write changes the fields that differ from what is shown; or, of a new character, those that are `given`. */
tl_status tl_ledger_set(tl_ledger *ledger, const tl_peer_state *state, unsigned given, tl_error *error);

/* Sets the clock, lets in the writes that are due and drops those that have expired. */
void tl_ledger_advance(tl_ledger *ledger, int64_t now);
void tl_ledger_measure(tl_ledger *ledger);

/* peer_fold.c. True if what is shown has changed. */
bool tl_ledger_fold(tl_ledger *ledger, tl_ledger_entry *entry, tl_ledger_news news);
void tl_ledger_announce(const tl_ledger *ledger, const tl_ledger_entry *entry);
void tl_ledger_refold(tl_ledger *ledger);

/* peer_inbox.c. These give NULL, or else the code of a refusal. The first does the next two, and reports. */
const char *tl_ledger_receive(tl_ledger *ledger, const uint8_t *line, size_t size);
const char *tl_ledger_verify(tl_ledger *ledger, const tl_peer_message *message, uint8_t *sender);
const char *tl_ledger_take(tl_ledger *ledger, const tl_peer_message *message, uint8_t sender);
const char *tl_ledger_take_stamp(tl_ledger *ledger, const tl_peer_message *message, uint8_t sender);

/* Counts and reports a refusal, and gives its code back. */
const char *tl_ledger_refuse(tl_ledger *ledger, const char *code, const char *peer, const char *text);
void tl_ledger_compare_policies(tl_ledger *ledger);

/* peer_outbox.c. The first signs into `line`; with no `to`, for everyone. */
bool tl_ledger_sign(tl_ledger *ledger, const char *type, const char *to, const uint8_t *payload, size_t size);
bool tl_ledger_write_payload(tl_ledger *ledger, const tl_ledger_write *write); /* into `payload` */
void tl_ledger_exchange(tl_ledger *ledger, uint8_t members);

/* Sends to the members that are `ready`, until it has signed `budget` messages or a few more. */
void tl_ledger_flush(tl_ledger *ledger, uint8_t ready, uint32_t budget);
