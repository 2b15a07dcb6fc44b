/* Parses JSON with Jansson, guarding against deep nesting and against running out of memory. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* Check this before parsing: Jansson recurses, and its own depth limit is too deep for a small stack. */
bool tl_json_is_deeper(const uint8_t *bytes, size_t size, int most);

/* Like json_loadb, but fails with json_error_out_of_memory when memory runs out. Jansson itself would then report a
 * syntax error, or drop characters. */
json_t *tl_json_load(const char *text, size_t size, size_t flags, json_error_t *fault);
