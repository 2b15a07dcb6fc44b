#include "lua/client.h"

#include <sodium.h>

#include "client/network.h"
#include "lua/step.h"
#include "tidelock/reads.h"

tl_lua_client *tl_lua_check_client(lua_State *L, int index) {
  tl_lua_client *self = tl_lua_check_object(L, index, TL_LUA_CLIENT);
  if (!self->client) luaL_error(L, "the client is closed");
  if (self->is_sending) luaL_error(L, "a client cannot be used from its own send");
  return self;
}

static tl_client *client_of(lua_State *L) { return tl_lua_check_client(L, 1)->client; }

/* Connecting */

static const uint8_t *to_token(lua_State *L, int index, uint8_t token[TL_TOKEN_BYTES]) {
  size_t length = 0, size = 0;
  const char *text = lua_type(L, index) == LUA_TSTRING ? lua_tolstring(L, index, &length) : "";
  if (length == TL_TOKEN_BYTES) return memcpy(token, text, length);
  if (sodium_base642bin(token, TL_TOKEN_BYTES, text, length, " \t\r\n", &size, NULL, sodium_base64_VARIANT_ORIGINAL) ||
      size != TL_TOKEN_BYTES)
    luaL_error(L, "token: expected 2048 bytes, plain or in base64");
  return token;
}

/* NULL if the options have none. */
static const uint8_t *ticket_option(lua_State *L, int index, uint8_t ticket[TL_TICKET_BYTES]) {
  const char *text = tl_lua_string_option(L, index, "ticket", NULL);
  size_t size = 0;
  if (text &&
      (sodium_hex2bin(ticket, TL_TICKET_BYTES, text, strlen(text), " \t\r\n", &size, NULL) || size != TL_TICKET_BYTES))
    luaL_error(L, "ticket: expected 32 hex digits");
  return text ? ticket : NULL;
}

static int read_ticket(lua_State *L) {
  uint8_t ticket[TL_TICKET_BYTES];
  tl_error error;
  if (tl_client_ticket(client_of(L), ticket, &error) != TL_OK) return tl_lua_fail(L, &error);
  return tl_lua_push_hex(L, ticket, sizeof ticket), 1;
}

static int renew(lua_State *L) {
  uint8_t token[TL_TOKEN_BYTES];
  tl_error error;
  tl_status status = tl_client_renew(client_of(L), lua_toboolean(L, 2) ? to_token(L, 2, token) : NULL, &error);
  return tl_lua_true_or_fail(L, status, &error);
}

static int call_renew(lua_State *L) {
  if (!tl_lua_push_object(L, lua_touserdata(L, 1))) return 0;
  lua_replace(L, 1);
  lua_getiuservalue(L, 1, TL_LUA_CLIENT_RENEW);
  lua_pushvalue(L, 1);
  tl_lua_call(L, 1, 1);
  return lua_isnil(L, 2) || !((tl_lua_client *)lua_touserdata(L, 1))->client ? 0 : renew(L);
}

/* A client's update calls this last, so the game's `renew` may close the client. */
static void ask_for_token(void *context, tl_client *client) {
  (void)client;
  tl_lua_call_back(((tl_lua_client *)context)->module, call_renew, context);
}

static void send_packet(void *context, const uint8_t *bytes, size_t size) {
  tl_lua_client *self = context;
  self->is_sending = true;
  tl_lua_send_packet(self->module, (tl_lua_packet){self, TL_LUA_CLIENT_SEND, bytes, size}, self->client);
  self->is_sending = false;
}

int tl_lua_connect(lua_State *L) {
  tl_lua_check_options(
      L, 1, "tl.connect",
      TL_LUA_NAMES("token", "transport", "address", "tls", "trusted", "renew", "attempts", "send", "ticket"));
  uint8_t token[TL_TOKEN_BYTES], ticket[TL_TICKET_BYTES];
  tl_lua_module *module = tl_lua_module_of(L);
  bool needs_token = lua_getfield(L, 1, "send") == LUA_TNIL;
  needs_token |= lua_getfield(L, 1, "token") != LUA_TNIL;
  tl_client_options options = {.size = sizeof options,
                               .token = needs_token ? to_token(L, -1, token) : NULL,
                               .loop = module->loop,
                               .transport = tl_lua_transport_option(L, 1),
                               .tls = tl_lua_boolean_option(L, 1, "tls"),
                               .address = tl_lua_string_option(L, 1, "address", NULL),
                               .trusted = tl_lua_string_option(L, 1, "trusted", NULL),
                               .attempts = tl_lua_count_option(L, 1, "attempts", INT32_MAX)};
  options.ticket = ticket_option(L, 1, ticket);
  tl_lua_client *self = options.context = tl_lua_new_object(L, TL_LUA_CLIENT, sizeof *self);
  self->module = module;
  if (tl_lua_keep_function(L, 1, "renew", TL_LUA_CLIENT_RENEW)) options.renew = ask_for_token;
  if (tl_lua_keep_function(L, 1, "send", TL_LUA_CLIENT_SEND)) options.send = send_packet;
  tl_error error;
  return tl_connection_open(&options, 0, &self->client, &error) == TL_OK ? 1 : tl_lua_fail(L, &error);
}

