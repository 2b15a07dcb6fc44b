/* Recognizes what editors and word processors do to a policy's text, for which Lua's own messages are no help. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "policy/sandbox/state.h"

/* In UTF-8, and in the Windows code page. */
static const struct {
  const char *forms[12], *advice;
} LOOKALIKES[] = {
    {{"\u2018", "\u2019", "\u201A", "\u201C", "\u201D", "\u201E", "\u00AB", "\x91", "\x92", "\x93", "\x94"},
     "a curly quote; type a straight one in its place"},
    {{"\u2013", "\u2014", "\u2212", "\x96", "\x97"}, "a long dash; type - for a minus, or -- for a comment"},
    {{"\u00A0", "\u2009", "\u200B", "\u202F", "\u3000", "\uFEFF", "\xA0"},
     "a special space, which may be invisible; type the line's spaces again"}};

const char *tl_text_misfit(const char *source, size_t size) {
  if (!strncmp(source, "\033[", 2)) return "the file has a terminal's colour codes; save it as plain text";
  if (*source == *LUA_SIGNATURE) return "a policy must be text, not a binary chunk";
  if (size < 2) return NULL;
  if (!memcmp(source, "\xFF\xFE", 2) || !memcmp(source, "\xFE\xFF", 2) || !source[0] != !source[1])
    return "the file is saved as UTF-16 (\"Unicode\"); save it as UTF-8";
  return strncmp(source, "{\\rtf", 5) ? NULL : "the file is saved as rich text; save it as plain text";
}

static const char *find_line(const char *at, const char *end, unsigned long number) {
  for (; at < end && number > 1; at++) number -= *at == '\n' || (*at == '\r' && at[1] != '\n');
  return at;
}

/* Lua's message ends as in "file:7: unexpected symbol near '<\226>'", with the first byte that it could not take. */
const char *tl_text_lookalike(const char *source, size_t size, const char *message) {
  static const char NEAR[] = "near '<\\";
  const char *near = message ? strstr(message, NEAR) : NULL;
  if (!near) return NULL;
  unsigned long byte = strtoul(near + strlen(NEAR), NULL, 10), line = 0;
  for (const char *at = message; at < near; at++)
    if (*at == ':' && at[1] >= '1' && at[1] <= '9') line = strtoul(at + 1, NULL, 10);
  for (const char *at = find_line(source, source + size, line); *at && *at != '\n' && *at != '\r'; at++)
    for (size_t i = 0; (unsigned char)*at == byte && i < sizeof LOOKALIKES / sizeof *LOOKALIKES; i++)
      for (const char *const *form = LOOKALIKES[i].forms; *form; form++)
        if (!strncmp(at, *form, strlen(*form))) return LOOKALIKES[i].advice;
  return NULL;
}

/* Past the long bracket that starts here, or NULL if none does. */
static const char *skip_long_bracket(const char *at, const char *end) {
  size_t level = *at == '[' ? strspn(at + 1, "=") : 0;
  if (*at != '[' || at[1 + level] != '[') return NULL;
  for (at += 2 + level; at < end; at++)
    if (*at == ']' && strspn(at + 1, "=") == level && at[1 + level] == ']') return at + 2 + level;
  return end;
}

/* Past the comment or string that starts here, or NULL if none does. */
static const char *skip_free_text(const char *at, const char *end) {
  bool is_comment = at[0] == '-' && at[1] == '-';
  const char *past = skip_long_bracket(is_comment ? at + 2 : at, end);
  if (past || (!is_comment && *at != '"' && *at != '\'')) return past;
  for (past = at + 1; past < end; past++) {
    if (*past == '\n' || *past == '\r') return is_comment ? past : end; /* Lua will refuse an unfinished string. */
    if (!is_comment && *past == *at) return past + 1;
    if (is_comment || *past != '\\') continue;
    if (*++past == 'z' || *past == '\n' || *past == '\r') past += strspn(past + 1, " \t\n\v\f\r");
  }
  return end;
}

/* LuaJIT skips a first line that starts with #, takes any byte above 127 as a letter, so that a text in curly quotes
   would be an unknown global, and loads its FFI for a number such as 1LL or 2i. */
const char *tl_text_extension(const char *source, size_t size, int *line, char words[TL_REFUSAL_MAX]) {
  static const char WORD[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
  if (*source == '#') return "unexpected symbol near '#'";
  const char *at = source, *end = source + size;
  for (*words = 0; at < end && !*words;) {
    const char *past = skip_free_text(at, end);
    if ((unsigned char)*at > 127)
      snprintf(words, TL_REFUSAL_MAX, "unexpected symbol near '<\\%d>'", (unsigned char)*at);
    if (*at >= '0' && *at <= '9') {
      bool has_suffix = false;
      for (past = at; *past == '.' || (*past && strchr(WORD, *past)); past++) has_suffix |= !!strchr("iIlL", *past);
      if (has_suffix)
        snprintf(words, TL_REFUSAL_MAX, "malformed number near '%.*s'", past - at < 40 ? (int)(past - at) : 40, at);
    }
    if (!past) past = at + strspn(at, WORD);
    at = past > at ? past : at + 1;
  }
  for (; source < at; source++) *line += *source == '\n' || (*source == '\r' && source[1] != '\n');
  return *words ? words : NULL;
}
