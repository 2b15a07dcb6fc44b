/* The fixed formats by number: each one's name, its shape (shape.h), and the library's codec for it. */
#pragma once

#include "lua/formats/shape.h"

enum { TL_FORMAT_COUNT = 19 };
extern const char *const tl_format_names[TL_FORMAT_COUNT + 1];
bool tl_format_is_json(int format);

/* Replaces the value on top of the stack by its bytes. */
void tl_format_encode(tl_shape *shape, int format);

/* Pushes the value, unless the bytes are bad. */
tl_status tl_format_decode(tl_shape *shape, int format, const uint8_t *bytes, size_t size, tl_error *error);
