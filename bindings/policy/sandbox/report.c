/* Words a failure for the designer: the file and line, then the script's own calls that led there. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "policy/sandbox/state.h"

/* Lua nests at most 200 C functions, so the search reaches the script behind them. */
enum { LEVELS_SEARCHED = 256, LINES_MAX = 10, MESSAGE_MAX = 1000 };

/* After a stack overflow, LuaJIT's handler may stand higher than lua_getstack can count. */
enum { FIRST_LEVEL = TL_LUAJIT };

TL_PRINTF(2) static void append(tl_error *failure, const char *format, ...) {
  size_t size = strlen(failure->message);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(failure->message + size, sizeof failure->message - size, format, arguments);
  va_end(arguments);
}

/* Finds the script's next frame from `level` outward, and steps past it. */
static bool next_frame(lua_State *L, int *level, lua_Debug *frame) {
  while (*level < LEVELS_SEARCHED && lua_getstack(L, (*level)++, frame))
    if (lua_getinfo(L, "Sln", frame) && tl_frame_is_script(frame)) return true;
  return false;
}

/* The file that a message starts with, which Lua cuts to "...end" if long. Moves `message` past it. */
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

/* The frame that LuaJIT has dropped. Moves `message` past a place in the built-in code that was blamed instead. */
static bool recall_frame(const tl_line *last, lua_Debug *frame, const char **message) {
  if (!last->source) return false;
  *frame = (lua_Debug){.source = last->source,
                       .currentline = last->number,
                       .linedefined = last->function_line,
                       .what = last->function_line ? "Lua" : "main"};
  int size = 0;
  sscanf(*message, "policy.%*[a-z.]:%*[0-9]: %n", &size);
  return *message += size, true;
}

/* From `frame`, and then from `level` outward. */
static void append_traceback(lua_State *L, tl_error *failure, int level, lua_Debug *frame) {
  for (int lines = 0; !lines || next_frame(L, &level, frame); lines++) {
    if (lines == LINES_MAX) {
      append(failure, "\n\t...");
      return;
    }
    append(failure, "\n\t%s:%d: in ", frame->source + 1, frame->currentline);
    if (*frame->what == 'm')
      append(failure, "the file's main part");
    else if (frame->name)
      append(failure, "function '%.60s'", frame->name);
    else
      append(failure, "the function at line %d", frame->linedefined);
  }
}

void tl_report(tl_sandbox *sandbox, const char *message) {
  tl_error *failure = &sandbox->failure;
  failure->status = TL_BAD_POLICY;
  *failure->message = 0;
  lua_Debug frame;
  int level = FIRST_LEVEL;
  bool is_running = !sandbox->is_syntax_error &&
                    (next_frame(sandbox->L, &level, &frame) || recall_frame(&sandbox->meter.last, &frame, &message));
  const char *file = take_file(sandbox, &message);
  if (file)
    append(failure, "%s", file);
  else if (is_running)
    append(failure, "%s:%d: ", frame.source + 1, frame.currentline);
  else if (sandbox->meter.stopped || sandbox->is_syntax_error)
    append(failure, "%s: ", sandbox->files[0]);
  append(failure, "%.*s", is_running ? MESSAGE_MAX : (int)sizeof failure->message, message);
  if (is_running) append_traceback(sandbox->L, failure, level, &frame);
}

/* An error's __tostring is never called: it is more of the script that has just failed. */
int tl_report_error(lua_State *L) {
  char words[64];
  snprintf(words, sizeof words, "an error with no message (a %s value)", luaL_typename(L, 1));
  tl_report(tl_sandbox_of(L), lua_type(L, 1) == LUA_TSTRING ? lua_tostring(L, 1) : words);
  return 1;
}
