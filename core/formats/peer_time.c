#include <stdio.h>
#include <stdlib.h>

#include "formats/peer_json.h"

enum { BILLION = 1000000000, DAY_MINUTES = 24 * 60, DAY_SECONDS = DAY_MINUTES * 60, YEARS = 10000 };
static const int64_t YEAR_ZERO = -62167219200;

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
