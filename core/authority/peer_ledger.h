/* What one peer knows: each writer's latest write of each character. What it shows is a function of that set and of
   the time, never of the order of arrival. It has no I/O and no clock; times are nanoseconds since 1970. */
#pragma once

#include <string.h>

#include "authority/conflict.h"
#include "base/map.h"
#include "formats/peer.h"
#include "tidelock/peer.h"

#define TL_SECOND INT64_C(1000000000)
#define TL_LEDGER_HELLO "hello"       /* its payload is the digest of the sender's policy */
#define TL_LEDGER_RELAY "state_relay" /* its payload is a writer's signature, then the envelope that it signed */

enum { TL_LEDGER_DIGEST_SIZE = 32, TL_LEDGER_REMEMBERED = 256, TL_LEDGER_NAME_MAX = 127 };

/* The signed message is not kept, as these rebuild it byte for byte in a third of the room. */
typedef struct tl_ledger_write {
  struct tl_ledger_write *next;
  tl_peer_state *state;
  int64_t time;
  tl_peer_time signed_at;
  uint8_t signature[TL_PEER_SIGNATURE_SIZE];
  uint8_t writer;
  uint8_t unsent; /* a bit for each member */
  bool is_held;
} tl_ledger_write;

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
  tl_strategy strategy;
  int64_t window, interval, max_age, expire_after;
  uint32_t max_characters;
  bool logs_decisions;

  void *context;
  void (*send)(void *context, uint8_t member, const uint8_t *bytes, size_t size);
  void (*report)(void *context, const tl_peer_event *event);
  /* For TL_BY_FUNCTION; TL_MERGED gives a new block. False leaves it to the timestamps. */
  bool (*resolve)(void *context, const tl_ledger_side *held, const tl_ledger_side *incoming, tl_outcome *outcome,
                  tl_peer_state **merged);

  TL_ARRAY(tl_ledger_entry *) entries;
  tl_map index;
  int64_t now, last_stamp, next_exchange;
  int64_t next_due;          /* no write falls due or expires before this */
  uint8_t linked, ungreeted; /* a bit for each member */
  bool has_unsent;
  bool must_refold; /* a conflict was decided without the policy's function, for want of memory */
  uint32_t cursor;  /* where sending goes on */
  tl_bytes payload, relayed, line;
  tl_peer_counts counts;
} tl_ledger;

static inline void tl_ledger_report(const tl_ledger *ledger, tl_peer_event event) {
  ledger->report(ledger->context, &event);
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
bool tl_ledger_is_news(const tl_ledger *ledger, const char *id, uint8_t writer, int64_t time);

/* Takes the write's state, even on failure. The write must be news. */
tl_status tl_ledger_add(tl_ledger *ledger, const tl_ledger_write *write, bool is_local);
tl_status tl_ledger_set(tl_ledger *ledger, const tl_peer_state *state, tl_error *error);

/* Sets the clock, lets in the writes that are due and drops those that have expired. */
void tl_ledger_advance(tl_ledger *ledger, int64_t now);
void tl_ledger_measure(tl_ledger *ledger);

/* peer_fold.c. Only conflicts in which `fresh` takes part are counted. True if what is shown has changed. */
bool tl_ledger_fold(tl_ledger *ledger, tl_ledger_entry *entry, const tl_ledger_write *fresh);
void tl_ledger_announce(const tl_ledger *ledger, const tl_ledger_entry *entry);
void tl_ledger_refold(tl_ledger *ledger);

/* peer_inbox.c. The first gives NULL and the sender, or else the code of the refusal. */
const char *tl_ledger_receive(tl_ledger *ledger, const uint8_t *line, size_t size, uint8_t *sender);
void tl_ledger_compare_policies(tl_ledger *ledger);

/* peer_outbox.c */
bool tl_ledger_write_hello(tl_ledger *ledger); /* into `line` */
void tl_ledger_exchange(tl_ledger *ledger, uint8_t members);

/* Sends to the members that are `ready`, until it has signed `budget` messages or a few more. */
void tl_ledger_flush(tl_ledger *ledger, uint8_t ready, uint32_t budget);
