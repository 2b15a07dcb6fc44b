/* A mailbox's parts, and what each kind of owner supplies. */
#pragma once

#include <stdatomic.h>
#include <uv.h>

#include "mailbox/arena.h"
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

/* A call that was posted. */
typedef struct tl_mailbox_command {
  struct tl_mailbox_command *next;
  tl_mailbox_command_type type;
  const char *call_name; /* for errors */
  tl_id id;
  const char *name;
  const tl_field_value *fields;
  size_t count;
  tl_send_options options;
  const tl_character *character;
  void (*call)(void *context);
  void *context;
} tl_mailbox_command;

typedef struct tl_command_queue {
  tl_arena arena;
  tl_mailbox_command *first, *last;
} tl_command_queue;

/* A snapshot, with what it is made of. */
typedef struct tl_published_snapshot {
  tl_snapshot snapshot;
  atomic_uint holders;
  tl_memory memory;
  tl_arena arena;
  TL_ARRAY(const tl_state *) states;
  TL_ARRAY(const tl_character *) characters;
} tl_published_snapshot;

typedef struct tl_mailbox_hooks {
  const char *name;
  unsigned accepted; /* the types that `run` takes */
  tl_status (*run)(void *owner, const tl_mailbox_command *command, tl_error *error);
  bool (*fill)(void *owner, tl_published_snapshot *published); /* false when out of memory */
} tl_mailbox_hooks;

struct tl_mailbox {
  const tl_mailbox_hooks *kind;
  void *owner;
  uv_mutex_t mutex; /* over `filling` and `newest` */
  tl_command_queue filling, emptying;
  tl_published_snapshot *newest, *spare;
  bool is_delivering;
};

tl_status tl_mailbox_create(const tl_mailbox_hooks *kind, void *owner, const tl_allocator *allocator, size_t max_bytes,
                            tl_mailbox **mailbox, tl_error *error);

/* snapshots.c. These copy; a NULL means that memory ran out, and they give false. */
bool tl_snapshot_add_state(tl_published_snapshot *published, const tl_state *state);
bool tl_snapshot_add_character(tl_published_snapshot *published, const tl_character *character);
