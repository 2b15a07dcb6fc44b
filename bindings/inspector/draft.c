/* Writes the inspector's messages straight into one buffer: building a tree of JSON would cost more than a tick. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/utf8.h"
#include "inspector/inspector.h"

enum { PHRASE_MAX = 512 };

tl_draft *tl_draft_begin(tl_draft *draft) {
  draft->bytes.count = 0;
  draft->has_failed = false;
  return draft;
}

void *tl_draft_room(tl_draft *draft, size_t size) {
  draft->has_failed |= !tl_reserve(&draft->memory, &draft->bytes, draft->bytes.count + size + 1);
  return draft->has_failed ? NULL : draft->bytes.items + draft->bytes.count;
}

void tl_draft_add(tl_draft *draft, const void *bytes, size_t size) {
  void *room = tl_draft_room(draft, size);
  if (room) memcpy(room, bytes, size), draft->bytes.count += (uint32_t)size;
}

void tl_draft_say(tl_draft *draft, const char *format, ...) {
  char *room = tl_draft_room(draft, PHRASE_MAX);
  if (!room) return;
  va_list arguments;
  va_start(arguments, format);
  draft->bytes.count += (uint32_t)tl_clamp(vsnprintf(room, PHRASE_MAX, format, arguments), 0, PHRASE_MAX - 1);
  va_end(arguments);
}

/* Without %g, since the game may have set a locale with decimal commas. */
void tl_draft_number(tl_draft *draft, const char *before, double number) {
  if (!(fabs(number) < 1e18)) number = 0;
  if (fabs(number) >= 1e9 || number == floor(number)) {
    tl_draft_say(draft, "%s%lld", before, llround(number));
    return;
  }
  int64_t billionths = llround(fabs(number) * 1e9);
  tl_draft_say(draft, "%s%s%" PRId64 ".%09" PRId64, before, number < 0 ? "-" : "", billionths / 1000000000,
               billionths % 1000000000);
}

static void quote(tl_draft *draft, const char *before, const char *text, bool is_json) {
  tl_draft_add(draft, before, strlen(before));
  tl_draft_add(draft, "\"", 1);
  for (const char *end = text + strlen(text); text < end;) {
    size_t size = tl_utf8_size((const uint8_t *)text, (size_t)(end - text));
    if (!size)
      tl_draft_say(draft, "\xEF\xBF\xBD");
    else if (*text == '"' || *text == '\\' || *text == '\n')
      tl_draft_say(draft, "\\%c", *text == '\n' ? 'n' : *text);
    else if (is_json && (uint8_t)*text < ' ')
      tl_draft_say(draft, "\\u%04x", (unsigned)*text);
    else
      tl_draft_add(draft, text, size);
    text += size ? size : 1;
  }
  tl_draft_add(draft, "\"", 1);
}

void tl_draft_string(tl_draft *draft, const char *before, const char *text) {
  if (text)
    quote(draft, before, text, true);
  else
    tl_draft_say(draft, "%snull", before);
}

void tl_draft_label(tl_draft *draft, const char *before, const char *text) { quote(draft, before, text, false); }
