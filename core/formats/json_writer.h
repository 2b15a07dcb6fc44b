/* Writes JSON straight into a buffer. Jansson's own writer needs a tree, and gives 0.1 seventeen digits.
 *
 * The caller supplies the structure: `before` is the punctuation and key that lead up to a value, such as ",\"x\":",
 * and is written as it stands. No output depends on the locale. */
#pragma once

#include <jansson.h>

#include "base/memory.h"

/* Once memory has run out a writer appends nothing more, so a run of calls needs one check of `has_failed`. */
typedef struct tl_json_writer {
  tl_memory *memory;
  tl_bytes *out;
  bool has_failed;
} tl_json_writer;

/* Which characters of a string are escaped. */
typedef enum tl_json_escapes {
  TL_ESCAPE_JSON,  /* the quote, the backslash and control characters, as JSON requires */
  TL_ESCAPE_HTML,  /* also < > & U+2028 U+2029, and TL_JSON_HELD_NUL as \u0000: the peer format's canonical form */
  TL_ESCAPE_LABEL, /* only the quote, the backslash and the newline: a Prometheus label */
} tl_json_escapes;

/* The overlong form of a NUL, which fits in a C string. */
#define TL_JSON_HELD_NUL "\xC0\x80"

enum { TL_JSON_NUMBER_TEXT = 48 };

/* The shortest text that reads back as this finite double, or float if `is_single`, in JavaScript's notation. */
void tl_json_format_number(double value, bool is_single, char text[TL_JSON_NUMBER_TEXT]);

/* Reserves `size` bytes and one for a terminator after the output, or gives NULL. The caller adds to `out->count`. */
char *tl_json_reserve(tl_json_writer *writer, size_t size);

/* Raw text, which is not escaped. */
void tl_json_put_bytes(tl_json_writer *writer, const void *raw, size_t size);
void tl_json_put(tl_json_writer *writer, const char *raw);

void tl_json_put_integer(tl_json_writer *writer, const char *before, int64_t value);

/* Writes null for a number that is not finite, and 0 for -0. */
void tl_json_put_number(tl_json_writer *writer, const char *before, double value);

/* A quoted string. Each byte that is not part of a UTF-8 character becomes U+FFFD. */
void tl_json_put_escaped(tl_json_writer *writer, const char *before, const char *text, size_t size,
                         tl_json_escapes escapes);
void tl_json_put_text(tl_json_writer *writer, const char *before, const char *text, size_t size);

/* As tl_json_put_text, for a C string. Writes null for NULL. */
void tl_json_put_string(tl_json_writer *writer, const char *before, const char *text);

/* A parsed value, without whitespace. */
void tl_json_put_tree(tl_json_writer *writer, const char *before, json_t *value);
