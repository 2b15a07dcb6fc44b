/* What a host, client or peer supplies to have a mailbox, through which other threads call on it and read its state. */
#pragma once

#include <stdatomic.h>

#include "schema/arena.h"
#include "tidelock/mailbox.h"

typedef enum tl_mailbox_command_type {
  TL_COMMAND_SPAWN = 1 << 0,
  TL_COMMAND_SET = 1 << 1,
  TL_COMMAND_DESPAWN = 1 << 2,
  TL_COMMAND_SEND = 1 << 3,
  TL_COMMAND_INPUT = 1 << 4,
  TL_COMMAND_CHARACTER = 1 << 5,
  TL_COMMAND_CALL = 1 << 6
} tl_mailbox_command_type;

/* A call that another thread has queued, with copies of its arguments. */
typedef struct tl_mailbox_command {
  tl_mailbox_command_type type;
  const tl_field_value *fields;
  size_t count;
  const char *name;
  tl_id id;
  tl_send_options options;
  const tl_character *character;
  void (*call)(void *context);
  void *context;
  struct tl_mailbox_command *next;
} tl_mailbox_command;

/* A snapshot, and the memory that it points to. */
typedef struct tl_published_snapshot {
  tl_snapshot snapshot;
  atomic_uint holders; /* the readers, and the mailbox itself */
  tl_memory memory;
  tl_arena arena;
  TL_ARRAY(const tl_state *) states;
  TL_ARRAY(const tl_character *) characters;
} tl_published_snapshot;

typedef struct tl_mailbox_hooks {
  const char *name;  /* of the owner, for errors */
  unsigned accepted; /* the command types that `run` takes */
  tl_status (*run)(void *owner, const tl_mailbox_command *command, tl_error *error);
  bool (*fill)(void *owner, tl_published_snapshot *published); /* false when out of memory */
} tl_mailbox_hooks;

tl_status tl_mailbox_create(const tl_mailbox_hooks *hooks, void *owner, const tl_allocator *allocator, size_t max_bytes,
                            tl_mailbox **mailbox, tl_error *error);

/* For `fill`: each adds a copy. False when out of memory, which is also what a NULL argument is taken to mean. */
bool tl_snapshot_add_state(tl_published_snapshot *published, const tl_state *state);
bool tl_snapshot_add_character(tl_published_snapshot *published, const tl_character *character);
