#include "formats/actor.h"

#include <math.h>

#include "base/utf8.h"
#include "formats/json_reader.h"
#include "formats/size_checks.h"

typedef enum member_type { STRING, STRING_OR_NULL, NUMBER, WHOLE, BOOLEAN, OBJECT } member_type;
enum { REQUIRED = 0, OPTIONAL = 1, LIST = 2 };

/* What one member of a JSON object must be. A NULL name ends a list of rules. */
typedef struct member_rule {
  const char *name;
  member_type type;
  unsigned flags;
  const struct member_rule *members; /* of an object */
} member_rule;

#define VALUE(name, type, flags) \
  { name, type, flags, NULL }
#define NESTED(name, members, flags) \
  { name, OBJECT, flags, members }
#define MEMBERS(name, ...) static const member_rule name[] = {__VA_ARGS__, {0}}

#define TIMESTAMP VALUE("timestamp", NUMBER, REQUIRED)
#define ACTOR_ID VALUE("actorId", STRING, REQUIRED)
#define SEQUENCE VALUE("sequence", WHOLE, REQUIRED)
#define DELTA VALUE("deltaState", OBJECT, OPTIONAL)
#define IDENTITY ACTOR_ID, VALUE("actorType", STRING, REQUIRED), VALUE("ownerId", STRING_OR_NULL, REQUIRED)
#define CLIENT_HEADER \
  VALUE("clientTimestamp", NUMBER, REQUIRED), SEQUENCE, ACTOR_ID, VALUE("ownerId", STRING_OR_NULL, REQUIRED)
#define POSE(flags) NESTED("position", vector, flags), VALUE("rotation", NUMBER, flags)
#define STATE                                                                        \
  POSE(REQUIRED), VALUE("layer", NUMBER, REQUIRED), VALUE("name", STRING, REQUIRED), \
      VALUE("properties", OBJECT, REQUIRED)

MEMBERS(vector, VALUE("x", NUMBER, REQUIRED), VALUE("y", NUMBER, REQUIRED));
MEMBERS(state, STATE);
MEMBERS(initial_state, STATE, VALUE("shouldReplicate", BOOLEAN, REQUIRED));
MEMBERS(actor, IDENTITY, NESTED("state", state, REQUIRED));
MEMBERS(change, ACTOR_ID, SEQUENCE, POSE(OPTIONAL), DELTA);
MEMBERS(owner_state, POSE(REQUIRED), DELTA);
MEMBERS(owner_inputs, VALUE("keys", STRING, LIST), NESTED("mousePosition", vector, OPTIONAL));
MEMBERS(keys, VALUE("pressed", STRING, LIST), VALUE("released", STRING, LIST));
MEMBERS(mouse, NESTED("position", vector, REQUIRED), VALUE("buttons", WHOLE, REQUIRED),
        VALUE("deltaX", NUMBER, OPTIONAL), VALUE("deltaY", NUMBER, OPTIONAL));
MEMBERS(input, TIMESTAMP, VALUE("deltaTime", NUMBER, REQUIRED), NESTED("keys", keys, REQUIRED),
        NESTED("mouse", mouse, OPTIONAL), VALUE("actions", STRING, LIST | OPTIONAL));

MEMBERS(snapshot, TIMESTAMP, NESTED("actors", actor, LIST));
MEMBERS(spawn, TIMESTAMP, IDENTITY, NESTED("initialState", initial_state, REQUIRED));
MEMBERS(update, TIMESTAMP, NESTED("updates", change, LIST));
MEMBERS(despawn, TIMESTAMP, ACTOR_ID, VALUE("reason", STRING, OPTIONAL));
MEMBERS(ready, VALUE("clientId", STRING, REQUIRED), VALUE("clientVersion", STRING, REQUIRED));
MEMBERS(owner_update, CLIENT_HEADER, NESTED("state", owner_state, REQUIRED), NESTED("inputs", owner_inputs, OPTIONAL));
MEMBERS(inputs, CLIENT_HEADER, NESTED("inputs", input, LIST));
MEMBERS(ack, VALUE("messageId", STRING, OPTIONAL), SEQUENCE, VALUE("serverTimestamp", NUMBER, OPTIONAL));
MEMBERS(error_reply, VALUE("code", STRING, REQUIRED), VALUE("message", STRING, REQUIRED),
        VALUE("relatedMessageId", STRING, OPTIONAL));

/* In the order of tl_actor_type. */
static const member_rule messages[] = {NESTED("world:snapshot", snapshot, 0),
                                       NESTED("actor:spawn", spawn, 0),
                                       NESTED("actor:update", update, 0),
                                       NESTED("actor:despawn", despawn, 0),
                                       NESTED("client:ready", ready, 0),
                                       NESTED("client:actor:update", owner_update, 0),
                                       NESTED("client:input", inputs, 0),
                                       NESTED("request_snapshot", NULL, 0),
                                       NESTED("ack", ack, 0),
                                       NESTED("error", error_reply, 0),
                                       {0}};

static bool has_type(const json_t *value, member_type wanted) {
  double number = json_number_value(value);
  switch (wanted) {
    case STRING: return json_is_string(value);
    case STRING_OR_NULL: return json_is_string(value) || json_is_null(value);
    case NUMBER: return json_is_number(value);
    case WHOLE: return json_is_number(value) && number >= 0 && number < 0x1p53 && number == floor(number);
    case BOOLEAN: return json_is_boolean(value);
    default: return json_is_object(value);
  }
}

