/* `tl.formats`, and the lines of `tidelock encode` and `decode`. Each format's shape is one function, which either
 * fills a struct from a table or a table from a struct. All of these may raise. */
#pragma once

#include <jansson.h>

#include "base/memory.h"
#include "lua/module.h"
#include "tidelock/formats.h"

/* One walk of a shape. The table that it has reached is on top of the stack. */
typedef struct tl_shape {
  lua_State *L;
  bool is_reading; /* the table */
  bool is_json;    /* what JSON has no type for is text */
  int kept;        /* the index of a table that keeps alive what the struct points to */
  char path[96];   /* for errors */
  tl_component_type component;
  tl_quant_grid grid;
  const uint8_t *key;
} tl_shape;

typedef void tl_shape_walk(tl_shape *shape, void *value);

typedef enum tl_scalar { TL_U8, TL_U16, TL_U32, TL_U64, TL_I8, TL_I16, TL_I64, TL_F32, TL_F64, TL_BOOLEAN } tl_scalar;

/* formats.c */
void tl_lua_define_formats(lua_State *L);
void tl_lua_push_formats(lua_State *L);
int tl_lua_encode_line(lua_State *L);
int tl_lua_decode_line(lua_State *L);

/* formats_scalars.c: the value on top of the stack, which reading pops and writing pushes. */
void tl_shape_scalar(tl_shape *shape, tl_scalar type, void *at);

/* formats_members.c. A refusal is of the value that the path names. */
TL_NORETURN TL_PRINTF(2) void tl_shape_refuse(tl_shape *shape, const char *format, ...);
void *tl_shape_allocate(tl_shape *shape, size_t size);
void tl_shape_push_hex(lua_State *L, const uint8_t *bytes, size_t size);
const uint8_t *tl_shape_from_hex(tl_shape *shape, const char *hex, size_t length, size_t *size);

/* Around a member: when reading the first pushes it, and when writing the second pops it into its table. */
size_t tl_shape_enter(tl_shape *shape, const char *name);
void tl_shape_leave(tl_shape *shape, const char *name, size_t path_length);

/* Always, when writing. */
bool tl_shape_has(tl_shape *shape, const char *name);

void tl_shape_table(tl_shape *shape, tl_shape_walk *walk, void *value);
void tl_shape_object(tl_shape *shape, const char *name, tl_shape_walk *walk, void *value);
void *tl_shape_list(tl_shape *shape, const char *name, tl_shape_walk *walk, const void *items, size_t *count,
                    size_t item_size);
void tl_shape_member(tl_shape *shape, const char *name, tl_scalar type, void *at);
void tl_shape_triple(tl_shape *shape, const char *name, tl_scalar type, void *at, size_t item_size);
void tl_shape_text(tl_shape *shape, const char *name, const char **text, size_t *size);
void tl_shape_data(tl_shape *shape, const char *name, const uint8_t **data, size_t *size);

/* clang-format off */
#define TL_SHAPE(shape, name, field)                                                                       \
  tl_shape_member(shape, name, _Generic(field, uint8_t: TL_U8, uint16_t: TL_U16, uint32_t: TL_U32,         \
                                        uint64_t: TL_U64, int8_t: TL_I8, int16_t: TL_I16, int64_t: TL_I64, \
                                        float: TL_F32, double: TL_F64, bool: TL_BOOLEAN), &(field))
/* clang-format on */

/* formats_shapes.c and formats_peer.c */
tl_shape_walk tl_shape_anim_packet, tl_shape_anim_batch, tl_shape_state_update, tl_shape_input_command,
    tl_shape_component, tl_shape_world_position, tl_shape_quant_sync, tl_shape_quant_update, tl_shape_character_state,
    tl_shape_signing;

typedef struct tl_signing {
  tl_signed_message message;
  const uint8_t *secret;
} tl_signing;

const uint8_t *tl_shape_key(tl_shape *shape, const char *name);

/* formats_codecs.c. Encoding replaces the value on top of the stack by its bytes. Decoding pushes the value. */
enum { TL_FORMAT_COUNT = 19 };
extern const char *const tl_format_names[TL_FORMAT_COUNT + 1];
bool tl_format_is_json(int format);
void tl_format_encode(tl_shape *shape, int format);
tl_status tl_format_decode(tl_shape *shape, int format, const uint8_t *bytes, size_t size, tl_error *error);

/* formats_json.c. What C allocated is held by a userdata that stays on the stack, so that an error leaks nothing. */
typedef struct tl_lua_holder {
  tl_memory memory;
  tl_bytes text;
  json_t *json;
  tl_signed_message *message;
  tl_anim_tracker *tracker;
} tl_lua_holder;

#define TL_LUA_HOLDER "tidelock.holder"
#define TL_LUA_JSON_ARRAY "tidelock.json_array"
int tl_lua_release_holder(lua_State *L);
tl_lua_holder *tl_lua_push_holder(lua_State *L, const char *type);
void tl_lua_push_json(lua_State *L, json_t *json);

/* Replaces the value on top of the stack by its JSON. */
void tl_lua_write_json(lua_State *L);
