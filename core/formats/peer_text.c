#include <string.h>

#include "formats/peer_json.h"

/* Of the character of several bytes that starts here; 0 if it is not UTF-8. */
static size_t sequence_size(const uint8_t *at) {
  static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
  if (*at < 0xC0 || *at > 0xF4) return 0;
  size_t size = 2U + (*at >= 0xE0) + (*at >= 0xF0);
  uint32_t point = *at & (0x7FU >> size);
  for (size_t index = 1; index < size; index++) {
    if ((at[index] & 0xC0) != 0x80) return 0;
    point = point << 6 | (at[index] & 0x3FU);
  }
  bool is_surrogate = point >= 0xD800 && point <= 0xDFFF;
  return point < least[size] || point > 0x10FFFF || is_surrogate ? 0 : size;
}

tl_peer_fault tl_peer_text_check(const char *text, bool may_hold_nul) {
  const uint8_t *bytes = (const uint8_t *)tl_peer_text_or_empty(text);
  for (size_t at = 0; bytes[at];) {
    size_t size = 1;
    if (bytes[at] >= 0x80)
      size = may_hold_nul && !strncmp(text + at, TL_PEER_HELD_NUL, 2) ? 2 : sequence_size(bytes + at);
    if (!size) return TL_PEER_BAD_TEXT;
    at += size;
    if (at > TL_PEER_TEXT_MAX) return TL_PEER_TOO_LARGE;
  }
  return TL_PEER_SOUND;
}

const char *tl_peer_text_pack(char **room, const char *text) {
  char *copy = *room;
  *room = stpcpy(copy, tl_peer_text_or_empty(text)) + 1;
  return copy;
}
