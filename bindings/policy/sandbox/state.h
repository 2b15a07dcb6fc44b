/* The sandbox's state, and the functions that its parts share. Each part calls only those listed above it. */
#pragma once

#include <locale.h>

#include "policy/sandbox.h"

enum { TL_SANDBOX_FILES_MAX = 256, TL_BYTES_PER_FUEL = 16, TL_REFUSAL_MAX = 80 };

/* LuaJIT drops the frame of a function that ends in a call, even to C. So under LuaJIT the hook notes each line. */
typedef struct tl_script_line {
  const char *source; /* NULL unless the last line to run was the script's */
  int number, function_line;
} tl_script_line;

/* Counts one call's work in fuel, and the whole state's memory in bytes. */
typedef struct tl_meter {
  int64_t budget, burnt;                /* the script's fuel */
  int64_t trusted_burnt;                /* instructions of built-in code, which has a budget of its own */
  int64_t next_clock_check;             /* in fuel burnt */
  double deadline;                      /* in the thread's CPU time; 0 until the call has run for a while */
  size_t used;                          /* bytes */
  size_t longest_string, largest_block; /* ever allocated; they bound what one instruction can cost */
  const char *stopped;                  /* why the call must end, even if the script catches the error; or NULL */
  uintptr_t stack_start;
  tl_script_line last_line;
  bool has_collected;
  bool has_trusted_code; /* this call has asked for a built-in module */
  bool is_trusted;       /* the code that runs now is built in */
} tl_meter;

struct tl_sandbox {
  lua_State *L;
  tl_lua_gate gate;
  locale_t locale; /* "C" */
  tl_meter meter;
  tl_policy_limits limits;
  char file_too_large[TL_REFUSAL_MAX], files_too_large[TL_REFUSAL_MAX], out_of_memory[TL_REFUSAL_MAX]; /* messages */
  char *traced_line; /* where tl_sandbox_trace wants "file:line"; otherwise NULL */
  bool is_sealed;
  bool allows_undefined; /* undefined globals read as nil until the sandbox is sealed */
  bool is_syntax_error;
  bool lacks_memory; /* the process has refused it memory during this call */
  tl_error failure;
  size_t source_size, file_count;
  const tl_policy_file *given; /* a recording's files; NULL to read the disk */
  size_t given_count;
  char *files[TL_SANDBOX_FILES_MAX];
};

static inline tl_sandbox *tl_sandbox_of(lua_State *L) { return tl_lua_context(L); }

/* A policy from a recording must run as it did, even if it has misspelt names that a new policy is refused for. */
static inline bool tl_sandbox_is_recorded(const tl_sandbox *sandbox) { return sandbox->given_count > 0; }

/* The script's files are loaded as "@path", and built-in modules as "=name". */
static inline bool tl_frame_is_script(const lua_Debug *frame) { return *frame->source == '@'; }
static inline bool tl_frame_is_trusted(const lua_Debug *frame) { return *frame->source == '=' && *frame->what != 'C'; }

/* errors.c */

/* Writes the sandbox's `failure`, with the script's line and a traceback. It runs no Lua. */
void tl_sandbox_report(tl_sandbox *sandbox, const char *message);
int tl_sandbox_error_handler(lua_State *L);

/* Says why a file is not Lua source at all, or returns NULL. */
const char *tl_source_check_format(const char *source, size_t size);

/* Names the non-ASCII character that caused the syntax error `message`, or returns NULL. */
const char *tl_source_find_lookalike(const char *source, size_t size, const char *message);

/* Returns a syntax error, and adds to `line`, for syntax that only LuaJIT accepts. NULL if there is none. */
const char *tl_source_check_luajit(const char *source, size_t size, int *line, char words[TL_REFUSAL_MAX]);

/* meter.c. The functions that take a lua_State raise when the call must end. */

void *tl_meter_resize(void *context, void *block, size_t old_size, size_t size); /* the state's allocator */
void tl_meter_start(tl_sandbox *sandbox, int64_t fuel, const void *frame);
void tl_meter_burn(lua_State *L, double fuel); /* a double, so that a product of sizes cannot overflow */
void tl_meter_burn_spelling(lua_State *L, const char *word, size_t names); /* for comparing a word with that many */
void tl_meter_check_clock(lua_State *L);
int tl_meter_stop(lua_State *L, const char *reason);

/* For LuaJIT, which has no limit on nested C calls. tl_meter_burn checks the depth too. */
void tl_meter_check_depth(lua_State *L);

/* For LuaJIT, which does not collect garbage when an allocation is refused. */
void tl_meter_make_room(lua_State *L, size_t size);

/* guard.c */

/* One of Lua's own functions, and the guard that runs before it to charge for its work or refuse it. */
typedef struct tl_guarded {
  const char *name;
  void (*guard)(lua_State *L);
} tl_guarded;

/* Sets the functions in the table on top of the stack, taking the originals from the table at `from`. */
void tl_guard_set(lua_State *L, int from, const tl_guarded *functions);

/* Replaces the C function on top of the stack with its guarded form. `function` must outlive the state. */
void tl_guard_wrap(lua_State *L, const tl_guarded *function);

/* Calls the function in upvalue 1 with this call's arguments, as if the script had, and returns how many results. */
int tl_guard_call_original(lua_State *L);

/* LuaJIT cuts a position or a count to 32 bits, and would then do other work than was paid for. This clamps the
 * arguments from `first` to `last` to what it can take. */
void tl_guard_narrow(lua_State *L, int first, int last);

/* The guard of a function whose work is in proportion to its arguments' size. */
void tl_guard_bytes(lua_State *L);

/* Pushes a value as text, as `tostring` does but with no address in it. */
void tl_guard_push_text(lua_State *L, int index);

/* strings.c and tables.c. The `open` functions add to the globals on top of the stack. */

void tl_strings_open(lua_State *L);
void tl_tables_open(lua_State *L);
int tl_tables_index_of(lua_State *L); /* for Lua: a table's `__index`, as the script gave it */

/* environment.c */

void tl_environment_open(lua_State *L);
void tl_environment_push(lua_State *L);        /* the proxy that the script has as its globals */
void tl_environment_push_values(lua_State *L); /* the table behind the proxy */

/* Pushes the error message for reading an undefined global. `meant` is a likely correction, or NULL. */
void tl_environment_push_refusal(lua_State *L, const char *name, const char *meant);

/* files.c: adds `require` to the script's globals. */
void tl_files_open(lua_State *L);
