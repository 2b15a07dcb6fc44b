/* Turns a script's failure into a message for its author: the file and line, the cause, and the script's own calls that
 * led there. It also recognizes what editors and word processors do to a file, for which Lua's messages are no help. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "policy/sandbox/state.h"

/* Lua nests at most 200 C functions, so the search reaches the script behind them. */
enum { LEVELS_SEARCHED = 256, LINES_MAX = 10, MESSAGE_MAX = 1000 };

/* After a stack overflow, LuaJIT's handler may stand higher than lua_getstack can count. */
enum { FIRST_LEVEL = TL_LUAJIT };

#define APPEND(failure, ...) tl_text_append((failure)->message, sizeof((failure)->message), __VA_ARGS__)

/* Finds the script's next frame from `level` outward, and steps past it. */
static bool next_frame(lua_State *L, int *level, lua_Debug *frame) {
  while (*level < LEVELS_SEARCHED && lua_getstack(L, (*level)++, frame))
    if (lua_getinfo(L, "Sln", frame) && tl_frame_is_script(frame)) return true;
  return false;
}

/* Returns the file that starts a message, or NULL, and moves `message` past it. Lua cuts a long path to "...end". */
static const char *take_file(const tl_sandbox *sandbox, const char **message) {
  bool is_cut = !strncmp(*message, "...", 3);
  for (size_t i = 0; i < sandbox->file_count; i++) {
    const char *file = sandbox->files[i], *shown = *message;
    size_t size = strlen(file), skipped = 0;
    if (is_cut && size >= LUA_IDSIZE) skipped = size - (LUA_IDSIZE - sizeof "..."), shown += 3;
    size -= skipped;
    if (!strncmp(shown, file + skipped, size) && shown[size] == ':') return *message = shown + size, file;
  }
  return NULL;
}

/* Rebuilds the frame that LuaJIT dropped at a tail call. Moves `message` past any mention of a built-in line. */
static bool recall_frame(const tl_script_line *last, lua_Debug *frame, const char **message) {
  if (!last->source) return false;
  *frame = (lua_Debug){.source = last->source,
                       .currentline = last->number,
                       .linedefined = last->function_line,
                       .what = last->function_line ? "Lua" : "main"};
  int size = 0;
  sscanf(*message, "policy.%*[a-z.]:%*[0-9]: %n", &size);
  return *message += size, true;
}

/* Lists `frame`, and then the script's frames from `level` outward. */
static void append_traceback(lua_State *L, tl_error *failure, int level, lua_Debug *frame) {
  for (int lines = 0; !lines || next_frame(L, &level, frame); lines++) {
    if (lines == LINES_MAX) {
      APPEND(failure, "\n\t...");
      return;
    }
    APPEND(failure, "\n\t%s:%d: in ", frame->source + 1, frame->currentline);
    if (*frame->what == 'm')
      APPEND(failure, "the file's main part");
    else if (frame->name)
      APPEND(failure, "function '%.60s'", frame->name);
    else
      APPEND(failure, "the function at line %d", frame->linedefined);
  }
}

void tl_sandbox_report(tl_sandbox *sandbox, const char *message) {
  tl_error *failure = &sandbox->failure;
  failure->status = TL_BAD_POLICY;
  *failure->message = 0;
  lua_Debug frame;
  int level = FIRST_LEVEL;
  bool is_running = !sandbox->is_syntax_error && (next_frame(sandbox->L, &level, &frame) ||
                                                  recall_frame(&sandbox->meter.last_line, &frame, &message));
  const char *file = take_file(sandbox, &message);
  if (file)
    APPEND(failure, "%s", file);
  else if (is_running)
    APPEND(failure, "%s:%d: ", frame.source + 1, frame.currentline);
  else if (sandbox->meter.stopped || sandbox->is_syntax_error)
    APPEND(failure, "%s: ", sandbox->files[0]);
  APPEND(failure, "%.*s", is_running ? MESSAGE_MAX : (int)sizeof failure->message, message);
  if (is_running) append_traceback(sandbox->L, failure, level, &frame);
}

/* An error's __tostring is never called: it is more of the script that has just failed. */
int tl_sandbox_error_handler(lua_State *L) {
  char words[64];
  snprintf(words, sizeof words, "an error with no message (a %s value)", luaL_typename(L, 1));
  tl_sandbox_report(tl_sandbox_of(L), lua_type(L, 1) == LUA_TSTRING ? lua_tostring(L, 1) : words);
  return 1;
}

/* Characters that look like ASCII ones, in UTF-8 and in the Windows code page. */
static const struct {
  const char *forms[12], *advice;
} LOOKALIKES[] = {
    {{"\u2018", "\u2019", "\u201A", "\u201C", "\u201D", "\u201E", "\u00AB", "\x91", "\x92", "\x93", "\x94"},
     "a curly quote; type a straight one in its place"},
    {{"\u2013", "\u2014", "\u2212", "\x96", "\x97"}, "a long dash; type - for a minus, or -- for a comment"},
    {{"\u00A0", "\u2009", "\u200B", "\u202F", "\u3000", "\uFEFF", "\xA0"},
     "a special space, which may be invisible; type the line's spaces again"}};

const char *tl_source_check_format(const char *source, size_t size) {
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
const char *tl_source_find_lookalike(const char *source, size_t size, const char *message) {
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

/* Returns the end of the long bracket that starts at `at`, or NULL if none does. */
static const char *skip_long_bracket(const char *at, const char *end) {
  size_t level = *at == '[' ? strspn(at + 1, "=") : 0;
  if (*at != '[' || at[1 + level] != '[') return NULL;
  for (at += 2 + level; at < end; at++)
    if (*at == ']' && strspn(at + 1, "=") == level && at[1 + level] == ']') return at + 2 + level;
  return end;
}

/* Returns the end of the comment or string that starts at `at`, or NULL if none does. */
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
const char *tl_source_check_luajit(const char *source, size_t size, int *line, char words[TL_REFUSAL_MAX]) {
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
