#include <string.h>

#include "formats/json_text.h"
#include "formats/peer_json.h"

tl_peer_fault tl_peer_text_check(const char *text, bool may_hold_nul) {
  const uint8_t *bytes = (const uint8_t *)tl_peer_text_or_empty(text);
  for (size_t at = 0; bytes[at];) {
    size_t size = 1;
    if (bytes[at] >= 0x80)
      size = may_hold_nul && !strncmp(text + at, TL_PEER_HELD_NUL, 2) ? 2 : tl_utf8_size(bytes + at, SIZE_MAX);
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
