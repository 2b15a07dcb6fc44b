/* Writes the hello as a later release might, following docs/protocol.md: with features, options, types, classes and
 * audiences that today's client does not know. The packets of today's host still fit it. */
#pragma once

#include "link/reliable.h"
#include "server/session.h"
#include "server/state.h"

typedef struct later_release {
  unsigned version;
  uint64_t features, required_features;
  uint64_t types; /* a bit for each tl_type that is to get a later type's number, but in a field named "last" */
} later_release;

enum { LATER_NUMBER = 300 };

static inline void put_later_options(tl_writer *writer) {
  for (size_t size = 0; size <= 8; size += 8) {
    tl_put_number(writer, LATER_NUMBER + size, 0);
    tl_put_number(writer, size, 2);
    tl_put_bytes(writer, "whatever", size);
  }
  tl_put_number(writer, 0, 0);
}

static inline void put_later_name(tl_writer *writer, const char *name) {
  tl_put(writer, strlen(name), 6);
  tl_put_bytes(writer, name, strlen(name));
}

static inline void put_later_double(tl_writer *writer, bool is_present, double value) {
  tl_put(writer, is_present, 1);
  if (is_present) tl_put_bytes(writer, &value, sizeof value);
}

/* A later string is of a later class, and a later list holds a later type. */
static inline void put_later_field(tl_writer *writer, const tl_field *field, bool is_later) {
  const tl_field_options *options = &field->options;
  put_later_name(writer, field->name);
  tl_put_number(writer, is_later && field->type != TL_LIST ? LATER_NUMBER : field->type, 3);
  tl_put_number(writer, is_later && field->type == TL_LIST ? LATER_NUMBER : options->of, 0);
  tl_put_number(writer, is_later && field->type == TL_STRING ? LATER_NUMBER : tl_lowest_bit(field->type_class), 3);
  tl_put_number(writer, tl_field_types[field->type].width, 1);
  tl_put_number(writer, options->to == TL_TO_HOST ? LATER_NUMBER : options->to, 0);
  tl_put(writer, options->dimensions == 2, 1);
  tl_put(writer, options->team, 1);
  put_later_double(writer, options->has_min, options->min);
  put_later_double(writer, options->has_max, options->max);
  put_later_double(writer, options->step != 0, options->step);
  size_t names = field->type == TL_ANIMATION ? 0 : options->value_count;
  tl_put_number(writer, names, 0);
  for (size_t i = 0; i < names; i++) put_later_name(writer, options->values[i]);
  put_later_options(writer);
}

static inline void put_later_schema(tl_writer *writer, const tl_schema *schema, uint64_t types) {
  tl_put_number(writer, schema->kinds.count, 2);
  for (const tl_kind *kind = schema->kinds.items; kind != schema->kinds.items + schema->kinds.count; kind++) {
    put_later_name(writer, kind->name);
    tl_put_number(writer, kind->fields.count, 2);
    for (const tl_field *field = kind->fields.items; field != kind->fields.items + kind->fields.count; field++)
      put_later_field(writer, field,
                      types >> field->type & 1 && field->options.to != TL_TO_HOST && strcmp(field->name, "last") != 0);
    put_later_options(writer);
  }
}

/* Call it before the session's first tick, on a host with inputs and events. False when out of memory. */
static inline bool greet_as_later(const tl_server *server, tl_session *session, later_release release) {
  tl_sender *sender = &session->link.sender;
  tl_writer writer;
  sender->bytes.count = 0;
  if (!tl_sender_begin(server->world->memory, sender, TL_MESSAGE_HELLO, 1 << 16, &writer)) return false;
  tl_put(&writer, release.version, 16);
  tl_put_number(&writer, release.features, 0);
  tl_put_number(&writer, release.required_features, 0);
  tl_put_bytes(&writer, &server->rules->tick_rate, 8);
  tl_put_bytes(&writer, &session->player.id, 8);
  put_later_schema(&writer, server->world->schema, release.types);
  tl_put(&writer, 1, 1), put_later_schema(&writer, server->input_types, release.types);
  tl_put(&writer, 1, 1), put_later_schema(&writer, server->event_types, release.types);
  put_later_options(&writer);
  tl_put_bytes(&writer, "more", 4);
  tl_sender_finish(sender, &writer);
  session->link.hello_end = tl_sender_end(sender);
  return true;
}
