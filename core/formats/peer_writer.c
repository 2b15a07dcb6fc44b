#include <math.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>

#include "formats/peer_json.h"

/* Adds `size` bytes for the caller to fill, with room for a NUL after them. */
static char *extend(tl_peer_writer *writer, size_t size) {
  tl_bytes *out = writer->out;
  if (out->count - writer->start + size > TL_PEER_LINE_MAX) tl_peer_blame(&writer->fault, TL_PEER_TOO_LARGE);
  if (!writer->fault && !tl_reserve(writer->memory, out, out->count + size + 1)) writer->fault = TL_PEER_NO_MEMORY;
  if (writer->fault) return NULL;
  out->count += (uint32_t)size;
  return (char *)out->items + out->count - size;
}

void tl_peer_put(tl_peer_writer *writer, const char *raw) {
  size_t size = strlen(raw);
  char *room = extend(writer, size);
  if (room) memcpy(room, raw, size + 1);
}

/* Returns how many bytes of the text it took. */
static size_t put_character(tl_peer_writer *writer, const char *text) {
  static const char plain[] = "\"\\\b\f\n\r\t", escaped[] = "\"\\bfnrt";
  static const struct {
    const char *bytes, *escape;
  } sequences[] = {{TL_PEER_HELD_NUL, "\\u0000"}, {"\xE2\x80\xA8", "\\u2028"}, {"\xE2\x80\xA9", "\\u2029"}};
  uint8_t byte = (uint8_t)*text;
  for (size_t index = 0; byte >= 0xC0 && index < sizeof sequences / sizeof *sequences; index++) {
    size_t size = strlen(sequences[index].bytes);
    if (strncmp(text, sequences[index].bytes, size) != 0) continue;
    tl_peer_put(writer, sequences[index].escape);
    return size;
  }
  char written[8] = {*text};
  const char *found = strchr(plain, *text);
  if (found)
    snprintf(written, sizeof written, "\\%c", escaped[found - plain]);
  else if (byte < 0x20 || byte == '<' || byte == '>' || byte == '&')
    snprintf(written, sizeof written, "\\u%04x", byte);
  tl_peer_put(writer, written);
  return 1;
}

void tl_peer_put_text(tl_peer_writer *writer, const char *before, const char *text) {
  tl_peer_blame(&writer->fault, tl_peer_text_check(text, true));
  tl_peer_put(writer, before);
  tl_peer_put(writer, "\"");
  for (text = tl_peer_text_or_empty(text); *text && !writer->fault;) text += put_character(writer, text);
  tl_peer_put(writer, "\"");
}

void tl_peer_put_number(tl_peer_writer *writer, const char *before, double value, bool is_single) {
  if (!isfinite(value)) tl_peer_blame(&writer->fault, TL_PEER_BAD_NUMBER);
  if (writer->fault) return;
  char text[TL_PEER_NUMBER_TEXT];
  tl_peer_number_format(value, is_single, text);
  tl_peer_put(writer, before);
  tl_peer_put(writer, text);
}

void tl_peer_put_time(tl_peer_writer *writer, const char *before, tl_peer_time time) {
  if (!tl_peer_time_is_valid(time)) tl_peer_blame(&writer->fault, TL_PEER_BAD_TIME);
  if (writer->fault) return;
  char text[TL_PEER_TIME_TEXT];
  tl_peer_time_format(time, text);
  tl_peer_put_text(writer, before, text);
}

void tl_peer_put_base64(tl_peer_writer *writer, const char *before, const uint8_t *bytes, size_t size) {
  if (size > TL_PEER_LINE_MAX) tl_peer_blame(&writer->fault, TL_PEER_TOO_LARGE);
  tl_peer_put(writer, before);
  tl_peer_put(writer, "\"");
  size_t length = (size + 2) / 3 * 4;
  char *room = extend(writer, length);
  if (room && size) sodium_bin2base64(room, length + 1, bytes, size, sodium_base64_VARIANT_ORIGINAL);
  tl_peer_put(writer, "\"");
}

tl_peer_fault tl_peer_writer_end(tl_peer_writer *writer) {
  if (writer->fault) writer->out->count = writer->start;
  return writer->fault;
}
