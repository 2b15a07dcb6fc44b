/* Handles stand for kinds and fields, so that hot code passes no names. Find each once, and keep it.
 *
 * A handle owns nothing and belongs to a schema, not to an object: it is good on every host and client that has that
 * schema, through reloads and reconnections. A handle of another kind or schema is refused with TL_INVALID. */
#ifndef TIDELOCK_HANDLES_H
#define TIDELOCK_HANDLES_H

#include "tidelock/client.h"
#include "tidelock/host.h"

typedef struct tl_handle_value {
  tl_field_handle field;
  tl_value value;
} tl_handle_value;

/* As tl_column. */
typedef struct tl_handle_column {
  tl_field_handle field;
  const double *values;
} tl_handle_column;

/* Where one field of many entities is read to. Give either `values` or `integers`, with room for `width` numbers for
 * each entity. A bool is 0 or 1, an enum or animation is its number, flags are their mask, and no entity is 0. What the
 * client may not see is NaN in `values`, and 0 in `integers`. */
typedef struct tl_output_column {
  tl_field_handle field;
  uint32_t width; /* must be the field's number of components, so that no host's schema can overrun the array */
  double *values;
  int64_t *integers; /* exact beyond 2^53; not for floats, angles, vectors or quaternions */
} tl_output_column;

/* Besides the kind's own fields, `name` may be "id", "owner", "parent" or "layer". A kind with a position also has
 * "world_position", "world_rotation" and "velocity", for output columns, unless it has fields of those names.
 * A client gives TL_FULL until it is connected, since its host sends it the schema. */
TL_API tl_status tl_host_find_kind(const tl_host *host, const char *kind, tl_kind_handle *handle, tl_error *error);
TL_API tl_status tl_host_find_field(const tl_host *host, const char *kind, const char *name, tl_field_handle *handle,
                                    tl_error *error);
TL_API tl_status tl_client_find_kind(const tl_client *client, const char *kind, tl_kind_handle *handle,
                                     tl_error *error);
TL_API tl_status tl_client_find_field(const tl_client *client, const char *kind, const char *name,
                                      tl_field_handle *handle, tl_error *error);

/* Each does what the call without `_by_handle` does. */
TL_API tl_status tl_host_spawn_by_handle(tl_host *host, tl_kind_handle kind, const tl_handle_value *fields,
                                         size_t count, tl_id *id, tl_error *error);
TL_API tl_status tl_host_set_by_handle(tl_host *host, tl_id id, const tl_handle_value *fields, size_t count,
                                       tl_error *error);
TL_API tl_status tl_host_set_columns_by_handle(tl_host *host, const tl_id *ids, size_t id_count,
                                               const tl_handle_column *columns, size_t column_count, tl_error *error);
TL_API tl_status tl_client_spawn_by_handle(tl_client *client, tl_kind_handle kind, const tl_handle_value *fields,
                                           size_t count, uint64_t *sequence, tl_error *error);
TL_API tl_status tl_client_set_by_handle(tl_client *client, tl_id id, const tl_handle_value *fields, size_t count,
                                         uint64_t *sequence, tl_error *error);

/* Reads one of the kind's own fields. `value` is NULL if the reader may not see it, or if `state` is NULL. */
TL_API tl_status tl_state_field_by_handle(const tl_state *state, tl_field_handle field, const tl_value **value,
                                          tl_error *error);

/* These read numeric fields of many entities, as tl_client_get and tl_client_sample would, and allocate nothing. There
 * must be a column, and all must be of one kind. Row i of each is for ids[i], and present[i] says whether it was
 * written. It is not if the client has no such entity of that kind, and the row is then left as it was. */
TL_API tl_status tl_client_get_columns(tl_client *client, const tl_id *ids, size_t id_count,
                                       const tl_output_column *columns, size_t column_count, bool *present,
                                       tl_error *error);
TL_API tl_status tl_client_sample_columns(tl_client *client, const tl_id *ids, size_t id_count,
                                          const tl_output_column *columns, size_t column_count, bool *present,
                                          tl_error *error);

#endif
