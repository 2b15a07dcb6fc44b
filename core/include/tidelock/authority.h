/* Writes by clients, as the policy's `writes` and `conflicts` allow them. */
#ifndef TIDELOCK_AUTHORITY_H
#define TIDELOCK_AUTHORITY_H

#include "tidelock/client.h"
#include "tidelock/host.h"

/* Each tl_client_ call here sends a request to the host. It gives TL_FULL until the client is connected, and while too
 * many requests are unanswered. `sequence` may be NULL. A refusal comes as an error event with that sequence. */

/* The client shows the fields at once, until the host's answer takes their place. */
TL_API tl_status tl_client_set(tl_client *client, tl_id id, const tl_field_value *fields, size_t count,
                               uint64_t *sequence, tl_error *error);

/* The new entity's id comes in a TL_EVENT_CREATED. */
TL_API tl_status tl_client_spawn(tl_client *client, const char *kind, const tl_field_value *fields, size_t count,
                                 uint64_t *sequence, tl_error *error);
TL_API tl_status tl_client_despawn(tl_client *client, tl_id id, uint64_t *sequence, tl_error *error);

/* Asks to own an entity that the host owns, or with `owned` false gives one back. */
TL_API tl_status tl_client_own(tl_client *client, tl_id id, bool owned, uint64_t *sequence, tl_error *error);

/* The version rises whenever the entity's fields change. The last writer is 0 for the host. */
TL_API tl_status tl_host_version(tl_host *host, tl_id id, uint64_t *version, tl_client_id *writer, tl_error *error);

/* How one conflict was decided. The strings last as long as the host. */
typedef struct tl_conflict {
  tl_id id;
  const char *field;
  const char *strategy; /* "timestamp", "priority", "last_write" or "function" */
  const char *outcome;  /* "kept", "replaced" or "merged" */
  tl_client_id held_by, written_by;
  double time;
} tl_conflict;

/* Takes the oldest of the last 1,024 decisions; NULL when there is none. It lasts until the next call on the host. */
TL_API const tl_conflict *tl_host_next_conflict(tl_host *host);

/* How many conflicts that strategy has decided that way, and how many writes were refused with that code. */
TL_API uint64_t tl_host_conflict_count(const tl_host *host, const char *strategy, const char *outcome);
TL_API uint64_t tl_host_refusal_count(const tl_host *host, const char *code);

#endif
