/* The public calls by which a game changes and reads its world: entities, events and the mailbox. Most go
 * straight to the world, or to the server if clients are involved. */
#include <inttypes.h>

#include "host/host.h"
#include "mailbox/mailbox.h"
#include "schema/handles.h"
#include "tidelock/reads.h"

tl_status tl_host_spawn(tl_host *host, const char *kind, const tl_field_value *fields, size_t count, tl_id *id,
                        tl_error *error) {
  const tl_kind *found;
  TL_TRY(tl_schema_require(host->world.schema, kind, &found, error));
  return tl_server_spawn(host->server, found, &(tl_given_fields){.by_name = fields, .count = count}, id, error);
}

tl_status tl_host_set(tl_host *host, tl_id id, const tl_field_value *fields, size_t count, tl_error *error) {
  return tl_server_set(host->server, id, &(tl_given_fields){.by_name = fields, .count = count}, error);
}

tl_status tl_host_set_columns(tl_host *host, const tl_id *ids, size_t id_count, const tl_column *columns,
                              size_t column_count, tl_error *error) {
  return tl_server_set_columns(host->server, ids, id_count, columns, column_count, error);
}

tl_status tl_host_teleport(tl_host *host, tl_id id, tl_value position, tl_error *error) {
  return tl_world_teleport(&host->world, id, position, error);
}

tl_status tl_host_despawn(tl_host *host, tl_id id, tl_error *error) {
  return tl_server_despawn(host->server, id, error);
}

tl_status tl_host_set_owner(tl_host *host, tl_id id, tl_client_id owner, tl_error *error) {
  return tl_server_set_owner(host->server, id, owner, error);
}

const tl_state *tl_host_get(tl_host *host, tl_id id) { return tl_world_get(&host->world, id); }

tl_status tl_host_try_get(tl_host *host, tl_id id, const tl_state **state, tl_error *error) {
  *state = tl_host_get(host, id);
  return *state || !tl_world_find(&host->world, id) ? TL_OK : tl_fail_memory(error);
}

tl_status tl_host_send(tl_host *host, const char *name, const tl_field_value *fields, size_t count,
                       const tl_send_options *given, tl_error *error) {
  tl_send_options options = {0};
  tl_session *only = NULL;
  if (given) TL_TRY(tl_options_read(&options, sizeof options, given, error));
  if (options.to) TL_TRY(tl_session_require(host->server, options.to, &only, error));
  if (options.about) TL_TRY(tl_world_require(&host->world, options.about, &(uint32_t){0}, error));

  tl_bytes *bytes = &host->event_bytes;
  if (!tl_reserve(&host->memory, bytes, TL_MESSAGE_HEAD_ROOM)) return tl_fail_memory(error);
  tl_writer writer = {.bytes = bytes->items};
  tl_code_message_type(TL_WRITING(&writer), TL_MESSAGE_EVENT);
  tl_code_event_head(TL_WRITING(&writer), &(tl_event_head){host->world.tick + 1, options.about});
  uint32_t head_size = bytes->count = (uint32_t)tl_whole_bytes(writer.bits);
  tl_message_form *form = TL_EVENT_FORM(options.unreliable);
  if (form->bytes_max > host->options.max_event) form->bytes_max = host->options.max_event;
  TL_TRY(tl_message_pack(&host->memory, host->options.events, form, name, fields, count, bytes, error));
  TL_NOTIFY(host, send, &options, bytes->items + head_size, bytes->count - head_size);

  tl_blob *message;
  if (!tl_blob_create(&host->memory, bytes->items, bytes->count, &message)) return tl_fail_memory(error);
  uint64_t failures = host->memory.failures;
  tl_client_id first_full = tl_server_send(host->server, only, message, options.about, options.unreliable);
  tl_blob_release(message);
  if (!first_full) return TL_OK;
  return tl_fail(error, TL_FULL, "the queue of events for client %" PRIu64 " is %s", first_full,
                 host->memory.failures != failures ? "out of memory" : "full");
}

/* ---- Handles ---- */

tl_status tl_host_find_kind(const tl_host *host, const char *kind, tl_kind_handle *handle, tl_error *error) {
  return tl_schema_find_kind(host->world.schema, kind, handle, error);
}

tl_status tl_host_find_field(const tl_host *host, const char *kind, const char *name, tl_field_handle *handle,
                             tl_error *error) {
  return tl_schema_find_field(host->world.schema, kind, name, handle, error);
}

