/* Commands and snapshots are both double-buffered, so the lock is held only to copy a command or to swap buffers. */
#include "mailbox/mailbox.h"

#include <stdlib.h>
#include <uv.h>

#include "base/error.h"

enum { BYTES_DEFAULT = 16 << 20 };

typedef struct command_queue {
  tl_arena arena;
  tl_mailbox_command *first, *last;
} command_queue;

struct tl_mailbox {
  const tl_mailbox_hooks *hooks;
  void *owner;
  uv_mutex_t mutex;                      /* guards `filling` and `newest` */
  command_queue filling, emptying;       /* other threads add to the first while the owner runs the second */
  tl_published_snapshot *newest, *spare; /* if readers release promptly, these take turns and nothing is allocated */
  bool is_delivering;                    /* `emptying` is not finished */
};

tl_status tl_mailbox_create(const tl_mailbox_hooks *hooks, void *owner, const tl_allocator *allocator, size_t max_bytes,
                            tl_mailbox **mailbox, tl_error *error) {
  tl_mailbox *self = *mailbox = tl_allocate_from(allocator, sizeof *self);
  if (!self || uv_mutex_init(&self->mutex)) {
    tl_release(self);
    *mailbox = NULL;
    return tl_fail_memory(error);
  }
  self->hooks = hooks;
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

/* ---- Commands ---- */

static const char *name_of(tl_mailbox_command_type type) {
  static const char *const names[] = {"spawn", "set", "despawn", "send", "input", "set_character", "call"};
  return names[tl_lowest_bit(type)];
}

/* Copies a command onto the end of a queue. A failure leaves the queue as it was. */
static tl_status add(command_queue *queue, tl_mailbox_command command) {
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
  *(queue->first ? &queue->last->next : &queue->first) = copy;
  queue->last = copy;
  return TL_OK;
}

static tl_status enqueue(tl_mailbox *self, tl_mailbox_command command, tl_error *error) {
  if (!((self->hooks->accepted | TL_COMMAND_CALL) & command.type))
    return tl_fail(error, TL_INVALID, "a %s's mailbox takes no %s", self->hooks->name, name_of(command.type));
  if (command.count && !command.fields) return tl_fail(error, TL_INVALID, "fields is NULL, but count is not 0");
  uv_mutex_lock(&self->mutex);
  tl_status status = add(&self->filling, command);
  size_t limit = self->filling.arena.limit;
  uv_mutex_unlock(&self->mutex);
  switch (status) {
    case TL_OK: return TL_OK;
    case TL_FULL: return tl_fail(error, status, "the mailbox is full: it holds %zu bytes", limit);
    case TL_LIMIT:
      return tl_fail(error, status, "the %s is larger than the mailbox's %zu bytes", name_of(command.type), limit);
    case TL_INVALID: return tl_fail(error, status, "a list or map is nested in others");
    default: return tl_fail_memory(error);
  }
}

tl_status tl_mailbox_spawn(tl_mailbox *self, const char *kind, const tl_field_value *fields, size_t count,
                           tl_error *error) {
  return enqueue(self, (tl_mailbox_command){TL_COMMAND_SPAWN, fields, count, .name = kind}, error);
}

tl_status tl_mailbox_set(tl_mailbox *self, tl_id id, const tl_field_value *fields, size_t count, tl_error *error) {
  return enqueue(self, (tl_mailbox_command){TL_COMMAND_SET, fields, count, .id = id}, error);
}

tl_status tl_mailbox_despawn(tl_mailbox *self, tl_id id, tl_error *error) {
  return enqueue(self, (tl_mailbox_command){TL_COMMAND_DESPAWN, .id = id}, error);
}

tl_status tl_mailbox_send(tl_mailbox *self, const char *name, const tl_field_value *fields, size_t count,
                          const tl_send_options *options, tl_error *error) {
  tl_mailbox_command command = {TL_COMMAND_SEND, fields, count, .name = name};
  if (options) TL_TRY(tl_options_read(&command.options, sizeof command.options, options, error));
  command.options.size = sizeof command.options;
  return enqueue(self, command, error);
}

tl_status tl_mailbox_input(tl_mailbox *self, const char *name, const tl_field_value *fields, size_t count,
                           tl_error *error) {
  return enqueue(self, (tl_mailbox_command){TL_COMMAND_INPUT, fields, count, .name = name}, error);
}

tl_status tl_mailbox_set_character(tl_mailbox *self, const tl_character *character, tl_error *error) {
  if (!character) return tl_fail(error, TL_INVALID, "character is NULL");
  tl_character written = *character;
  written.writer = NULL; /* A write ignores it, so the caller need not have set it. */
  return enqueue(self, (tl_mailbox_command){TL_COMMAND_CHARACTER, .character = &written}, error);
}

tl_status tl_mailbox_call(tl_mailbox *self, void (*call)(void *context), void *context, tl_error *error) {
  if (!call) return tl_fail(error, TL_INVALID, "call is NULL");
  return enqueue(self, (tl_mailbox_command){TL_COMMAND_CALL, .call = call, .context = context}, error);
}

static void swap_queues(tl_mailbox *self) {
  tl_arena_rewind(&self->emptying.arena);
  uv_mutex_lock(&self->mutex);
  command_queue full = self->filling;
  self->filling = self->emptying;
  uv_mutex_unlock(&self->mutex);
  self->emptying = full;
}

static tl_status run_command(tl_mailbox *self, const tl_mailbox_command *command, tl_error *error) {
  tl_status status = self->hooks->run(self->owner, command, error);
  if (status != TL_OK) tl_error_prefix(error, "a posted %s: ", name_of(command->type));
  return status;
}

/* After a refusal, the next call finishes the same queue before it takes another. So a caller that retries until TL_OK
 * gets there, however fast bad commands come. */
tl_status tl_mailbox_deliver(tl_mailbox *self, tl_error *error) {
  if (!self->is_delivering) swap_queues(self);
  self->is_delivering = true;
  for (const tl_mailbox_command *command; (command = self->emptying.first);) {
    self->emptying.first = command->next;
    if (command->call)
      command->call(command->context);
    else
      TL_TRY(run_command(self, command, error));
  }
  self->is_delivering = false;
  return TL_OK;
}

/* ---- Snapshots ---- */

bool tl_snapshot_add_state(tl_published_snapshot *published, const tl_state *state) {
  const tl_state *copy = tl_arena_state(&published->arena, state);
  return copy && tl_push(&published->memory, &published->states, copy);
}

bool tl_snapshot_add_character(tl_published_snapshot *published, const tl_character *character) {
  const tl_character *copy = tl_arena_character(&published->arena, character);
  return copy && tl_push(&published->memory, &published->characters, copy);
}

void tl_snapshot_release(const tl_snapshot *snapshot) {
  tl_published_snapshot *published = (tl_published_snapshot *)snapshot;
  if (!published || atomic_fetch_sub(&published->holders, 1) != 1) return;
  tl_arena_destroy(&published->arena);
  tl_release_all(published->states.items, published->characters.items, published);
}

/* Empties the spare snapshot, or replaces it if a reader still holds it. Readers take only the newest, so none can take
 * the spare meanwhile. False when out of memory. */
static bool clear_spare(tl_mailbox *self) {
  if (self->spare && atomic_load(&self->spare->holders) == 1) {
    tl_arena_rewind(&self->spare->arena);
    self->spare->states.count = self->spare->characters.count = 0;
    return true;
  }
  const tl_allocator *allocator = self->emptying.arena.allocator;
  tl_snapshot_release((tl_snapshot *)self->spare);
  if (!(self->spare = tl_allocate_from(allocator, sizeof *self->spare))) return false;
  atomic_init(&self->spare->holders, 1);
  self->spare->memory.allocator = allocator;
  self->spare->arena = (tl_arena){.allocator = allocator, .limit = SIZE_MAX / 2};
  return true;
}

static int by_id(const void *a, const void *b) {
  int64_t first = (int64_t)(*(const tl_state *const *)a)->id, second = (int64_t)(*(const tl_state *const *)b)->id;
  return (first > second) - (first < second);
}

static void sort_states(tl_published_snapshot *published) {
  const tl_state **states = published->states.items;
  uint32_t sorted = 1;
  while (sorted < published->states.count && by_id(&states[sorted - 1], &states[sorted]) < 0) sorted++;
  if (sorted < published->states.count) qsort(states, published->states.count, sizeof(const tl_state *), by_id);
}

tl_status tl_mailbox_publish(tl_mailbox *self, tl_error *error) {
  if (!clear_spare(self) || !self->hooks->fill(self->owner, self->spare) || self->spare->arena.status != TL_OK)
    return tl_fail_memory(error);
  tl_published_snapshot *published = self->spare;
  sort_states(published);
  tl_snapshot *snapshot = &published->snapshot;
  snapshot->number = self->newest ? self->newest->snapshot.number + 1 : 1;
  snapshot->states = published->states.items;
  snapshot->state_count = published->states.count;
  snapshot->characters = published->characters.items;
  snapshot->character_count = published->characters.count;
  self->spare = self->newest;
  uv_mutex_lock(&self->mutex);
  self->newest = published;
  uv_mutex_unlock(&self->mutex);
  return TL_OK;
}

const tl_snapshot *tl_mailbox_read(tl_mailbox *self) {
  uv_mutex_lock(&self->mutex);
  tl_published_snapshot *published = self->newest;
  if (published) atomic_fetch_add(&published->holders, 1);
  uv_mutex_unlock(&self->mutex);
  return (tl_snapshot *)published;
}

const tl_state *tl_snapshot_get(const tl_snapshot *snapshot, tl_id id) {
  if (!snapshot || !snapshot->state_count) return NULL;
  const tl_state *wanted = &(tl_state){.id = id};
  const tl_state *const *found =
      bsearch(&wanted, snapshot->states, snapshot->state_count, sizeof(const tl_state *), by_id);
  return found ? *found : NULL;
}