static int receive(lua_State *L) {
  size_t size;
  const uint8_t *bytes = (const uint8_t *)luaL_checklstring(L, 2, &size);
  const tl_lua_client *self = luaL_checkudata(L, 1, TL_LUA_CLIENT);
  if (self->lingering.has_begun) {
    tl_client *client = self->is_sending ? NULL : self->lingering.client;
    return tl_lua_true_or_closed(L, client && tl_client_receive(client, bytes, size, NULL) == TL_OK);
  }
  tl_lua_check_client(L, 1);
  if (self->client->prediction.steps.is_running) return luaL_error(L, "a client cannot receive from its own step");
  tl_error error;
  bool is_outermost = tl_lua_try_begin_callbacks(L, self->module);
  tl_status status = tl_client_receive(self->client, bytes, size, &error);
  if (is_outermost) tl_lua_end_callbacks(L, self->module);
  return tl_lua_true_or_decline(L, status, &error);
}

static int close_client(lua_State *L) {
  tl_lua_client *self = tl_lua_check_closing(L, TL_LUA_CLIENT);
  if (self->client && (self->is_tapping || self->is_sending || self->client->prediction.steps.is_running))
    return luaL_error(L, "a client cannot be closed from its own step or tap, or its send");
  tl_lua_close_client(L, self);
  if (lua_getiuservalue(L, 1, TL_LUA_CLIENT_SIM_MEMBERS) == LUA_TTABLE) lua_pushnil(L), lua_rawsetp(L, -2, self);
  return 0;
}

/* Reading */

static int read_state(lua_State *L, bool is_sample) {
  const tl_state *state;
  tl_error error;
  if ((is_sample ? tl_client_try_sample : tl_client_try_get)(client_of(L), tl_lua_check_id(L, 2), &state, &error) !=
      TL_OK)
    return tl_lua_fail(L, &error);
  tl_lua_push_state(L, state, is_sample);
  return 1;
}

static int get(lua_State *L) { return read_state(L, false); }
static int sample(lua_State *L) { return read_state(L, true); }

static int entities(lua_State *L) {
  size_t count;
  const tl_id *ids;
  tl_error error;
  bool drawn = luaL_checkoption(L, 2, "held", TL_LUA_NAMES("held", "drawn"));
  if (tl_client_try_entities(client_of(L), drawn, &ids, &count, &error) != TL_OK) return tl_lua_fail(L, &error);
  lua_createtable(L, (int)count, 0);
  for (size_t i = 0; i < count; i++) lua_pushinteger(L, (lua_Integer)ids[i]), lua_rawseti(L, -2, (lua_Integer)i + 1);
  return 1;
}

static int events(lua_State *L) {
  static const char *const types[] = {"spawn", "despawn", "animation", "error", "event", "created"};
  lua_newtable(L);
  const tl_event *event;
  for (lua_Integer i = 1; (event = tl_client_next_event(client_of(L))); i++) {
    lua_createtable(L, 0, 4);
    tl_lua_set_string(L, "type", types[event->type]);
    if (event->id) tl_lua_set_integer(L, "id", event->id);
    if (event->sequence) tl_lua_set_integer(L, "sequence", event->sequence);
    tl_lua_set_string(L, "kind", event->kind);
    tl_lua_set_string(L, event->type == TL_EVENT_ERROR ? "code" : "state", event->text);
    tl_lua_set_string(L, "layer", event->layer);
    tl_lua_set_message(L, event->message);
    lua_rawseti(L, -2, i);
  }
  return 1;
}

static int stats(lua_State *L) {
  tl_lua_push_statistics(L, tl_client_statistic_table, tl_client_statistics(client_of(L)));
  return 1;
}

