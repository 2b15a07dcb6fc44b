/* What every function of the module does at its start and end: it reads its arguments and its table of options, and
 * turns a status into results or an error. The readers raise on a value that is not what they expect. */
#pragma once

#include "lua_support/values.h"
#include "tidelock/animation.h"
#include "tidelock/messages.h"
#include "tidelock/token.h"

/* A list of names that ends with NULL, as every `names` here does. */
#define TL_LUA_NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The index of `word` among the names. If it is not there, raises: unknown `what` "word", with the likely spelling. */
int tl_lua_find_name(lua_State *L, const char *what, const char *word, const char *const *names);

/* Arguments */

tl_id tl_lua_check_id(lua_State *L, int index);
const char *tl_lua_check_c_string(lua_State *L, int index, const char *if_zero_byte);
void tl_lua_optional_fields(lua_State *L, int index, tl_lua_scratch *scratch);

/* A `send` or `input` has a name, which the first returns, optional fields, and then options for the second. */
const char *tl_lua_check_message(lua_State *L, tl_lua_scratch *scratch);
tl_send_options tl_lua_send_options(lua_State *L, const char *what, const char *const *names);

/* An id, or 0 for false. Nil is refused, since it is more likely a mistake than a wish for no parent. */
tl_id tl_lua_check_parent(lua_State *L, int index);

/* False unless the value is a list of 2 or 3 numbers. With 2, z stays as it is. */
bool tl_lua_to_point(lua_State *L, int index, const char *what, double point[3]);

/* A `play` has an id, and then a state and options. The state is NULL if only the speed is to change. */
const char *tl_lua_check_play(lua_State *L, const char *what, tl_play_options *options);

/* Takes a key as 32 bytes or 64 hex digits. */
void tl_lua_to_key(lua_State *L, int index, const char *name, uint8_t key[TL_KEY_BYTES]);

/* Tables. `what` begins an error's message. */

/* Refuses any key but the names. With the second, a last argument that is left out becomes an empty table. */
void tl_lua_check_options(lua_State *L, int index, const char *what, const char *const *names);
void tl_lua_optional_options(lua_State *L, int index, const char *what, const char *const *names);

/* Returns the length of a list, which may have no other keys but the names, or none if `names` is NULL. */
size_t tl_lua_check_list(lua_State *L, int index, const char *what, const char *const *names);

/* The same for a table that may be long, without a pass over its items. It checks the keys that `next` gives after the
 * last item, which are all the others unless Lua keeps that item in the table's hash part. */
size_t tl_lua_check_long_list(lua_State *L, int index, const char *what);

/* Copies a list's first items. False if one is not a number. */
bool tl_lua_to_numbers(lua_State *L, int index, double *numbers, size_t count);

size_t tl_lua_count_keys(lua_State *L, int index);

typedef struct tl_lua_key {
  const char *text;
  size_t size;
} tl_lua_key;

/* Sorts up to `*count` keys of a table into a userdata, which it pushes, and sets `*count` to how many it found. If a
 * key is not a string it returns NULL, and leaves that key and its value on the stack. */
const tl_lua_key *tl_lua_sort_keys(lua_State *L, int index, size_t *count);

/* Options, which are members of the table at `index`. They are read raw, so no code of the game's runs, and a string
 * stays valid while the table holds it. */

int tl_lua_push_member(lua_State *L, int index, const char *name);            /* returns its Lua type */
bool tl_lua_push_option(lua_State *L, int index, const char *name, int type); /* false if it is nil */
bool tl_lua_boolean_option(lua_State *L, int index, const char *name);
double tl_lua_number_option(lua_State *L, int index, const char *name, double fallback, double low, double high);
int64_t tl_lua_integer_option(lua_State *L, int index, const char *name, int64_t fallback, int64_t low, int64_t high);
uint32_t tl_lua_count_option(lua_State *L, int index, const char *name, uint32_t high); /* from 1; 0 if absent */
const char *tl_lua_string_option(lua_State *L, int index, const char *name, const char *fallback);
int tl_lua_choice_option(lua_State *L, int index, const char *name, const char *const *names); /* 0 if absent */
tl_transport tl_lua_transport_option(lua_State *L, int index);
void tl_lua_key_option(lua_State *L, int index, uint8_t key[TL_KEY_BYTES]);

/* Pushes an optional function, and returns whether there is one. This option alone may come from a metatable. */
bool tl_lua_push_function_option(lua_State *L, int index, const char *name);

/* Results. Each function that returns an int gives the number of results, for a lua_CFunction to return. */

void tl_lua_push_hex(lua_State *L, const uint8_t *bytes, size_t size);

/* Gives nil and the message. */
int tl_lua_decline(lua_State *L, const tl_error *error);

/* Declines a failure that a caller should expect: TL_IO, TL_FULL or TL_BAD_POLICY. Raises any other, as misuse. */
int tl_lua_fail(lua_State *L, const tl_error *error);

/* These give the result in their name for TL_OK, and otherwise call tl_lua_fail. */
int tl_lua_nothing_or_fail(lua_State *L, tl_status status, const tl_error *error);
int tl_lua_true_or_fail(lua_State *L, tl_status status, const tl_error *error);
int tl_lua_integer_or_fail(lua_State *L, tl_status status, const uint64_t *integer, const tl_error *error);

/* For a call about a client that may have just left, or about its bytes: only TL_INVALID is raised. */
int tl_lua_true_or_decline(lua_State *L, tl_status status, const tl_error *error);
