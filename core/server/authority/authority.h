/* Who may change what. The game's writes always stand; a client's must pass the policy's `writes` and `conflicts`. */
#pragma once

#include "server/server.h"
#include "tidelock/authority.h"

/* The game's own changes to the world. They also check owners, and keep the records that clients' writes need. */
tl_status tl_server_spawn(tl_server *server, const tl_kind *kind, tl_given_fields *given, tl_id *id, tl_error *error);
tl_status tl_server_set(tl_server *server, tl_id id, tl_given_fields *given, tl_error *error);
tl_status tl_server_set_columns(tl_server *server, const tl_id *ids, size_t id_count, const tl_column *columns,
                                size_t column_count, tl_error *error);
tl_status tl_server_set_owner(tl_server *server, tl_id id, tl_client_id owner, tl_error *error);
tl_status tl_server_despawn(tl_server *server, tl_id id, tl_error *error);

/* Despawns what the client owns, where the policy asks for that when it leaves. */
void tl_session_despawn_owned(tl_server *server, const tl_session *session);

/* The client that last changed the entity at that index, or 0 for the game. */
tl_client_id tl_server_last_writer(const tl_server *server, uint32_t index);

/* From now on every client's write is refused as stale. */
void tl_server_refuse_writes(tl_server *server);

/* What has come of clients' writes so far. */
typedef struct tl_write_totals {
  uint64_t refusals[TL_ANSWERS], outcomes[TL_STRATEGIES][TL_OUTCOMES];
  tl_ring conflicts; /* the latest, as tl_conflict */
} tl_write_totals;
tl_write_totals *tl_server_write_totals(tl_server *server);

/* Empties each ref in a client's input or event whose target is gone, hidden from it, or not the one that it meant. */
void tl_session_clear_refs(const tl_server *server, const tl_session *session, tl_unpacked *message, bool is_input);

/* The server's time in seconds: that of its ticks, plus any stalls. */
double tl_server_seconds(const tl_server *server);

/* The rest is for a sink that reads its own client's writes. */

/* False while the policy's functions have no time left on this tick, or are about to be replaced. */
bool tl_server_may_write(const tl_server *server);
const tl_kind_authority *tl_write_rule(const tl_server *server, unsigned kind);

/* Whether the entity exists for this client, and is its own or shared: DONE, UNKNOWN_ACTOR or INVALID_OWNERSHIP. */
tl_answer tl_session_check_owner(tl_server *server, tl_session *session, tl_id id);

/* Writes packed fields to an entity that has passed tl_session_check_owner. */
tl_answer tl_session_set_fields(tl_server *server, tl_session *session, tl_id id, const uint8_t *packed, size_t size);

/* Counts a write that the sink refused by itself, with INVALID_OWNERSHIP or INVALID_STATE, toward a kick. */
void tl_session_refuse(tl_server *server, tl_session *session, tl_answer answer, tl_id id);

/* Says that the client's format rounds positions to that step, which lengthens the paths that it reports. */
void tl_session_set_position_step(tl_server *server, const tl_session *session, double step);
