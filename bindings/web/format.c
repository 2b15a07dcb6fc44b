/* Formats messages in the C library's place, whose printf would add 13 kB and imports from WASI. It knows no widths or
 * flags, and JavaScript writes the numbers that have a fraction. */
#include <stdarg.h>
#include <stdio.h>

#include "web/web.h"

enum { NUMBER_ROOM = 32, DEFAULT_PRECISION = 6 };

/* Writes fewer than NUMBER_ROOM bytes, and returns how many. */
TL_WASM_IMPORT(formatNumber) size_t js_format_number(char *text, double value, int precision, bool is_fixed);

typedef struct output {
  char *text;
  size_t room, size;
} output;

static void put(output *out, const char *text, size_t most) {
  for (size_t i = 0; i < most && text[i]; i++, out->size++)
    if (out->size + 1 < out->room) out->text[out->size] = text[i];
}

static void put_digits(output *out, uint64_t value, unsigned base) {
  if (value >= base) put_digits(out, value / base, base);
  put(out, &"0123456789abcdef"[value % base], 1);
}

/* Takes what follows a percent sign, and returns its last letter or NULL. A long and a size_t are as wide as an int. */
static const char *convert(output *out, const char *at, va_list *values) {
  int precision = -1;
  if (*at == '.' && at[1] == '*') precision = va_arg(*values, int), at += 2;
  if (*at == '.')
    for (precision = 0, at++; *at >= '0' && *at <= '9'; at++) precision = 10 * precision + *at - '0';
  bool is_wide = at[0] == 'l' && at[1] == 'l';
  while (*at == 'l' || *at == 'z') at++;
  if (*at == 's') {
    put(out, va_arg(*values, const char *), (size_t)precision);
  } else if (*at == 'd' || *at == 'i') {
    int64_t value = is_wide ? va_arg(*values, int64_t) : va_arg(*values, int);
    put(out, "-", value < 0);
    put_digits(out, value < 0 ? -(uint64_t)value : (uint64_t)value, 10);
  } else if (*at == 'u' || *at == 'x') {
    put_digits(out, is_wide ? va_arg(*values, uint64_t) : va_arg(*values, unsigned), *at == 'u' ? 10 : 16);
  } else if (*at == 'g' || *at == 'f') {
    char text[NUMBER_ROOM];
    double value = va_arg(*values, double);
    put(out, text, js_format_number(text, value, precision < 0 ? DEFAULT_PRECISION : precision, *at == 'f'));
  } else if (*at == '%') {
    put(out, at, 1);
  } else {
    return NULL;
  }
  return at;
}

/* After a conversion that it does not know, the other values cannot be found, so the text ends there. */
int vsnprintf(char *text, size_t room, const char *format, va_list values) {
  output out = {text, room, 0};
  for (const char *at = format; *at; at++) {
    if (*at != '%')
      put(&out, at, 1);
    else if (!(at = convert(&out, at + 1, &values)))
      break;
  }
  if (room) text[out.size < room ? out.size : room - 1] = 0;
  return (int)out.size;
}

int snprintf(char *text, size_t room, const char *format, ...) {
  va_list values;
  va_start(values, format);
  int size = vsnprintf(text, room, format, values);
  va_end(values);
  return size;
}
