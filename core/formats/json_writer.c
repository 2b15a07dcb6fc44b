#include "formats/json_writer.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/utf8.h"

/* digits * 10^exponent. Its text has no decimal point, so it reads the same in every locale. */
typedef struct decimal {
  uint64_t digits;
  int exponent;
} decimal;

static decimal rounded(double magnitude, int count) {
  char text[TL_JSON_NUMBER_TEXT];
  snprintf(text, sizeof text, "%.*e", count - 1, magnitude);
  decimal number = {0};
  const char *at = text;
  for (; *at != 'e'; at++)
    if (*at >= '0' && *at <= '9') number.digits = number.digits * 10 + (uint64_t)(*at - '0');
  number.exponent = (int)strtol(at + 1, NULL, 10) - (count - 1);
  return number;
}

static bool reads_as(decimal number, double magnitude, bool is_single) {
  char text[TL_JSON_NUMBER_TEXT];
  snprintf(text, sizeof text, "%" PRIu64 "e%d", number.digits, number.exponent);
  return (is_single ? (double)strtof(text, NULL) : strtod(text, NULL)) == magnitude;
}

static decimal shortest(double magnitude, bool is_single) {
  int exponent;
  bool is_power_of_two = frexp(magnitude, &exponent) == 0.5;
  /* Any shorter form of a normal number shows as trailing zeros at the precision that its type guarantees. */
  int count = is_single ? FLT_DIG : DBL_DIG;
  if (magnitude < (is_single ? FLT_MIN : DBL_MIN)) count = 1;
  for (; count < DBL_DECIMAL_DIG; count++) {
    decimal number = rounded(magnitude, count);
    if (reads_as(number, magnitude, is_single)) return number;
    /* The gap above a power of two is twice that below, so the decimal above may fit when the nearest does not. */
    number.digits++;
    if (is_power_of_two && reads_as(number, magnitude, is_single)) return number;
  }
  return rounded(magnitude, count);
}

void tl_json_format_number(double value, bool is_single, char text[TL_JSON_NUMBER_TEXT]) {
  TL_ASSERT(isfinite(value));
  static const char zeros[] = "00000000000000000000";
  decimal number = value == 0 ? (decimal){0} : shortest(fabs(value), is_single);
  for (; number.digits && number.digits % 10 == 0; number.digits /= 10) number.exponent++;
  char digits[21];
  int count = snprintf(digits, sizeof digits, "%" PRIu64, number.digits), whole = count + number.exponent;
  size_t room = TL_JSON_NUMBER_TEXT - 1;
  if (signbit(value)) *text++ = '-';
  if (whole < -5 || whole > 21)
    snprintf(text, room, "%c%s%se%+d", *digits, count > 1 ? "." : "", digits + 1, whole - 1);
  else if (whole <= 0)
    snprintf(text, room, "0.%.*s%s", -whole, zeros, digits);
  else if (whole >= count)
    snprintf(text, room, "%s%.*s", digits, whole - count, zeros);
  else
    snprintf(text, room, "%.*s.%s", whole, digits, digits + whole);
}

char *tl_json_reserve(tl_json_writer *writer, size_t size) {
  tl_bytes *out = writer->out;
  writer->has_failed = writer->has_failed || !tl_reserve(writer->memory, out, out->count + size + 1);
  return writer->has_failed ? NULL : (char *)out->items + out->count;
}

void tl_json_put_bytes(tl_json_writer *writer, const void *raw, size_t size) {
  if (size && !writer->has_failed) writer->has_failed = !tl_append(writer->memory, writer->out, raw, size);
}

void tl_json_put(tl_json_writer *writer, const char *raw) { tl_json_put_bytes(writer, raw, strlen(raw)); }

void tl_json_put_integer(tl_json_writer *writer, const char *before, int64_t value) {
  char text[24];
  snprintf(text, sizeof text, "%" PRId64, value);
  tl_json_put(writer, before);
  tl_json_put(writer, text);
}

