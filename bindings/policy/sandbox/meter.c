/* Counts a call's work in fuel and a state's memory in bytes, and ends the call when either runs out. */
#include <stdio.h>
#include <string.h>

#include "lua_support/spelling.h"
#include "policy/sandbox/state.h"
#include "uv/loop.h"

enum {
  /* Garbage and the checker may go beyond the script's share by this much. */
  MEMORY_SLACK = 32 << 20,
  TRUSTED_FUEL = 5000 * TL_FUEL_PER_MS,

  /* Instructions between two hooks. Primes, so that a loop is not always seen at the same instruction. */
  INTERVAL = 53,
  CLOSE_INTERVAL = 3,

  OBJECT_FUEL = 8,
  SHORT_STRING = 80,
  LONG_STRING = 1 << 10,
  HUGE_STRING = 128 << 10,
  LARGE_BLOCK = 4 << 10,
  MANY_ARGUMENTS = 32,

  C_STACK_BYTES = 128 << 10,
  LUAJIT_KEY_BYTES = 24,

  CLOCK_CHECK_FUEL = 2000,
  CLOCK_GRACE_MS = 100,
  CLOCK_SLOWDOWN = 20,
};

static const char NUMERAL[] = " \t\n\v\f\r+-.0123456789abcdefpxABCDEFPX";
static const char TOO_LONG[] = "the policy runs too long";
static const char TOO_SLOW[] = "the policy runs too long (stopped by the clock)";

static void on_hook(lua_State *L, lua_Debug *frame);

static void hook_after(lua_State *L, int instructions) {
  lua_sethook(L, on_hook, LUA_MASKCOUNT | (TL_LUAJIT || tl_sandbox_of(L)->traced_line ? LUA_MASKLINE : 0),
              instructions);
}

static bool is_over_memory(const tl_sandbox *sandbox) { return sandbox->meter.used > sandbox->limits.memory; }

static int hook_interval(const tl_sandbox *sandbox) {
  const tl_meter *meter = &sandbox->meter;
  if (meter->is_trusted) return INTERVAL;
  return is_over_memory(sandbox) ? 1 : meter->longest_string > HUGE_STRING ? CLOSE_INTERVAL : INTERVAL;
}

int tl_meter_stop(lua_State *L, const char *reason) {
  tl_meter *meter = &tl_sandbox_of(L)->meter;
  if (!meter->stopped) meter->stopped = reason;
  hook_after(L, 1);
  lua_pushstring(L, meter->stopped);
  return lua_error(L);
}

/* The backstop for work that fuel cannot see. Time spent waiting for a processor does not count. */
void tl_meter_check_clock(lua_State *L) {
  tl_meter *meter = &tl_sandbox_of(L)->meter;
  meter->next_clock_check = meter->burnt + CLOCK_CHECK_FUEL;
  double now = tl_thread_seconds() * 1e3;
  if (meter->deadline == 0)
    meter->deadline = now + CLOCK_GRACE_MS + CLOCK_SLOWDOWN * (double)meter->budget / TL_FUEL_PER_MS;
  if (now > meter->deadline) tl_meter_stop(L, TOO_SLOW);
}

void tl_meter_check_depth(lua_State *L) {
  if (tl_sandbox_of(L)->meter.stack_start - (uintptr_t)TL_FRAME_ADDRESS() > C_STACK_BYTES)
    luaL_error(L, "C stack overflow");
}

void tl_meter_burn(lua_State *L, double fuel) {
  tl_meter *meter = &tl_sandbox_of(L)->meter;
  if (meter->stopped || fuel > (double)(meter->budget - meter->burnt)) {
    if (meter->burnt < meter->budget) meter->burnt = meter->budget;
    tl_meter_stop(L, TOO_LONG);
  }
  if (fuel > 0) meter->burnt += (int64_t)fuel;
  if (meter->burnt >= meter->next_clock_check) tl_meter_check_clock(L);
  if (TL_LUAJIT) tl_meter_check_depth(L);
}

void tl_meter_burn_spelling(lua_State *L, const char *word, size_t names) {
  double size = (double)strnlen(word, TL_SPELLING_WORD_MAX);
  tl_meter_burn(L, (double)names * (OBJECT_FUEL + size * size / 4));
}

