/* Converts between the structs of the fixed formats and Lua tables. A struct's shape is one function that names each of
 * its members once, and serves both ways: reading fills the struct from a table, and writing makes a table from it.
 * The functions here are the steps of which codecs.c builds the shapes. Any of them may raise. */
#pragma once

#include "lua/formats/json.h"

/* One conversion. The table that it has reached is on top of the stack. */
typedef struct tl_shape {
  lua_State *L;
  bool is_reading; /* from a table into a struct */
  bool is_json;    /* the table is from or for JSON, so 64-bit integers, bytes, NaN and infinities are strings */
  int kept;        /* the index of a table that keeps alive what the struct points to */
  char path[96];   /* of the current member, for errors */
  tl_component_type component;
  tl_quant_grid grid;
  const uint8_t *key; /* that a signed message must be signed with, or NULL */
} tl_shape;

typedef void tl_shape_walk(tl_shape *shape, void *value);

typedef enum tl_scalar { TL_U8, TL_U16, TL_U32, TL_U64, TL_I8, TL_I16, TL_I64, TL_F32, TL_F64, TL_BOOLEAN } tl_scalar;

/* Raises an error about the current member. */
TL_NORETURN TL_PRINTF(2) void tl_shape_refuse(tl_shape *shape, const char *format, ...);

/* These give memory that lasts as long as the conversion. */
void *tl_shape_allocate(tl_shape *shape, size_t size);
const uint8_t *tl_shape_from_hex(tl_shape *shape, const char *hex, size_t length, size_t *size);

/* Whether the table has a member that is not null. Always true when writing. */
bool tl_shape_has(tl_shape *shape, const char *name);

/* Extends the path by a member, and pushes that member when reading. Returns the path's old length. */
size_t tl_shape_enter(tl_shape *shape, const char *name);

/* These convert the value on top of the stack, which reading pops and writing pushes. */
void tl_shape_scalar(tl_shape *shape, tl_scalar type, void *at);
void tl_shape_table(tl_shape *shape, tl_shape_walk *walk, void *value);

/* These convert one member of the current table. */
void tl_shape_object(tl_shape *shape, const char *name, tl_shape_walk *walk, void *value);
void *tl_shape_list(tl_shape *shape, const char *name, tl_shape_walk *walk, const void *items, size_t *count,
                    size_t item_size);
void tl_shape_member(tl_shape *shape, const char *name, tl_scalar type, void *at);
void tl_shape_triple(tl_shape *shape, const char *name, tl_scalar type, void *at, size_t item_size);
void tl_shape_text(tl_shape *shape, const char *name, const char **text, size_t *size);
void tl_shape_data(tl_shape *shape, const char *name, const uint8_t **data, size_t *size);
const uint8_t *tl_shape_key(tl_shape *shape, const char *name); /* only reads */

/* tl_shape_member for a field, by its C type. */
/* clang-format off */
#define TL_SHAPE(shape, name, field)                                                                       \
  tl_shape_member(shape, name, _Generic(field, uint8_t: TL_U8, uint16_t: TL_U16, uint32_t: TL_U32,         \
                                        uint64_t: TL_U64, int8_t: TL_I8, int16_t: TL_I16, int64_t: TL_I64, \
                                        float: TL_F32, double: TL_F64, bool: TL_BOOLEAN), &(field))
/* clang-format on */
