#include "formats/peer_json.h"

#include <float.h>
#include <math.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/utf8.h"
#include "formats/json_reader.h"

tl_peer_fault tl_peer_text_check(const char *text, bool may_hold_nul) {
  const uint8_t *bytes = (const uint8_t *)tl_peer_text_or_empty(text);
  for (size_t at = 0; bytes[at];) {
    size_t size = 1;
    if (bytes[at] >= 0x80)
      size = may_hold_nul && !strncmp(text + at, TL_JSON_HELD_NUL, 2) ? 2 : tl_utf8_size(bytes + at, SIZE_MAX);
    if (!size) return TL_PEER_BAD_TEXT;
    at += size;
    if (at > TL_PEER_TEXT_MAX) return TL_PEER_TOO_LARGE;
  }
  return TL_PEER_OK;
}

enum { BILLION = 1000000000, DAY_MINUTES = 24 * 60, DAY_SECONDS = DAY_MINUTES * 60, YEARS = 10000 };
static const int64_t YEAR_ZERO = -62167219200; /* in seconds since 1970 */

static int days_before_year(int year) { return year * 365 + (year + 3) / 4 - (year + 99) / 100 + (year + 399) / 400; }

static int days_in_month(int year, int month) {
  static const int days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
  return days[month - 1] + (month == 2 && days_before_year(year + 1) - days_before_year(year) == 366);
}

tl_peer_time tl_peer_time_from(int64_t unix_nanoseconds) {
  int32_t rest = (int32_t)(unix_nanoseconds % BILLION);
  return (tl_peer_time){unix_nanoseconds / BILLION - (rest < 0), rest < 0 ? rest + BILLION : rest, 0};
}

int64_t tl_peer_time_nanoseconds(tl_peer_time time) {
  int64_t total;
  if (TL_MULTIPLY_OVERFLOWS(time.seconds, BILLION, &total) || TL_ADD_OVERFLOWS(total, time.nanoseconds, &total))
    return time.seconds < 0 ? INT64_MIN : INT64_MAX;
  return total;
}

bool tl_peer_time_is_valid(tl_peer_time time) {
  int64_t first = YEAR_ZERO - (int64_t)time.offset_minutes * 60;
  return time.nanoseconds >= 0 && time.nanoseconds < BILLION && time.offset_minutes > -DAY_MINUTES &&
         time.offset_minutes < DAY_MINUTES && time.seconds >= first &&
         time.seconds < first + (int64_t)days_before_year(YEARS) * DAY_SECONDS;
}

void tl_peer_time_format(tl_peer_time time, char text[TL_PEER_TIME_TEXT]) {
  TL_ASSERT(tl_peer_time_is_valid(time));
  int64_t local = time.seconds + (int64_t)time.offset_minutes * 60 - YEAR_ZERO;
  int day = (int)(local / DAY_SECONDS), second = (int)(local % DAY_SECONDS), year = day / 366, month = 1;
  while (days_before_year(year + 1) <= day) year++;
  day -= days_before_year(year);
  while (month < 12 && day >= days_in_month(year, month)) day -= days_in_month(year, month++);
  int size = snprintf(text, TL_PEER_TIME_TEXT, "%04d-%02d-%02dT%02d:%02d:%02d.%09d", year, month, day + 1,
                      second / 3600, second / 60 % 60, second % 60, time.nanoseconds);
  while (text[size - 1] == '0') size--;
  if (text[size - 1] == '.') size--;
  size_t room = (size_t)(TL_PEER_TIME_TEXT - size);
  int offset = abs(time.offset_minutes);
  if (offset)
    snprintf(text + size, room, "%c%02d:%02d", time.offset_minutes < 0 ? '-' : '+', offset / 60, offset % 60);
  else
    snprintf(text + size, room, "Z");
}

static bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

static bool skip(const char **at, char letter) {
  if (**at != letter) return false;
  ++*at;
  return true;
}

static bool take(const char **at, int digits, int least, int most, int *value) {
  for (*value = 0; digits--; ++*at) {
    if (!is_digit(**at)) return false;
    *value = *value * 10 + (**at - '0');
  }
  return *value >= least && *value <= most;
}