tl_status tl_host_spawn_by_handle(tl_host *host, tl_kind_handle kind, const tl_handle_value *fields, size_t count,
                                  tl_id *id, tl_error *error) {
  const tl_kind *found;
  TL_TRY(tl_handle_to_kind(host->world.schema, kind, &found, error));
  return tl_server_spawn(host->server, found, &(tl_given_fields){.by_handle = fields, .count = count}, id, error);
}

tl_status tl_host_set_by_handle(tl_host *host, tl_id id, const tl_handle_value *fields, size_t count, tl_error *error) {
  return tl_server_set(host->server, id, &(tl_given_fields){.by_handle = fields, .count = count}, error);
}

/* A name is looked up once for a whole column, which costs nothing worth saving. */
tl_status tl_host_set_columns_by_handle(tl_host *host, const tl_id *ids, size_t id_count,
                                        const tl_handle_column *columns, size_t column_count, tl_error *error) {
  if (!id_count) return TL_OK;
  if (column_count > TL_FIELDS_MAX) return tl_fail(error, TL_INVALID, "more than %d columns", TL_FIELDS_MAX);
  uint32_t first;
  TL_TRY(tl_world_require(&host->world, *ids, &first, error));
  const tl_kind *kind = tl_kind_of(&host->world, &host->world.entities.items[first]);
  tl_column named[TL_FIELDS_MAX];
  for (size_t c = 0; c < column_count; c++) {
    TL_TRY(tl_handle_to_name(kind, columns[c].field, &named[c].name, error));
    named[c].values = columns[c].values;
  }
  return tl_host_set_columns(host, ids, id_count, named, column_count, error);
}

/* ---- What clients have written ---- */

tl_status tl_host_version(tl_host *host, tl_id id, uint64_t *version, tl_client_id *writer, tl_error *error) {
  uint32_t index;
  TL_TRY(tl_world_require(&host->world, id, &index, error));
  *version = host->world.entities.items[index].version;
  *writer = tl_server_last_writer(host->server, index);
  return TL_OK;
}

const tl_conflict *tl_host_next_conflict(tl_host *host) {
  tl_ring *conflicts = &tl_server_write_totals(host->server)->conflicts;
  return conflicts->head == conflicts->tail ? NULL : tl_ring_at(conflicts, tl_conflict, conflicts->head++);
}

uint64_t tl_host_conflict_count(const tl_host *host, const char *strategy, const char *outcome) {
  for (int s = 0; strategy && outcome && s < TL_STRATEGIES; s++)
    for (int o = 0; o < TL_OUTCOMES; o++)
      if (!strcmp(strategy, tl_strategy_names[s]) && !strcmp(outcome, tl_outcome_names[o]))
        return tl_server_write_totals(host->server)->outcomes[s][o];
  return 0;
}

uint64_t tl_host_refusal_count(const tl_host *host, const char *code) {
  for (int answer = 0; code && answer < TL_ANSWERS; answer++)
    if (!strcmp(code, tl_answer_codes[answer])) return tl_server_write_totals(host->server)->refusals[answer];
  return 0;
}

/* ---- The mailbox, through which other threads make these calls ---- */

static tl_status run_command(void *host, const tl_mailbox_command *command, tl_error *error) {
  switch (command->type) {
    case TL_COMMAND_SPAWN:
      return tl_host_spawn(host, command->name, command->fields, command->count, &(tl_id){0}, error);
    case TL_COMMAND_SET: return tl_host_set(host, command->id, command->fields, command->count, error);
    case TL_COMMAND_DESPAWN: return tl_host_despawn(host, command->id, error);
    default: return tl_host_send(host, command->name, command->fields, command->count, &command->options, error);
  }
}

static bool fill_snapshot(void *owner, tl_published_snapshot *published) {
  tl_host *host = owner;
  published->snapshot.time = (double)host->world.tick / host->options.tick_rate;
  for (uint32_t index = 1; index < host->world.entities.count; index++) {
    const tl_entity *entity = &host->world.entities.items[index];
    if (tl_is_live(entity) && !tl_snapshot_add_state(published, tl_host_get(host, entity->id))) return false;
  }
  return true;
}

tl_status tl_host_mailbox(tl_host *host, size_t max_bytes, tl_mailbox **mailbox, tl_error *error) {
  static const tl_mailbox_hooks hooks = {
      "host", TL_COMMAND_SPAWN | TL_COMMAND_SET | TL_COMMAND_DESPAWN | TL_COMMAND_SEND, run_command, fill_snapshot};
  return tl_mailbox_create(&hooks, host, host->memory.allocator, max_bytes, mailbox, error);
}
