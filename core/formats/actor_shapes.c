/* Which members each message has. */
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "formats/actor.h"

typedef enum form { TEXT, OWNER, NUMBER, WHOLE, BOOLEAN, OBJECT } form;
enum { REQUIRED = 0, OPTIONAL = 1, LIST = 2 };

/* A NULL name ends a list of them. */
typedef struct member {
  const char *name;
  form form;
  unsigned traits;
  const struct member *members; /* of an object */
} member;

#define VALUE(name, form, traits) \
  { name, form, traits, NULL }
#define NESTED(name, members, traits) \
  { name, OBJECT, traits, members }
#define MEMBERS(name, ...) static const member name[] = {__VA_ARGS__, {0}}

#define STAMP VALUE("timestamp", NUMBER, REQUIRED)
#define ACTOR_ID VALUE("actorId", TEXT, REQUIRED)
#define SEQUENCE VALUE("sequence", WHOLE, REQUIRED)
#define DELTA VALUE("deltaState", OBJECT, OPTIONAL)
#define IDENTITY ACTOR_ID, VALUE("actorType", TEXT, REQUIRED), VALUE("ownerId", OWNER, REQUIRED)
#define CLAIM VALUE("clientTimestamp", NUMBER, REQUIRED), SEQUENCE, ACTOR_ID, VALUE("ownerId", OWNER, REQUIRED)
#define POSE(traits) NESTED("position", vector, traits), VALUE("rotation", NUMBER, traits)
#define STATE \
  POSE(REQUIRED), VALUE("layer", NUMBER, REQUIRED), VALUE("name", TEXT, REQUIRED), VALUE("properties", OBJECT, REQUIRED)

MEMBERS(vector, VALUE("x", NUMBER, REQUIRED), VALUE("y", NUMBER, REQUIRED));
MEMBERS(state, STATE);
MEMBERS(initial_state, STATE, VALUE("shouldReplicate", BOOLEAN, REQUIRED));
MEMBERS(actor, IDENTITY, NESTED("state", state, REQUIRED));
MEMBERS(change, ACTOR_ID, SEQUENCE, POSE(OPTIONAL), DELTA);
MEMBERS(owner_state, POSE(REQUIRED), DELTA);
MEMBERS(owner_inputs, VALUE("keys", TEXT, LIST), NESTED("mousePosition", vector, OPTIONAL));
MEMBERS(keys, VALUE("pressed", TEXT, LIST), VALUE("released", TEXT, LIST));
MEMBERS(mouse, NESTED("position", vector, REQUIRED), VALUE("buttons", WHOLE, REQUIRED),
        VALUE("deltaX", NUMBER, OPTIONAL), VALUE("deltaY", NUMBER, OPTIONAL));
MEMBERS(input, STAMP, VALUE("deltaTime", NUMBER, REQUIRED), NESTED("keys", keys, REQUIRED),
        NESTED("mouse", mouse, OPTIONAL), VALUE("actions", TEXT, LIST | OPTIONAL));

MEMBERS(snapshot, STAMP, NESTED("actors", actor, LIST));
MEMBERS(spawn, STAMP, IDENTITY, NESTED("initialState", initial_state, REQUIRED));
MEMBERS(update, STAMP, NESTED("updates", change, LIST));
MEMBERS(despawn, STAMP, ACTOR_ID, VALUE("reason", TEXT, OPTIONAL));
MEMBERS(ready, VALUE("clientId", TEXT, REQUIRED), VALUE("clientVersion", TEXT, REQUIRED));
MEMBERS(owner_update, CLAIM, NESTED("state", owner_state, REQUIRED), NESTED("inputs", owner_inputs, OPTIONAL));
MEMBERS(inputs, CLAIM, NESTED("inputs", input, LIST));
MEMBERS(ack, VALUE("messageId", TEXT, OPTIONAL), SEQUENCE, VALUE("serverTimestamp", NUMBER, OPTIONAL));
MEMBERS(complaint, VALUE("code", TEXT, REQUIRED), VALUE("message", TEXT, REQUIRED),
        VALUE("relatedMessageId", TEXT, OPTIONAL));

/* In the order of tl_actor_type. */
static const member messages[] = {NESTED("world:snapshot", snapshot, 0),
                                  NESTED("actor:spawn", spawn, 0),
                                  NESTED("actor:update", update, 0),
                                  NESTED("actor:despawn", despawn, 0),
                                  NESTED("client:ready", ready, 0),
                                  NESTED("client:actor:update", owner_update, 0),
                                  NESTED("client:input", inputs, 0),
                                  NESTED("request_snapshot", NULL, 0),
                                  NESTED("ack", ack, 0),
                                  NESTED("error", complaint, 0),
                                  {0}};

static bool has_form(const json_t *value, form wanted) {
  double number = json_number_value(value);
  switch (wanted) {
    case TEXT: return json_is_string(value);
    case OWNER: return json_is_string(value) || json_is_null(value);
    case NUMBER: return json_is_number(value);
    case WHOLE: return json_is_number(value) && number >= 0 && number < 0x1p53 && number == floor(number);
    case BOOLEAN: return json_is_boolean(value);
    default: return json_is_object(value);
  }
}

static tl_status check_member(const json_t *value, const member *shape, tl_error *error);

/* An error starts with the rest of the path, to which each caller adds its own step. */
static tl_status check_value(const json_t *value, const member *shape, tl_error *error) {
  static const char *const forms[] = {
      "a string", "a string or null", "a number", "a whole number from 0 to 2^53 - 1", "true or false", "an object"};
  if (!has_form(value, shape->form)) return tl_fail(error, TL_INVALID, " must be %s", forms[shape->form]);
  for (const member *inner = shape->members; inner && inner->name; inner++)
    if (check_member(json_object_get(value, inner->name), inner, error) != TL_OK)
      return tl_error_prefix(error, ".%s", inner->name), TL_INVALID;
  return TL_OK;
}

static tl_status check_member(const json_t *value, const member *shape, tl_error *error) {
  if (shape->traits & OPTIONAL && (!value || json_is_null(value))) return TL_OK;
  if (!value) return tl_fail(error, TL_INVALID, " is missing");
  if (!(shape->traits & LIST)) return check_value(value, shape, error);
  if (!json_is_array(value)) return tl_fail(error, TL_INVALID, " must be an array");
  for (size_t i = 0; i < json_array_size(value); i++)
    if (check_value(json_array_get(value, i), shape, error) != TL_OK)
      return tl_error_prefix(error, "[%zu]", i), TL_INVALID;
  return TL_OK;
}

tl_status tl_actor_check(const json_t *message, tl_actor_type *type, tl_error *error) {
  const json_t *name = json_object_get(message, "type");
  if (!json_is_string(name)) return tl_fail(error, TL_INVALID, "a message must be an object with a string as its type");
  const member *shape = messages;
  while (shape->name &&
         (strlen(shape->name) != json_string_length(name) || strcmp(shape->name, json_string_value(name)) != 0))
    shape++;
  if (!shape->name) return tl_fail(error, TL_INVALID, "the type \"%.60s\" is not known", json_string_value(name));
  for (const member *inner = shape->members; inner && inner->name; inner++)
    if (check_member(json_object_get(message, inner->name), inner, error) != TL_OK)
      return tl_error_prefix(error, "%s: %s", shape->name, inner->name), TL_INVALID;
  *type = (tl_actor_type)(shape - messages);
  return TL_OK;
}
