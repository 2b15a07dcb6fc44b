/* The client as a WebAssembly module. An instance holds one client, so its state is static. */
#pragma once

#include "client/client.h"
#include "tidelock/simulation.h"

/* Values reach JavaScript on a stack that it keeps. A name is terminated, and stays put until more is received. */
TL_WASM_IMPORT(pushNull) void js_push_null(void);
TL_WASM_IMPORT(pushBoolean) void js_push_boolean(bool value);
TL_WASM_IMPORT(pushNumber) void js_push_number(double value);
TL_WASM_IMPORT(pushBigInt) void js_push_big_int(int64_t value);
TL_WASM_IMPORT(pushName) void js_push_name(const char *name);
TL_WASM_IMPORT(pushText) void js_push_text(const char *bytes, size_t size);
TL_WASM_IMPORT(pushBytes) void js_push_bytes(const char *bytes, size_t size);
TL_WASM_IMPORT(pushArray) void js_push_array(void);
TL_WASM_IMPORT(pushObject) void js_push_object(void);
TL_WASM_IMPORT(append) void js_append(void); /* the top value, to the array below it */
TL_WASM_IMPORT(assign) void js_assign(void); /* the top value, by the key below it, to the object below that */

/* link.c */
extern tl_client *tl_web_client;

/* step_world.c: the world of the function that is running. JavaScript makes no call on it at any other time. */
extern tl_step_world *tl_web_world;

/* reading.c */
void tl_web_push_integer(uint64_t value);
void tl_web_push_ids(const tl_id *ids, size_t count);
void tl_web_set_numbers(const char *key, const double *numbers, uint32_t count);
void tl_web_push_state(const tl_state *state, bool is_sample);
void tl_web_push_fields(const tl_state *message);

/* arguments.c: what JavaScript has given since it last began */
const char *tl_web_name(void);
const tl_field_value *tl_web_fields(void);
size_t tl_web_field_count(void);

/* Pushes the message of a failure, and returns the status. */
tl_status tl_web_finish(tl_status status, const tl_error *error);