/* Gives `client.id`, or a method. */
static int index_client(lua_State *L) {
  const tl_lua_client *self = lua_touserdata(L, 1);
  if (lua_type(L, 2) != LUA_TSTRING || strcmp(lua_tostring(L, 2), "id") != 0)
    return lua_rawget(L, lua_upvalueindex(1)), 1;
  if (!self->client || !self->client->stats.id) return 0;
  return lua_pushinteger(L, (lua_Integer)self->client->stats.id), 1;
}

/* Events, inputs and prediction */

static int send_event(lua_State *L) {
  tl_lua_scratch scratch;
  const char *name = tl_lua_check_message(L, &scratch);
  tl_send_options options = tl_lua_send_options(L, "client:send", TL_LUA_NAMES("unreliable"));
  tl_error error;
  tl_status status = tl_client_send(client_of(L), name, scratch.fields, scratch.field_count, &options, &error);
  return tl_lua_true_or_fail(L, status, &error);
}

static int input(lua_State *L) {
  tl_lua_scratch scratch;
  const char *name = tl_lua_check_message(L, &scratch);
  const tl_lua_client *self = tl_lua_check_client(L, 1);
  uint64_t sequence;
  tl_error error;
  bool is_outermost = tl_lua_try_begin_callbacks(L, self->module);
  tl_status status = tl_client_input(self->client, name, scratch.fields, scratch.field_count, &sequence, &error);
  if (is_outermost) tl_lua_end_callbacks(L, self->module);
  return tl_lua_integer_or_fail(L, status, &sequence, &error);
}

static int predict(lua_State *L) {
  lua_settop(L, 3);
  tl_lua_steps steps = tl_lua_to_steps(L, 2, 3);
  tl_client *client = client_of(L);
  if (client->prediction.steps.is_running) return luaL_error(L, "a step cannot replace itself");
  tl_error error;
  if (tl_client_set_simulation(client, &steps.simulation, &error) != TL_OK) return tl_lua_fail(L, &error);
  lua_setiuservalue(L, 1, TL_LUA_CLIENT_STEP);
  tl_client_predict(client, steps.step, steps.context);
  return 0;
}

/* Write requests */

/* Gives the request's sequence number. An entity that has just gone is no misuse. */
static int finish_request(lua_State *L, tl_status status, const uint64_t *sequence, const tl_error *error) {
  return status == TL_NOT_FOUND ? tl_lua_decline(L, error) : tl_lua_integer_or_fail(L, status, sequence, error);
}

static int set(lua_State *L) {
  tl_id id = tl_lua_check_id(L, 2);
  tl_lua_scratch scratch;
  tl_lua_to_fields(L, 3, &scratch);
  uint64_t sequence;
  tl_error error;
  tl_status status = tl_client_set(client_of(L), id, scratch.fields, scratch.field_count, &sequence, &error);
  return finish_request(L, status, &sequence, &error);
}

static int spawn(lua_State *L) {
  const char *kind = luaL_checkstring(L, 2);
  tl_lua_scratch scratch;
  tl_lua_optional_fields(L, 3, &scratch);
  uint64_t sequence;
  tl_error error;
  tl_status status = tl_client_spawn(client_of(L), kind, scratch.fields, scratch.field_count, &sequence, &error);
  return finish_request(L, status, &sequence, &error);
}

static int despawn(lua_State *L) {
  uint64_t sequence;
  tl_error error;
  tl_status status = tl_client_despawn(client_of(L), tl_lua_check_id(L, 2), &sequence, &error);
  return finish_request(L, status, &sequence, &error);
}

static int own(lua_State *L, bool owned) {
  uint64_t sequence;
  tl_error error;
  tl_status status = tl_client_own(client_of(L), tl_lua_check_id(L, 2), owned, &sequence, &error);
  return finish_request(L, status, &sequence, &error);
}

static int request(lua_State *L) { return own(L, true); }
static int release(lua_State *L) { return own(L, false); }

static const luaL_Reg methods[] = {{"renew", renew},     {"receive", receive},    {"close", close_client},
                                   {"get", get},         {"sample", sample},      {"entities", entities},
                                   {"events", events},   {"stats", stats},        {"send", send_event},
                                   {"input", input},     {"predict", predict},    {"set", set},
                                   {"spawn", spawn},     {"despawn", despawn},    {"request", request},
                                   {"release", release}, {"ticket", read_ticket}, {NULL, NULL}};

const tl_lua_type tl_lua_client_type = {TL_LUA_CLIENT, methods, close_client, index_client};
