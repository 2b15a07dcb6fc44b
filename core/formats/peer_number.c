#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "formats/peer_json.h"

/* digits * 10^exponent. Having no point, it reads the same in every locale. */
typedef struct decimal {
  uint64_t digits;
  int exponent;
} decimal;

static decimal rounded(double magnitude, int count) {
  char text[TL_PEER_NUMBER_TEXT];
  snprintf(text, sizeof text, "%.*e", count - 1, magnitude);
  decimal number = {0};
  const char *at = text;
  for (; *at != 'e'; at++)
    if (*at >= '0' && *at <= '9') number.digits = number.digits * 10 + (uint64_t)(*at - '0');
  number.exponent = (int)strtol(at + 1, NULL, 10) - (count - 1);
  return number;
}

static bool reads_as(decimal number, double magnitude, bool is_single) {
  char text[TL_PEER_NUMBER_TEXT];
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

void tl_peer_number_format(double value, bool is_single, char text[TL_PEER_NUMBER_TEXT]) {
  static const char zeros[] = "00000000000000000000";
  decimal number = value == 0 ? (decimal){0} : shortest(fabs(value), is_single);
  for (; number.digits && number.digits % 10 == 0; number.digits /= 10) number.exponent++;
  char digits[21];
  int count = snprintf(digits, sizeof digits, "%" PRIu64, number.digits), whole = count + number.exponent;
  size_t room = TL_PEER_NUMBER_TEXT - 1;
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