/* No hook fires when Lua compares strings or looks one up, so each instruction is charged for the long strings that its
 * function holds. A comparison ends with the shorter string, and an ordering starts afresh at each zero byte. */
static size_t cost_of_strings(lua_State *L, const lua_Debug *frame) {
  struct {
    const char *bytes;
    size_t size;
  } longest = {0}, second = {0}, held;
  for (int slot = 1; lua_getlocal(L, frame, slot); slot++, lua_pop(L, 1)) {
    if (lua_type(L, -1) != LUA_TSTRING) continue;
    held.bytes = lua_tolstring(L, -1, &held.size);
    if (held.size > longest.size)
      second = longest, longest = held;
    else if (held.size > second.size && held.bytes != longest.bytes)
      second = held;
  }
  size_t cost = longest.size / 1024 + second.size / 128;
  /* Under LuaJIT, arithmetic on a string calls no metamethod, and reads all that looks like a number. */
  if (TL_LUAJIT && longest.size >= LONG_STRING && *longest.bytes <= '9')
    cost += strspn(longest.bytes, NUMERAL) / TL_BYTES_PER_FUEL;
  if (second.size >= LONG_STRING && strlen(second.bytes) < second.size)
    for (size_t i = 0; i < second.size; i++) cost += !second.bytes[i];
  return cost;
}

/* One instruction copies all of `...`. */
static size_t cost_of_arguments(lua_State *L, const lua_Debug *frame) {
  size_t cost = 0;
  for (int count = MANY_ARGUMENTS; lua_getlocal(L, frame, -count); count *= 2, lua_pop(L, 1)) cost = (size_t)count / 8;
  return cost;
}

/* Collects all garbage. LuaJIT builds strings in a buffer that a collection only halves, so it may need several. */
static void collect(lua_State *L) {
  const tl_sandbox *sandbox = tl_sandbox_of(L);
  for (bool may_gain = true; may_gain;) {
    size_t before = sandbox->meter.used;
    lua_gc(L, LUA_GCCOLLECT, 0);
    may_gain = sandbox->meter.used + LARGE_BLOCK < before && is_over_memory(sandbox) && TL_LUAJIT;
  }
}

void tl_meter_make_room(lua_State *L, size_t size) {
  const tl_sandbox *sandbox = tl_sandbox_of(L);
  if (sandbox->meter.used + size > (size_t)sandbox->limits.memory + MEMORY_SLACK / 2) collect(L);
}

/* Only what is still in use counts. A script that lives at the limit pays for its further collections. */
static void check_memory(lua_State *L, tl_meter *meter) {
  const tl_sandbox *sandbox = tl_sandbox_of(L);
  if (!is_over_memory(sandbox)) return;
  collect(L);
  if (is_over_memory(sandbox)) tl_meter_stop(L, sandbox->out_of_memory);
  if (meter->has_collected) tl_meter_burn(L, (double)sandbox->limits.memory / TL_BYTES_PER_FUEL);
  meter->has_collected = true;
}

static void trace_line(lua_State *L, lua_Debug *frame) {
  tl_sandbox *sandbox = tl_sandbox_of(L);
  char *line = sandbox->traced_line;
  lua_getinfo(L, "S", frame);
  if (TL_LUAJIT && tl_frame_is_trusted(frame)) sandbox->meter.last_line.source = NULL;
  if (TL_LUAJIT && tl_frame_is_script(frame))
    sandbox->meter.last_line = (tl_script_line){frame->source, frame->currentline, frame->linedefined};
  if (line && tl_frame_is_script(frame)) snprintf(line, TL_PLACE_MAX, "%s:%d", frame->source + 1, frame->currentline);
}

/* Some of LuaJIT's library is written in Lua, and belongs to its caller. A script calls it through a guard. */
static bool runs_trusted_code(lua_State *L, lua_Debug frame) {
  lua_getinfo(L, "S", &frame);
  if (TL_LUAJIT && !tl_frame_is_script(&frame) && !tl_frame_is_trusted(&frame) && lua_getstack(L, 1, &frame))
    lua_getinfo(L, "S", &frame);
  return tl_frame_is_trusted(&frame);
}