static bool take_minutes(const char **at, int *minutes) {
  int hours;
  if (!take(at, 2, 0, 23, &hours) || !skip(at, ':') || !take(at, 2, 0, 59, minutes)) return false;
  *minutes += hours * 60;
  return true;
}

bool tl_peer_time_parse(const char *text, tl_peer_time *time) {
  int year, month, day, minutes, second, nanoseconds = 0, offset = 0;
  if (!take(&text, 4, 0, YEARS - 1, &year) || !skip(&text, '-') || !take(&text, 2, 1, 12, &month) ||
      !skip(&text, '-') || !take(&text, 2, 1, days_in_month(year, month), &day) || !skip(&text, 'T') ||
      !take_minutes(&text, &minutes) || !skip(&text, ':') || !take(&text, 2, 0, 59, &second))
    return false;
  if (skip(&text, '.')) {
    if (!is_digit(*text)) return false;
    for (int worth = BILLION / 10; worth && is_digit(*text); worth /= 10) nanoseconds += worth * (*text++ - '0');
  }
  if (!skip(&text, 'Z')) {
    bool is_west = skip(&text, '-');
    if ((!is_west && !skip(&text, '+')) || !take_minutes(&text, &offset)) return false;
    if (is_west) offset = -offset;
  }
  int64_t days = days_before_year(year) + day - 1;
  while (--month) days += days_in_month(year, month);
  *time = (tl_peer_time){YEAR_ZERO + (days * DAY_MINUTES + minutes - offset) * 60 + second, nanoseconds, offset};
  return !*text;
}

/* Every write ends here, so a fault of size or memory is seen before any later one. */
void tl_peer_put(tl_peer_writer *writer, const char *raw) {
  if (writer->fault) return;
  tl_json_put(&writer->json, raw);
  if (writer->json.has_failed) writer->fault = TL_PEER_NO_MEMORY;
  if (writer->json.out->count - writer->start > TL_PEER_LINE_MAX) writer->fault = TL_PEER_TOO_LARGE;
}

void tl_peer_put_text(tl_peer_writer *writer, const char *before, const char *text) {
  text = tl_peer_text_or_empty(text);
  tl_peer_set_fault(&writer->fault, tl_peer_text_check(text, true));
  if (!writer->fault) tl_json_put_escaped(&writer->json, before, text, strlen(text), TL_ESCAPE_HTML);
  tl_peer_put(writer, "");
}

void tl_peer_put_number(tl_peer_writer *writer, const char *before, double value, bool is_single) {
  if (!isfinite(value)) tl_peer_set_fault(&writer->fault, TL_PEER_BAD_NUMBER);
  if (writer->fault) return;
  char text[TL_JSON_NUMBER_TEXT];
  tl_json_format_number(value, is_single, text);
  tl_peer_put(writer, before);
  tl_peer_put(writer, text);
}

void tl_peer_put_time(tl_peer_writer *writer, const char *before, tl_peer_time time) {
  if (!tl_peer_time_is_valid(time)) tl_peer_set_fault(&writer->fault, TL_PEER_BAD_TIME);
  if (writer->fault) return;
  char text[TL_PEER_TIME_TEXT];
  tl_peer_time_format(time, text);
  tl_peer_put_text(writer, before, text);
}

void tl_peer_put_base64(tl_peer_writer *writer, const char *before, const uint8_t *bytes, size_t size) {
  if (size > TL_PEER_LINE_MAX) tl_peer_set_fault(&writer->fault, TL_PEER_TOO_LARGE);
  tl_peer_put(writer, before);
  tl_peer_put(writer, "\"");
  size_t length = (size + 2) / 3 * 4;
  char *room = writer->fault || !size ? NULL : tl_json_reserve(&writer->json, length);
  if (room) {
    sodium_bin2base64(room, length + 1, bytes, size, sodium_base64_VARIANT_ORIGINAL);
    writer->json.out->count += (uint32_t)length;
  }
  tl_peer_put(writer, "\"");
}

tl_peer_fault tl_peer_writer_end(tl_peer_writer *writer) {
  if (writer->fault) writer->json.out->count = writer->start;
  return writer->fault;
}

/* The format nests 2 deep. The rest is for unknown members, which are ignored. */
enum { DEPTH_MAX = 8 };

