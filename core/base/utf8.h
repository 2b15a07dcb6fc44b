/* Checks that text is UTF-8. Overlong forms, surrogates and code points past U+10FFFF are not. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The size of the character that starts at `at`, where `left` bytes remain; 0 if it is not UTF-8. */
size_t tl_utf8_size(const uint8_t *at, size_t left);

/* How many bytes come before the first that is not UTF-8. */
size_t tl_utf8_span(const uint8_t *bytes, size_t size);
