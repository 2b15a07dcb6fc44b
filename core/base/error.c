#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void tl_describe(tl_error *error, tl_status status, const char *format, ...) {
  if (!error) return;
  va_list arguments;
  va_start(arguments, format);
  error->status = status;
  vsnprintf(error->message, sizeof error->message, format, arguments);
  va_end(arguments);
}

void tl_error_prefix(tl_error *error, const char *format, ...) {
  if (!error) return;
  char cause[sizeof error->message], prefix[512];
  memcpy(cause, error->message, sizeof cause);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(prefix, sizeof prefix, format, arguments);
  va_end(arguments);
  tl_describe(error, error->status, "%s%s", prefix, cause);
}

void tl_text_append(char *text, size_t room, const char *format, ...) {
  size_t size = strlen(text);
  TL_ASSERT(size < room);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text + size, room - size, format, arguments);
  va_end(arguments);
}

tl_status tl_options_read(void *options, size_t size, const void *given, tl_error *error) {
  size_t given_size = 0;
  if (given) memcpy(&given_size, given, sizeof given_size);
  if (given_size <= sizeof given_size) return tl_fail(error, TL_INVALID, "options: set size to the struct's sizeof");
  memset(options, 0, size);
  memcpy(options, given, given_size < size ? given_size : size);
  return TL_OK;
}