static tl_peer_fault fault_of(const json_error_t *error) {
  switch (json_error_code(error)) {
    case json_error_out_of_memory: return TL_PEER_NO_MEMORY;
    case json_error_numeric_overflow: return TL_PEER_BAD_NUMBER;
    case json_error_invalid_utf8:
    case json_error_null_byte_in_key: return TL_PEER_BAD_TEXT;
    default: return TL_PEER_BAD_JSON;
  }
}

json_t *tl_peer_load(tl_peer_fault *fault, const uint8_t *bytes, size_t size) {
  if (size > TL_PEER_LINE_MAX) tl_peer_set_fault(fault, TL_PEER_TOO_LARGE);
  if (!*fault && tl_json_is_deeper(bytes, size, DEPTH_MAX)) *fault = TL_PEER_TOO_DEEP;
  if (*fault) return NULL;
  /* As integers, -0 would lose its sign and 1e20 written plainly would overflow. */
  size_t flags = JSON_DECODE_INT_AS_REAL | JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL;
  json_error_t error = {0};
  json_t *root = tl_json_load((const char *)bytes, size, flags, &error);
  if (!root) *fault = fault_of(&error);
  return root;
}

json_t *tl_peer_get_field(tl_peer_fault *fault, const json_t *object, const char *key, json_type type) {
  json_t *value = json_object_get(object, key);
  if (!value || json_typeof(value) != type) tl_peer_set_fault(fault, TL_PEER_BAD_FIELD);
  return *fault ? NULL : value;
}

void tl_peer_get_text(tl_peer_fault *fault, const json_t *object, const char *key, tl_peer_text text) {
  const json_t *string = tl_peer_get_field(fault, object, key, JSON_STRING);
  const char *bytes = json_string_value(string);
  size_t size = 0;
  for (size_t at = 0, length = json_string_length(string); at < length && !*fault; at++) {
    size_t more = bytes[at] ? 1 : 2;
    if (size + more > TL_PEER_TEXT_MAX)
      *fault = TL_PEER_TOO_LARGE;
    else
      memcpy(text + size, bytes[at] ? bytes + at : TL_JSON_HELD_NUL, more);
    size += more;
  }
  text[*fault ? 0 : size] = 0;
}

/* Goes through decimal digits, since narrowing the double would round twice, and misread 7.038531e-26. */
float tl_peer_get_single(tl_peer_fault *fault, const json_t *object, const char *key) {
  char text[TL_JSON_NUMBER_TEXT];
  snprintf(text, sizeof text, "%.*g", DBL_DIG, json_real_value(tl_peer_get_field(fault, object, key, JSON_REAL)));
  return strtof(text, NULL);
}

tl_peer_time tl_peer_get_time(tl_peer_fault *fault, const json_t *object, const char *key) {
  tl_peer_text text = "";
  tl_peer_get_text(fault, object, key, text);
  tl_peer_time time;
  if (tl_peer_time_parse(text, &time)) return time;
  tl_peer_set_fault(fault, TL_PEER_BAD_TIME);
  return (tl_peer_time){0};
}

size_t tl_peer_get_base64(tl_peer_fault *fault, const json_t *object, const char *key, uint8_t *bytes, size_t room,
                          tl_peer_fault too_long) {
  const json_t *string = tl_peer_get_field(fault, object, key, JSON_STRING);
  if (!string) return 0;
  size_t size = 0, length = json_string_length(string);
  const char *text = json_string_value(string);
  size_t padding = length < 2 ? 0 : (size_t)(text[length - 1] == '=') + (size_t)(text[length - 2] == '=');
  bool is_too_long = length % 4 == 0 && length / 4 * 3 - padding > room;
  if (sodium_base642bin(bytes, room, text, length, NULL, &size, NULL, sodium_base64_VARIANT_ORIGINAL))
    *fault = is_too_long ? too_long : TL_PEER_BAD_BASE64;
  /* Some versions of libsodium read any byte past ASCII as a slash. */
  for (size_t at = 0; at < length; at++)
    if (text[at] & 0x80) tl_peer_set_fault(fault, TL_PEER_BAD_BASE64);
  return *fault ? 0 : size;
}