static tl_status check_member(const json_t *value, const member_rule *rule, tl_error *error);

/* The error's message is built from the inside out: each caller prefixes its own part of the member's path. */
static tl_status check_value(const json_t *value, const member_rule *rule, tl_error *error) {
  static const char *const type_names[] = {
      "a string", "a string or null", "a number", "a whole number from 0 to 2^53 - 1", "true or false", "an object"};
  if (!has_type(value, rule->type)) return tl_fail(error, TL_INVALID, " must be %s", type_names[rule->type]);
  for (const member_rule *inner = rule->members; inner && inner->name; inner++)
    if (check_member(json_object_get(value, inner->name), inner, error) != TL_OK)
      return tl_error_prefix(error, ".%s", inner->name), TL_INVALID;
  return TL_OK;
}

static tl_status check_member(const json_t *value, const member_rule *rule, tl_error *error) {
  if (rule->flags & OPTIONAL && (!value || json_is_null(value))) return TL_OK;
  if (!value) return tl_fail(error, TL_INVALID, " is missing");
  if (!(rule->flags & LIST)) return check_value(value, rule, error);
  if (!json_is_array(value)) return tl_fail(error, TL_INVALID, " must be an array");
  for (size_t i = 0; i < json_array_size(value); i++)
    if (check_value(json_array_get(value, i), rule, error) != TL_OK)
      return tl_error_prefix(error, "[%zu]", i), TL_INVALID;
  return TL_OK;
}

static tl_status check_message(const json_t *message, tl_actor_type *type, tl_error *error) {
  const json_t *name = json_object_get(message, "type");
  if (!json_is_string(name)) return tl_fail(error, TL_INVALID, "a message must be an object with a string as its type");
  const member_rule *rule = messages;
  while (rule->name &&
         (strlen(rule->name) != json_string_length(name) || strcmp(rule->name, json_string_value(name)) != 0))
    rule++;
  if (!rule->name) return tl_fail(error, TL_INVALID, "the type \"%.60s\" is not known", json_string_value(name));
  for (const member_rule *inner = rule->members; inner && inner->name; inner++)
    if (check_member(json_object_get(message, inner->name), inner, error) != TL_OK)
      return tl_error_prefix(error, "%s: %s", rule->name, inner->name), TL_INVALID;
  *type = (tl_actor_type)(rule - messages);
  return TL_OK;
}

tl_status tl_actor_check_depth(const uint8_t *text, size_t size, int most, tl_error *error) {
  if (!tl_json_is_deeper(text, size, most)) return TL_OK;
  return tl_fail(error, TL_LIMIT, "the message nests more than %d deep", most);
}

tl_status tl_actor_read(const char *text, size_t size, json_t **message, tl_actor_type *type, tl_error *error) {
  if (size > TL_ACTOR_BYTES_MAX)
    return tl_fail(error, TL_LIMIT, "a message of %zu bytes is over the limit of %d", size, TL_ACTOR_BYTES_MAX);
  if (!size) return tl_fail(error, TL_INVALID, "the message is empty");
  TL_TRY(tl_actor_check_depth((const uint8_t *)text, size, TL_ACTOR_DEPTH_MAX, error));
  size_t valid = tl_utf8_span((const uint8_t *)text, size);
  if (valid < size) return tl_fail(error, TL_INVALID, "the message is not UTF-8 at byte %zu", valid);
  size_t flags = JSON_DECODE_ANY | JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL;
  json_error_t fault = {0};
  json_t *root = tl_json_load(text, size, flags, &fault);
  /* JavaScript writes whole numbers plainly up to 1e21, which is past 64 bits. */
  if (!root && json_error_code(&fault) == json_error_numeric_overflow)
    root = tl_json_load(text, size, flags | JSON_DECODE_INT_AS_REAL, &fault);
  if (!root && json_error_code(&fault) == json_error_out_of_memory) return tl_fail_memory(error);
  if (!root) return tl_fail(error, TL_INVALID, "the message is not JSON at byte %d: %s", fault.position, fault.text);
  tl_status status = check_message(root, type, error);
  if (status != TL_OK) return json_decref(root), status;
  *message = root;
  return TL_OK;
}

tl_status tl_actor_message_encode(const char *json, size_t json_size, uint8_t *bytes, size_t room, size_t *size,
                                  tl_error *error) {
  json_t *message;
  tl_actor_type type;
  TL_TRY(tl_actor_read(json, json_size, &message, &type, error));
  tl_bytes text = {0};
  tl_json_writer writer = {&(tl_memory){0}, &text, false};
  tl_json_put_tree(&writer, "", message);
  json_decref(message);
  tl_status status = writer.has_failed ? tl_fail_memory(error) : TL_OK;
  /* A number such as 1e20 grows when it is written. */
  if (status == TL_OK && text.count > TL_ACTOR_BYTES_MAX)
    status = tl_fail(error, TL_LIMIT, "written out, it is over the limit of %d bytes", TL_ACTOR_BYTES_MAX);
  return tl_copy_out(status, text, bytes, room, size, error);
}
