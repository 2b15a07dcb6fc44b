/* What the sandbox's parts share. */
#pragma once

#include "lua/policy/sandbox.h"

enum { TL_SANDBOX_FILES_MAX = 256, TL_BYTES_PER_FUEL = 16 };

typedef struct tl_meter {
  int64_t granted, burnt;
  int64_t trusted_burnt;
  int64_t next_clock_check; /* in fuel burnt */
  double deadline;          /* in the thread's CPU time; 0 until the call has run for a while */
  size_t used;
  size_t longest_string, largest_block; /* ever made; they bound what one step can cost */
  const char *stopped;                  /* why the call must end, whoever catches the error */
  bool has_collected;
  bool has_trusted_code; /* this call has asked for a built-in module */
  bool is_trusted;       /* what runs now is not the script's */
} tl_meter;

struct tl_sandbox {
  lua_State *L;
  tl_meter meter;
  bool is_sealed;
  bool is_syntax_error;
  tl_error failure;
  size_t source_size, file_count;
  char *files[TL_SANDBOX_FILES_MAX];
};

static inline tl_sandbox *tl_sandbox_of(lua_State *L) { return *(tl_sandbox **)lua_getextraspace(L); }

/* meter.c */
void *tl_meter_resize(void *context, void *block, size_t old_size, size_t size);
void tl_meter_start(tl_sandbox *sandbox, int64_t fuel);

/* These raise when the call must end. Fuel is a double so that a product of sizes cannot overflow. */
void tl_meter_burn(lua_State *L, double fuel);
void tl_meter_check_clock(lua_State *L);
int tl_meter_stop(lua_State *L, const char *reason);

/* report.c: these write the sandbox's `failure`, and run no Lua. */
void tl_report(tl_sandbox *sandbox, const char *message);
int tl_report_error(lua_State *L);

/* Files are loaded as "@path", built-in modules as "=name". */
static inline bool tl_frame_is_script(const lua_Debug *frame) { return *frame->source == '@'; }
static inline bool tl_frame_is_trusted(const lua_Debug *frame) { return *frame->source == '=' && *frame->what != 'C'; }

/* environment.c */
void tl_environment_open(lua_State *L);
void tl_environment_push(lua_State *L);

/* files.c */
int tl_files_require(lua_State *L);

/* One of Lua's own functions, and what must come before it: a charge for the work it is about to do, or a refusal. */
typedef struct tl_guarded {
  const char *name;
  void (*guard)(lua_State *L);
} tl_guarded;

/* guard.c: sets these in the table on top of the stack, taking the originals from the table at `from`. */
void tl_guard_set(lua_State *L, int from, const tl_guarded *functions);

/* Replaces the C function on top of the stack with its guarded form. `function` must outlive the state. */
void tl_guard_wrap(lua_State *L, const tl_guarded *function);

/* The guard of a function whose work is in proportion to its arguments' size. */
void tl_guard_bytes(lua_State *L);

/* Each adds to the globals on top of the stack. */
void tl_basics_open(lua_State *L);
void tl_strings_open(lua_State *L);
void tl_tables_open(lua_State *L);

/* basics.c: pushes the value as text, with no address in it. */
void tl_push_text(lua_State *L, int index);

/* metatables.c */
int tl_set_metatable(lua_State *L);

/* order.c */
int tl_ordered_next(lua_State *L);
int tl_ordered_pairs(lua_State *L);
int tl_stable_sort(lua_State *L);

/* patterns.c: the guards of the string functions of these names. */
void tl_guard_find(lua_State *L);
void tl_guard_match(lua_State *L);
void tl_guard_gmatch(lua_State *L);
void tl_guard_gsub(lua_State *L);
