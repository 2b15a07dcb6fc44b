/* The inside of core/server/authority. A ledger is what the server remembers of one writer or one written entity, so
 * that it can limit rates and speeds and settle conflicts. */
#pragma once

#include "base/map.h"
#include "server/authority/authority.h"

/* The longest outage that a connection outlives, and the recovery from it. */
#define TL_LATE_SECONDS_MAX 12.0
/* A client may save up writes and distance for this long, so that uneven frames are not refused. */
#define TL_SAVING_SECONDS 0.5

enum { TL_CONFLICTS_KEPT = 1024 };

/* A field's last write that stood. */
typedef struct tl_field_claim {
  tl_claim claim;
  bool is_held;
  char writer[TL_ROLE_MAX + 1];
} tl_field_claim;

/* Two token buckets, and a write pays from both. The first runs on its writer's clock, and holds little. The second
 * runs on the host's, and holds enough for an outage: so dates that lie gain no more than a real outage would. */
typedef struct tl_token_buckets {
  double dated, dated_at;
  double real, real_at;
} tl_token_buckets;

/* Kept for an entity once a client has written it. */
typedef struct tl_entity_ledger {
  tl_client_id writer;
  uint64_t written_version; /* a later one is the host's */
  tl_token_buckets distance;
  tl_client_id mover;      /* the client on whose dates `distance` runs */
  double slack[3];         /* how far the position is ahead of the path that has been paid for */
  tl_field_claim claims[]; /* by field */
} tl_entity_ledger;

/* Why a write was refused. The first two do not depend on what was written before. */
typedef enum tl_refusal_cause {
  TL_NOT_OWNER,
  TL_FORBIDDEN,
  TL_OUT_OF_BOUNDS,
  TL_TOO_FAST,
  TL_TOO_OFTEN,
  TL_TOO_MANY,
  TL_CHECK_FAILED,
  TL_CAUSES,
  TL_EXCUSED
} tl_refusal_cause;

/* Refusals with one cause. Its times are the ticks', in seconds. */
typedef struct tl_refusal_run {
  tl_id id;                 /* of the first */
  double began_at, last_at; /* when the first and the last were written */
  double known_at;          /* by when the client has the first answer; 0 before any run */
  enum { TL_RUN_ANSWERED, TL_RUN_QUEUED, TL_RUN_SENT } answer;
  uint64_t answer_end; /* a position in the message queue, and then an offset in the stream */
  bool is_unbroken;    /* no write of that entity has stood since */
} tl_refusal_run;

/* Kept for a client once it has made a write request. */
typedef struct tl_client_ledger {
  double position_step; /* to which the client's format rounds positions; or 0 */
  uint32_t strikes;
  double date;                   /* of its last write, in seconds */
  double clock;                  /* the sum of the steps forward between dates */
  double lead;                   /* how far its dates may be ahead of the host's time */
  double silence, silence_ended; /* a dialect client's last silence, while it may be catching up */
  tl_refusal_run runs[TL_CAUSES];
  TL_ARRAY(tl_id) spawned;
  tl_token_buckets writes[]; /* by kind */
} tl_client_ledger;

typedef struct tl_retired_id {
  tl_id id;
  int64_t tick;
} tl_retired_id;

typedef struct tl_authority {
  tl_map ledgers, client_ledgers; /* by entity id and by client id */
  /* By field and then by entity index: the tick that the game's last write of a shared entity's field belongs to. It is
   * 0 once that write is in the entity's ledger. */
  TL_ARRAY(int64_t) host_writes[TL_FIELDS_MAX];
  tl_unpacked unpacked;
  tl_bytes packed;
  tl_write_totals totals;
  bool refuses_writes;
  double started_at, stalled; /* the real time of tick 0, and how much more has passed than the ticks account for */
  tl_ring retired;            /* the ids of entities that despawned lately */
  tl_map retirements;         /* how often each id is in `retired` */
  tl_map avatars;             /* an entity to the client whose avatar it was made */
  bool lacks_avatars;         /* some are missing from that map, for lack of memory */
} tl_authority;

/* A write on its way through the checks, each of which may change its fields. */
typedef struct tl_write {
  tl_server *server;
  tl_session *session;
  tl_client_ledger *client_ledger;
  tl_write_request request;
  uint32_t index; /* 0 in a spawn */
  const tl_kind *kind;
  const tl_kind_authority *rule;
  tl_field_value fields[TL_FIELDS_MAX + 2]; /* a spawn adds its owner and layer */
  size_t count;
  const uint8_t *packed; /* as the client sent them */
  size_t packed_size;
  bool was_changed;
  tl_refusal_cause cause; /* if it is refused */
} tl_write;

/* ledgers.c. The first two give NULL when out of memory. */
tl_entity_ledger *tl_entity_ledger_of(tl_server *server, uint32_t index);
tl_client_ledger *tl_client_ledger_of(tl_server *server, const tl_session *session);
void tl_client_ledger_forget(tl_server *server, tl_client_id id);
void tl_authority_destroy(tl_server *server);

/* requests.c. False if it must wait for a tick with time for Lua. */
bool tl_session_take_request(tl_server *server, tl_session *session, tl_reader *message);

/* ledgers.c. The host's time counts its ticks and its stalls. Call the first at the start of each tick. */
void tl_server_keep_time(tl_server *server, double real_time);
double tl_server_tick_seconds(const tl_server *server); /* without the stalls */

/* Sets the date and clock of the client's ledger. A dialect needs no `request`. NULL when out of memory. */
tl_client_ledger *tl_session_date_write(tl_server *server, const tl_session *session, const tl_write_request *request);

/* strikes.c. A refusal is counted after its answer has been queued. Runs are followed on each tick while open. */
void tl_session_count_refusal(tl_server *server, tl_session *session, tl_answer answer, tl_refusal_cause cause,
                              tl_id id);
void tl_client_ledger_note_success(tl_client_ledger *client_ledger, tl_id id);
void tl_session_follow_refusals(tl_server *server, tl_session *session);

/* refs.c. `known` is the tick through which the client had heard from the host when it made the message. An event has
 * no date, so tl_session_event_tick gives the earliest likely tick for one that has just come. */
bool tl_session_may_name(const tl_server *server, const tl_session *session, tl_id id, double known);
double tl_session_event_tick(const tl_server *server, const tl_session *session);
void tl_server_retire_id(tl_server *server, tl_id id);
void tl_server_age_ids(tl_server *server); /* on each tick, before any message is taken */

/* checks.c */
tl_answer tl_write_check(tl_write *write);

/* conflicts.c */
tl_answer tl_write_contested(tl_write *write, tl_entity_ledger *ledger);

/* Notes that the game has written those fields of entities that clients share. */
void tl_server_claim_fields(tl_server *server, const uint32_t *indexes, size_t count, uint64_t fields);