static void on_hook(lua_State *L, lua_Debug *frame) {
  if (frame->event == LUA_HOOKLINE) return trace_line(L, frame);
  tl_meter *meter = &tl_sandbox_of(L)->meter;
  int instructions = lua_gethookcount(L);
  if (meter->has_trusted_code) meter->is_trusted = runs_trusted_code(L, *frame);
  if (meter->is_trusted) {
    meter->deadline = 0;
    meter->trusted_burnt += instructions;
    if (meter->stopped || meter->trusted_burnt > TRUSTED_FUEL) tl_meter_stop(L, "the policy takes too long to check");
  } else {
    size_t cost = 1 + cost_of_arguments(L, frame);
    if (meter->longest_string >= LONG_STRING) cost += cost_of_strings(L, frame);
    tl_meter_burn(L, (double)cost * instructions);
    check_memory(L, meter);
  }
  int interval = hook_interval(tl_sandbox_of(L));
  if (interval != instructions) hook_after(L, interval);
}

void tl_meter_start(tl_sandbox *sandbox, int64_t fuel, const void *frame) {
  tl_meter *meter = &sandbox->meter;
  *meter = (tl_meter){.budget = fuel,
                      .burnt = INTERVAL, /* for the call itself, and the instructions after the last hook */
                      .next_clock_check = CLOCK_CHECK_FUEL,
                      .stack_start = (uintptr_t)frame,
                      .used = meter->used,
                      .longest_string = meter->longest_string,
                      .largest_block = meter->largest_block};
  hook_after(sandbox->L, hook_interval(sandbox));
}

/* LuaJIT does not say what a new block is for. It counts as a string and as a table, but a small one is free if it
   has the size of a table's keys. */
static bool may_be_keys(size_t size) {
  size_t count = size / LUAJIT_KEY_BYTES;
  return size % LUAJIT_KEY_BYTES == 0 && !(count & (count - 1));
}

/* Small parts of tables are free: when Lua rebuilds them depends on its random seed. An allocator must not raise, so
   it sets the hook to fire at the next instruction instead. */
static void charge_allocation(tl_sandbox *sandbox, size_t type, size_t size) {
  tl_meter *meter = &sandbox->meter;
  bool is_string = type == LUA_TSTRING;
  size_t *record = is_string ? &meter->longest_string : &meter->largest_block;
  if (size > *record) *record = size;
  if (TL_LUAJIT && size > meter->largest_block) meter->largest_block = size;
  if (TL_LUAJIT && size < LARGE_BLOCK && may_be_keys(size)) type = 0, is_string = false;
  if (type) meter->burnt += OBJECT_FUEL;
  if (size >= (is_string ? SHORT_STRING : LARGE_BLOCK)) meter->burnt += (int64_t)(size / TL_BYTES_PER_FUEL);
  if (meter->burnt > meter->budget || is_over_memory(sandbox) || (is_string && size > HUGE_STRING))
    hook_after(sandbox->L, 1);
}

void *tl_meter_resize(void *context, void *block, size_t old_size, size_t size) {
  tl_sandbox *sandbox = context;
  tl_meter *meter = &sandbox->meter;
  size_t type = block ? 0 : TL_LUAJIT ? LUA_TSTRING : old_size, held = block ? old_size : 0;
  TL_ASSERT(held <= meter->used);
  if (!size) return meter->used -= held, tl_resize(sandbox->limits.allocator, block, held, 0);
  /* A file is read into a block with room for all the source that is allowed. */
  size_t memory = sandbox->limits.memory, source = (size_t)sandbox->limits.source + LARGE_BLOCK;
  bool is_too_large = size > (TL_LUAJIT ? 2 * memory : memory) && size > source; /* LuaJIT's buffer doubles */
  if (size > held && (is_too_large || meter->used - held + size > memory + MEMORY_SLACK)) {
    /* Lua calls no handler for want of memory. Its stack is whole while it makes a string, so report the line now.
       LuaJIT does not retry after a collection, so its first refusal is final. */
    if (TL_LUAJIT && !meter->stopped) meter->stopped = sandbox->out_of_memory;
    if (!TL_LUAJIT && type == LUA_TSTRING && is_too_large)
      tl_sandbox_report(sandbox, meter->stopped = sandbox->out_of_memory);
    return NULL;
  }
  block = tl_resize(sandbox->limits.allocator, block, held, size);
  if (!block) return sandbox->lacks_memory = true, NULL;
  meter->used += size - held;
  if (size > held && !meter->is_trusted) charge_allocation(sandbox, type, size);
  return block;
}
