/* What the sandbox's parts share. */
#pragma once

#include "policy/sandbox.h"

enum { TL_SANDBOX_FILES_MAX = 256, TL_BYTES_PER_FUEL = 16, TL_REFUSAL_MAX = 80 };

/* LuaJIT drops the frame of a function that ends in a call, even to C, so there the hook notes each line. */
typedef struct tl_line {
  const char *source; /* NULL unless the last line to run was the script's */
  int number, function_line;
} tl_line;

typedef struct tl_meter {
  int64_t granted, burnt;
  int64_t trusted_burnt;
  int64_t next_clock_check; /* in fuel burnt */
  double deadline;          /* in the thread's CPU time; 0 until the call has run for a while */
  size_t used;
  size_t longest_string, largest_block; /* ever made; they bound what one step can cost */
  const char *stopped;                  /* why the call must end, whoever catches the error */
  uintptr_t stack_start;
  tl_line last;
  bool has_collected;
  bool has_trusted_code; /* this call has asked for a built-in module */
  bool is_trusted;       /* what runs now is not the script's */
} tl_meter;

struct tl_sandbox {
  lua_State *L;
  tl_lua_gate gate;
  void *locale;
  tl_meter meter;
  tl_policy_limits limits;
  char file_too_large[TL_REFUSAL_MAX], files_too_large[TL_REFUSAL_MAX], out_of_memory[TL_REFUSAL_MAX];
  char *traced_line; /* or NULL */
  bool is_sealed;
  bool excuses_globals; /* until it is sealed */
  bool is_syntax_error;
  tl_error failure;
  size_t source_size, file_count;
  const tl_policy_file *given; /* or NULL, to read the disk */
  size_t given_count;
  char *files[TL_SANDBOX_FILES_MAX];
};

static inline tl_sandbox *tl_sandbox_of(lua_State *L) { return tl_lua_context(L); }

/* What a recording holds was a policy that ran, and must run as it did, even if its names would now be refused. */
static inline bool tl_sandbox_is_recorded(const tl_sandbox *sandbox) { return sandbox->given_count > 0; }

/* locale.c: the "C" locale, or NULL for want of memory. A swap gives back what the thread had before. */
void *tl_locale_create(void);
void tl_locale_destroy(void *locale);
void *tl_locale_swap(void *locale);

/* native.c */
int tl_native_open(lua_State *L);

/* meter.c */
void *tl_meter_resize(void *context, void *block, size_t old_size, size_t size);
void tl_meter_start(tl_sandbox *sandbox, int64_t fuel, const void *frame);

/* These raise when the call must end. Fuel is a double so that a product of sizes cannot overflow. */
void tl_meter_burn(lua_State *L, double fuel);
void tl_meter_burn_spelling(lua_State *L, const char *word, size_t names); /* for a search among that many */
void tl_meter_check_clock(lua_State *L);
int tl_meter_stop(lua_State *L, const char *reason);

/* For LuaJIT, which has no limit on nested C calls and does not collect when memory is refused. Burning checks the
   depth too. */
void tl_meter_check_depth(lua_State *L);
void tl_meter_make_room(lua_State *L, size_t size);

/* report.c: these write the sandbox's `failure`, and run no Lua. */
void tl_report(tl_sandbox *sandbox, const char *message);
int tl_report_error(lua_State *L);

/* Files are loaded as "@path", built-in modules as "=name". */
static inline bool tl_frame_is_script(const lua_Debug *frame) { return *frame->source == '@'; }
static inline bool tl_frame_is_trusted(const lua_Debug *frame) { return *frame->source == '=' && *frame->what != 'C'; }

/* environment.c */
void tl_environment_open(lua_State *L);
void tl_environment_push(lua_State *L);
void tl_environment_push_values(lua_State *L); /* the table behind that one */

/* Pushes why a global that has no value cannot be read. `meant` may be NULL. */
void tl_environment_push_refusal(lua_State *L, const char *name, const char *meant);

/* files.c */
int tl_files_require(lua_State *L);

/* text.c: why a file is no Lua source at all; and the character that is behind a syntax error. Or NULL. */
const char *tl_text_misfit(const char *source, size_t size);
const char *tl_text_lookalike(const char *source, size_t size, const char *message);

/* What LuaJIT would take and a policy may not have, as a syntax error's words, with its line. Or NULL. */
const char *tl_text_extension(const char *source, size_t size, int *line, char words[TL_REFUSAL_MAX]);

/* One of Lua's own functions, and what must come before it: a charge for the work it is about to do, or a refusal. */
typedef struct tl_guarded {
  const char *name;
  void (*guard)(lua_State *L);
} tl_guarded;

/* guard.c: sets these in the table on top of the stack, taking the originals from the table at `from`. */
void tl_guard_set(lua_State *L, int from, const tl_guarded *functions);

/* Replaces the C function on top of the stack with its guarded form. `function` must outlive the state. */
void tl_guard_wrap(lua_State *L, const tl_guarded *function);

/* Calls the function in upvalue 1 with this call's arguments, as if the script had, and returns how many results. */
int tl_guard_call_original(lua_State *L);

/* LuaJIT cuts a position or a count to 32 bits, and would then do other work than was paid for. This moves the
   arguments from `first` to `last` to the nearest that it can take. */
void tl_guard_narrow(lua_State *L, int first, int last);

/* The guard of a function whose work is in proportion to its arguments' size. */
void tl_guard_bytes(lua_State *L);

/* Each adds to the globals on top of the stack. */
void tl_basics_open(lua_State *L);
void tl_strings_open(lua_State *L);
void tl_tables_open(lua_State *L);

/* basics.c: pushes the value as text, with no address in it. */
void tl_push_text(lua_State *L, int index);

/* luajit.c: gives the state's real libraries what 5.4's have. */
void tl_luajit_complete_libraries(lua_State *L);

/* As tl_guard_call_original, for what LuaJIT has in assembler or in Lua. */
int tl_luajit_call_builtin(lua_State *L);

/* metatables.c */
int tl_set_metatable(lua_State *L);
int tl_get_index(lua_State *L); /* a table's `__index`, as the script gave it */

/* order.c */
int tl_ordered_next(lua_State *L);
int tl_ordered_pairs(lua_State *L);
int tl_stable_sort(lua_State *L);

/* patterns.c: the guards of the string functions of these names. */
void tl_guard_find(lua_State *L);
void tl_guard_match(lua_State *L);
void tl_guard_gmatch(lua_State *L);
void tl_guard_gsub(lua_State *L);
