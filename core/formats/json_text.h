/* What the formats that are JSON ask of text before they parse or write it. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Of the character that starts here, with `left` bytes to go; 0 if it is not UTF-8. */
size_t tl_utf8_size(const uint8_t *at, size_t left);

/* How many of the bytes come before the first that is not UTF-8. */
size_t tl_utf8_span(const uint8_t *bytes, size_t size);

/* jansson recurses, and its own limit is too deep for a small stack. */
bool tl_json_is_deeper(const uint8_t *bytes, size_t size, int most);

/* As json_loadb. For want of memory that blames the text or leaves characters out; this gives the code for it. */
json_t *tl_json_load(const char *text, size_t size, size_t flags, json_error_t *fault);
