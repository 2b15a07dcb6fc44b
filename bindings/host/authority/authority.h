/* The host's side of clients' writes. */
#pragma once

#include "authority/order.h"
#include "base/map.h"
#include "replicate/replicator.h"
#include "tidelock/authority.h"

enum { TL_CONFLICTS_KEPT = 1024 };

/* A field's last write that stood. */
typedef struct tl_holding {
  tl_claim claim;
  bool is_held;
  char writer[TL_ROLE_MAX + 1];
} tl_holding;

/* Kept for an entity once a client has written it, or the host has written one that clients share. */
typedef struct tl_ledger {
  tl_client_id writer;
  uint64_t written_version; /* a later one is the host's */
  double distance_saved;
  int64_t saved_tick;
  tl_holding holdings[]; /* by field */
} tl_ledger;

/* Kept for a client once it has given an order. */
typedef struct tl_standing {
  uint32_t strikes;
  TL_ARRAY(tl_id) spawned;
  struct {
    double writes;
    int64_t tick;
  } saved[]; /* by kind */
} tl_standing;

typedef struct tl_authority {
  tl_map ledgers, standings; /* by entity id and by client id */
  tl_unpacked unpacked;
  uint64_t refusals[TL_ANSWERS], outcomes[TL_STRATEGIES][TL_OUTCOMES];
  tl_ring conflicts;
} tl_authority;

/* A write on its way through the checks, each of which may change its fields. */
typedef struct tl_write {
  tl_host *host;
  tl_session *session;
  tl_order order;
  uint32_t index; /* 0 in a spawn */
  const tl_kind *kind;
  const tl_kind_authority *rule;
  tl_field_value fields[TL_FIELDS_MAX + 2]; /* a spawn adds its owner and layer */
  size_t count;
  const uint8_t *packed; /* as the client sent them */
  size_t packed_size;
  bool was_changed, is_excused;
} tl_write;

/* ledgers.c. The first two give NULL when out of memory. */
tl_ledger *tl_host_ledger(tl_host *host, uint32_t index);
tl_standing *tl_host_standing(tl_host *host, const tl_session *session);
const tl_kind_authority *tl_host_rule(const tl_host *host, unsigned kind);
void tl_host_forget_entity(tl_host *host, tl_id id);
void tl_host_forget_client(tl_host *host, tl_client_id id);
void tl_host_destroy_authority(tl_host *host);

/* orders.c. False if it must wait for a tick with time for Lua. */
bool tl_host_take_order(tl_host *host, tl_session *session, tl_reader *message);
bool tl_host_may_write(const tl_host *host);
tl_answer tl_host_carry_out(tl_host *host, tl_session *session, const tl_order *order, const tl_reader *fields);
void tl_host_count_refusal(tl_host *host, tl_session *session, tl_answer answer, bool is_excused);
void tl_host_despawn_belongings(tl_host *host, const tl_session *session);

/* checks.c */
tl_answer tl_write_check(tl_write *write);

/* conflicts.c */
tl_answer tl_write_contested(tl_write *write, tl_ledger *ledger);
void tl_host_claim_fields(tl_host *host, tl_id id, const tl_field_value *fields, size_t count);