void tl_json_put_number(tl_json_writer *writer, const char *before, double value) {
  /* The shortest digits and then zeros would be another number to a reader with 64-bit integers. */
  if (fabs(value) >= 0x1p53 && fabs(value) < 0x1p63) return tl_json_put_integer(writer, before, (int64_t)value);
  char text[TL_JSON_NUMBER_TEXT] = "null";
  if (isfinite(value)) tl_json_format_number(value == 0 ? 0 : value, false, text);
  tl_json_put(writer, before);
  tl_json_put(writer, text);
}

/* The code point to escape in place of the `*size`-byte character at `at`, or -1 if the character needs no escape. */
static int point_to_escape(const uint8_t *at, size_t left, tl_json_escapes escapes, size_t *size) {
  if (*at == '"' || *at == '\\' || *at == '\n' || (*at < ' ' && escapes != TL_ESCAPE_LABEL)) return *at;
  if (escapes != TL_ESCAPE_HTML) return -1;
  if (*at == '<' || *at == '>' || *at == '&') return *at;
  if (*size == 3 && !memcmp(at, "\xE2\x80", 2) && (at[2] == 0xA8 || at[2] == 0xA9)) return 0x2028 + (at[2] & 1);
  if (left < 2 || memcmp(at, TL_JSON_HELD_NUL, 2) != 0) return -1;
  *size = 2;
  return 0;
}

static void put_escape(tl_json_writer *writer, int point) {
  static const char plain[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
  const char *known = point < 0x80 ? memchr(plain, point, sizeof plain - 1) : NULL;
  char text[16];
  if (known)
    snprintf(text, sizeof text, "\\%c", letters[known - plain]);
  else
    snprintf(text, sizeof text, "\\u%04x", (unsigned)point);
  tl_json_put(writer, text);
}

void tl_json_put_escaped(tl_json_writer *writer, const char *before, const char *text, size_t size,
                         tl_json_escapes escapes) {
  const uint8_t *bytes = (const uint8_t *)(size ? text : "");
  tl_json_put(writer, before);
  tl_json_put(writer, "\"");
  size_t written = 0;
  for (size_t at = 0, step; at < size; at += step) {
    step = bytes[at] < 0x80 ? 1 : tl_utf8_size(bytes + at, size - at);
    int point = point_to_escape(bytes + at, size - at, escapes, &step);
    if (point < 0 && step) continue;
    tl_json_put_bytes(writer, bytes + written, at - written);
    if (step) {
      put_escape(writer, point);
    } else {
      tl_json_put(writer, "\xEF\xBF\xBD");
      step = 1;
    }
    written = at + step;
  }
  tl_json_put_bytes(writer, bytes + written, size - written);
  tl_json_put(writer, "\"");
}

void tl_json_put_text(tl_json_writer *writer, const char *before, const char *text, size_t size) {
  tl_json_put_escaped(writer, before, text, size, TL_ESCAPE_JSON);
}

void tl_json_put_string(tl_json_writer *writer, const char *before, const char *text) {
  if (text) return tl_json_put_text(writer, before, text, strlen(text));
  tl_json_put(writer, before);
  tl_json_put(writer, "null");
}

void tl_json_put_tree(tl_json_writer *writer, const char *before, json_t *value) {
  const char *key, *comma = "";
  json_t *item;
  tl_json_put(writer, before);
  switch (json_typeof(value)) {
    case JSON_OBJECT:
      tl_json_put(writer, "{");
      json_object_foreach(value, key, item) {
        tl_json_put_string(writer, comma, key);
        tl_json_put_tree(writer, ":", item);
        comma = ",";
      }
      tl_json_put(writer, "}");
      break;
    case JSON_ARRAY:
      tl_json_put(writer, "[");
      for (size_t i = 0; i < json_array_size(value); i++)
        tl_json_put_tree(writer, i ? "," : "", json_array_get(value, i));
      tl_json_put(writer, "]");
      break;
    case JSON_STRING: tl_json_put_text(writer, "", json_string_value(value), json_string_length(value)); break;
    case JSON_INTEGER: tl_json_put_integer(writer, "", json_integer_value(value)); break;
    case JSON_REAL: tl_json_put_number(writer, "", json_real_value(value)); break;
    default: tl_json_put(writer, json_is_null(value) ? "null" : json_is_true(value) ? "true" : "false");
  }
}
