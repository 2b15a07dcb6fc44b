/* The `entity`, `viewer` and `client` of classify. They fetch a value when it is read, and report that it was. */
#include "lua_support/values.h"
#include "policy/policy.h"

typedef struct subject {
  tl_policy *policy;
  tl_subject which;
} subject;

static const subject *check_subject(lua_State *L) {
  const subject *self = lua_touserdata(L, 1);
  if (!self->policy->question)
    luaL_error(L, "an entity, viewer or client can be read only inside classify or animation rules");
  return self;
}

static int push_optional(lua_State *L, uint64_t id) {
  if (id) lua_pushinteger(L, (lua_Integer)id);
  return id != 0;
}

/* For a member with no value. Raises if it can never have one, since nil might reveal what was meant to be hidden. */
static int read_absent(lua_State *L, const char *shape) {
  lua_getfield(L, lua_upvalueindex(1), shape);
  lua_getfield(L, -1, "check");
  lua_insert(L, -2), lua_pushvalue(L, 2);
  lua_call(L, 2, 0);
  return 0;
}

static int read_client(lua_State *L, tl_question *question, const char *name) {
  unsigned readable = !strcmp(name, "id") ? TL_READ_ID : !strcmp(name, "role") ? TL_READ_ROLE : TL_READ_IDENTITY;
  if (readable == TL_READ_IDENTITY && strcmp(name, "identity") != 0) return read_absent(L, "client");
  tl_question_note(question, TL_OF_CLIENT, readable);
  if (readable == TL_READ_ID) return push_optional(L, question->client);
  lua_pushstring(L, readable == TL_READ_ROLE ? question->role : question->identity);
  return 1;
}

static int read_entity(lua_State *L, const subject *self, const char *name) {
  static const char *const reserved[] = {"id", "owner", "layer", "parent"};
  tl_question *question = self->policy->question;
  uint32_t index = question->entities[self->which];
  if (!index) return read_absent(L, "entity");
  tl_world *world = question->world;
  const tl_entity *entity = &world->entities.items[index];
  const tl_kind *kind = tl_kind_of(world, entity);
  int field = tl_kind_find(kind, name);
  if (field != TL_NO_FIELD) {
    tl_question_note(question, self->which, (unsigned)field);
    const tl_value *value = tl_world_get_field(world, index, (unsigned)field);
    if (!value) return luaL_error(L, "out of memory");
    return tl_lua_push_value(L, value), 1;
  }
  if (self->policy->speed && !strcmp(name, "speed")) {
    tl_question_note(question, TL_OF_ENTITY, TL_READ_SPEED);
    return lua_pushnumber(L, *self->policy->speed), 1;
  }
  if (!strcmp(name, "kind")) return lua_pushstring(L, kind->name), 1;
  const uint64_t values[] = {entity->id, entity->owner, world->grid.places.items[index].layer,
                             world->entities.items[entity->parent].id};
  for (unsigned i = 0; i < TL_COUNT(reserved); i++) {
    if (strcmp(name, reserved[i]) != 0) continue;
    tl_question_note(question, self->which, TL_READ_ID + i);
    return TL_READ_ID + i == TL_READ_LAYER ? (lua_pushinteger(L, (lua_Integer)values[i]), 1)
                                           : push_optional(L, values[i]);
  }
  return read_absent(L, self->policy->speed ? "animated" : "entity");
}

static int read_member(lua_State *L) {
  const subject *self = check_subject(L);
  if (lua_type(L, 2) != LUA_TSTRING) return 0;
  const char *name = lua_tostring(L, 2);
  return self->which == TL_OF_CLIENT ? read_client(L, self->policy->question, name) : read_entity(L, self, name);
}

static int refuse_write(lua_State *L) { return luaL_error(L, "a policy can read the world but not change it"); }

static int are_same(lua_State *L) {
  const subject *a = check_subject(L), *b = lua_touserdata(L, 2);
  tl_question *question = a->policy->question;
  bool are_entities = a->which != TL_OF_CLIENT && b->which != TL_OF_CLIENT;
  if (are_entities) tl_question_note(question, TL_OF_ENTITY, TL_READ_SAMENESS);
  lua_pushboolean(L, are_entities && question->entities[TL_OF_ENTITY] == question->entities[TL_OF_VIEWER]);
  return 1;
}

void tl_policy_push_subjects(lua_State *L, tl_policy *policy) {
  static const luaL_Reg methods[] = {
      {"__index", read_member}, {"__newindex", refuse_write}, {"__eq", are_same}, {NULL, NULL}};
  lua_createtable(L, TL_SUBJECTS, 0);
  lua_newtable(L);
  lua_getfield(L, -3, "shapes");
  luaL_setfuncs(L, methods, 1);
  tl_lua_set_string(L, "__metatable", "read only");
  for (int which = 0; which < TL_SUBJECTS; which++) {
    *(subject *)lua_newuserdatauv(L, sizeof(subject), 0) = (subject){policy, (tl_subject)which};
    lua_pushvalue(L, -2);
    lua_setmetatable(L, -2);
    lua_rawseti(L, -3, which + 1);
  }
  lua_pop(L, 1);
}
