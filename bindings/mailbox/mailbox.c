/* Posts fill one tray while the owner empties the other, so the lock is held only for a copy or a swap. */
#include "mailbox/mailbox.h"

#include "base/error.h"

enum { BYTES_DEFAULT = 16 << 20 };

tl_status tl_mailbox_create(const tl_mailbox_hooks *kind, void *owner, const tl_allocator *allocator, size_t max_bytes,
                            tl_mailbox **mailbox, tl_error *error) {
  tl_mailbox *self = *mailbox = tl_allocate_from(allocator, sizeof *self);
  if (!self || uv_mutex_init(&self->mutex)) {
    tl_release(self);
    *mailbox = NULL;
    return tl_fail_memory(error);
  }
  self->kind = kind;
  self->owner = owner;
  size_t limit = !max_bytes ? BYTES_DEFAULT : max_bytes < SIZE_MAX / 2 ? max_bytes : SIZE_MAX / 2;
  self->filling.arena = self->emptying.arena = (tl_arena){.allocator = allocator, .limit = limit};
  return TL_OK;
}

void tl_mailbox_destroy(tl_mailbox *self) {
  if (!self) return;
  tl_snapshot_release((tl_snapshot *)self->newest);
  tl_snapshot_release((tl_snapshot *)self->spare);
  tl_arena_destroy(&self->filling.arena);
  tl_arena_destroy(&self->emptying.arena);
  uv_mutex_destroy(&self->mutex);
  tl_release(self);
}

static tl_status add(tl_command_queue *queue, tl_mailbox_command command) {
  tl_arena *arena = &queue->arena, before = *arena;
  command.name = tl_arena_string(arena, command.name);
  command.fields = tl_arena_fields(arena, command.fields, command.count);
  command.character = tl_arena_character(arena, command.character);
  tl_mailbox_command *copy = tl_arena_copy(arena, &command, 1, sizeof command);
  tl_status status = arena->status;
  if (!copy) {
    before.first = arena->first;
    *arena = before;
    return status == TL_FULL && !queue->first ? TL_LIMIT : status;
  }
  queue->last = *(queue->first ? &queue->last->next : &queue->first) = copy;
  return TL_OK;
}

static tl_status post(tl_mailbox *self, tl_mailbox_command command, tl_error *error) {
  if (!((self->kind->accepted | TL_COMMAND_CALL) & command.type))
    return tl_fail(error, TL_INVALID, "a %s's mailbox takes no %s", self->kind->name, command.call_name);
  if (command.count && !command.fields) return tl_fail(error, TL_INVALID, "fields is NULL, but count is not 0");
  uv_mutex_lock(&self->mutex);
  tl_status status = add(&self->filling, command);
  size_t limit = self->filling.arena.limit;
  uv_mutex_unlock(&self->mutex);
  switch (status) {
    case TL_OK: return TL_OK;
    case TL_FULL: return tl_fail(error, status, "the mailbox is full: it holds %zu bytes", limit);
    case TL_LIMIT:
      return tl_fail(error, status, "the %s is larger than the mailbox's %zu bytes", command.call_name, limit);
    case TL_INVALID: return tl_fail(error, status, "a list or map is nested in others");
    default: return tl_fail_memory(error);
  }
}

tl_status tl_mailbox_spawn(tl_mailbox *self, const char *kind, const tl_field_value *fields, size_t count,
                           tl_error *error) {
  tl_mailbox_command command = {
      .type = TL_COMMAND_SPAWN, .call_name = "spawn", .name = kind, .fields = fields, .count = count};
  return post(self, command, error);
}

tl_status tl_mailbox_set(tl_mailbox *self, tl_id id, const tl_field_value *fields, size_t count, tl_error *error) {
  return post(
      self,
      (tl_mailbox_command){.type = TL_COMMAND_SET, .call_name = "set", .id = id, .fields = fields, .count = count},
      error);
}

tl_status tl_mailbox_despawn(tl_mailbox *self, tl_id id, tl_error *error) {
  return post(self, (tl_mailbox_command){.type = TL_COMMAND_DESPAWN, .call_name = "despawn", .id = id}, error);
}

tl_status tl_mailbox_send(tl_mailbox *self, const char *name, const tl_field_value *fields, size_t count,
                          const tl_send_options *options, tl_error *error) {
  tl_mailbox_command command = {
      .type = TL_COMMAND_SEND, .call_name = "send", .name = name, .fields = fields, .count = count};
  if (options) TL_TRY(tl_options_read(&command.options, sizeof command.options, options, error));
  command.options.size = sizeof command.options;
  return post(self, command, error);
}

tl_status tl_mailbox_input(tl_mailbox *self, const char *name, const tl_field_value *fields, size_t count,
                           tl_error *error) {
  tl_mailbox_command command = {
      .type = TL_COMMAND_INPUT, .call_name = "input", .name = name, .fields = fields, .count = count};
  return post(self, command, error);
}

tl_status tl_mailbox_set_character(tl_mailbox *self, const tl_character *character, tl_error *error) {
  if (!character) return tl_fail(error, TL_INVALID, "character is NULL");
  tl_character written = *character;
  written.writer = NULL;
  return post(self,
              (tl_mailbox_command){.type = TL_COMMAND_CHARACTER, .call_name = "set_character", .character = &written},
              error);
}

tl_status tl_mailbox_call(tl_mailbox *self, void (*call)(void *context), void *context, tl_error *error) {
  if (!call) return tl_fail(error, TL_INVALID, "call is NULL");
  return post(self,
              (tl_mailbox_command){.type = TL_COMMAND_CALL, .call_name = "call", .call = call, .context = context},
              error);
}

static void swap_queues(tl_mailbox *self) {
  tl_arena_rewind(&self->emptying.arena);
  uv_mutex_lock(&self->mutex);
  tl_command_queue full = self->filling;
  self->filling = self->emptying;
  uv_mutex_unlock(&self->mutex);
  self->emptying = full;
}

static tl_status run(tl_mailbox *self, const tl_mailbox_command *command, tl_error *error) {
  if (command->call) return command->call(command->context), TL_OK;
  tl_status status = self->kind->run(self->owner, command, error);
  if (status != TL_OK) tl_error_prefix(error, "a posted %s: ", command->call_name);
  return status;
}

/* A round that a refusal broke off is finished before the next begins, so that refusals cannot keep the owner here. */
tl_status tl_mailbox_deliver(tl_mailbox *self, tl_error *error) {
  if (!self->is_delivering) swap_queues(self);
  self->is_delivering = true;
  for (const tl_mailbox_command *command; (command = self->emptying.first);) {
    self->emptying.first = command->next;
    TL_TRY(run(self, command, error));
  }
  self->is_delivering = false;
  return TL_OK;
}
