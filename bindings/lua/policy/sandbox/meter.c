/* Counts a call's work in fuel and a state's memory in bytes, and ends the call when either runs out. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "lua/policy/sandbox/state.h"

enum {
  MEMORY_MAX = 16 << 20,
  /* Garbage and the checker may go beyond the script's share, up to this. */
  MEMORY_CEILING = 48 << 20,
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

  CLOCK_CHECK_FUEL = 2000,
  CLOCK_GRACE_MS = 100,
  CLOCK_SLOWDOWN = 20,
};

static const char TOO_LONG[] = "the policy runs too long";
static const char TOO_SLOW[] = "the policy runs too long (stopped by the clock)";
static const char TOO_LARGE[] = "the policy runs out of memory (it may use 16 MiB)";

static void take_hook(lua_State *L, lua_Debug *frame);

static void hook_after(lua_State *L, int instructions) { lua_sethook(L, take_hook, LUA_MASKCOUNT, instructions); }

static int interval_of(const tl_meter *meter) {
  if (meter->is_trusted) return INTERVAL;
  return meter->used > MEMORY_MAX ? 1 : meter->longest_string > HUGE_STRING ? CLOSE_INTERVAL : INTERVAL;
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
  struct timespec time;
  meter->next_clock_check = meter->burnt + CLOCK_CHECK_FUEL;
  if (clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time)) return;
  double now = (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
  if (meter->deadline == 0)
    meter->deadline = now + CLOCK_GRACE_MS + CLOCK_SLOWDOWN * (double)meter->granted / TL_FUEL_PER_MS;
  if (now > meter->deadline) tl_meter_stop(L, TOO_SLOW);
}

void tl_meter_burn(lua_State *L, double fuel) {
  tl_meter *meter = &tl_sandbox_of(L)->meter;
  if (meter->stopped || fuel > (double)(meter->granted - meter->burnt)) {
    if (meter->burnt < meter->granted) meter->burnt = meter->granted;
    tl_meter_stop(L, TOO_LONG);
  }
  if (fuel > 0) meter->burnt += (int64_t)fuel;
  if (meter->burnt >= meter->next_clock_check) tl_meter_check_clock(L);
}

/* Lua tells nobody when it compares strings or looks one up, so holding long ones is what costs. A comparison ends
   with the shorter string, and to order two Lua starts afresh at each zero byte. */
static size_t price_of_strings(lua_State *L, const lua_Debug *frame) {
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
  size_t price = longest.size / 1024 + second.size / 128;
  if (second.size >= LONG_STRING && strlen(second.bytes) < second.size)
    for (size_t i = 0; i < second.size; i++) price += !second.bytes[i];
  return price;
}

/* One instruction copies all of `...`. */
static size_t price_of_arguments(lua_State *L, const lua_Debug *frame) {
  size_t price = 0;
  for (int count = MANY_ARGUMENTS; lua_getlocal(L, frame, -count); count *= 2, lua_pop(L, 1)) price = (size_t)count / 8;
  return price;
}

/* Only what is still in use counts. A script that lives at the limit pays for its further collections. */
static void check_memory(lua_State *L, tl_meter *meter) {
  if (meter->used <= MEMORY_MAX) return;
  lua_gc(L, LUA_GCCOLLECT);
  if (meter->used > MEMORY_MAX) tl_meter_stop(L, TOO_LARGE);
  if (meter->has_collected) tl_meter_burn(L, (double)MEMORY_MAX / TL_BYTES_PER_FUEL);
  meter->has_collected = true;
}

static void take_hook(lua_State *L, lua_Debug *frame) {
  tl_meter *meter = &tl_sandbox_of(L)->meter;
  int instructions = lua_gethookcount(L);
  if (meter->has_trusted_code) lua_getinfo(L, "S", frame), meter->is_trusted = tl_frame_is_trusted(frame);
  if (meter->is_trusted) {
    meter->deadline = 0;
    meter->trusted_burnt += instructions;
    if (meter->stopped || meter->trusted_burnt > TRUSTED_FUEL) tl_meter_stop(L, "the policy takes too long to check");
  } else {
    size_t price = 1 + price_of_arguments(L, frame);
    if (meter->longest_string >= LONG_STRING) price += price_of_strings(L, frame);
    tl_meter_burn(L, (double)price * instructions);
    check_memory(L, meter);
  }
  if (interval_of(meter) != instructions) hook_after(L, interval_of(meter));
}

void tl_meter_start(tl_sandbox *sandbox, int64_t fuel) {
  tl_meter *meter = &sandbox->meter;
  *meter = (tl_meter){.granted = fuel,
                      .burnt = INTERVAL, /* for the call itself, and the instructions after the last hook */
                      .next_clock_check = CLOCK_CHECK_FUEL,
                      .used = meter->used,
                      .longest_string = meter->longest_string,
                      .largest_block = meter->largest_block};
  hook_after(sandbox->L, interval_of(meter));
}

/* Small parts of tables are free: when Lua rebuilds them depends on its random seed. An allocator must not raise, so
   it calls for the hook instead. */
static void charge_allocation(tl_sandbox *sandbox, size_t type, size_t size) {
  tl_meter *meter = &sandbox->meter;
  bool is_string = type == LUA_TSTRING;
  size_t *record = is_string ? &meter->longest_string : &meter->largest_block;
  if (size > *record) *record = size;
  if (type) meter->burnt += OBJECT_FUEL;
  if (size >= (is_string ? SHORT_STRING : LARGE_BLOCK)) meter->burnt += (int64_t)(size / TL_BYTES_PER_FUEL);
  if (meter->burnt > meter->granted || meter->used > MEMORY_MAX || (is_string && size > HUGE_STRING))
    hook_after(sandbox->L, 1);
}

void *tl_meter_resize(void *context, void *block, size_t old_size, size_t size) {
  tl_sandbox *sandbox = context;
  tl_meter *meter = &sandbox->meter;
  size_t type = block ? 0 : old_size, held = block ? old_size : 0;
  if (!size) return free(block), meter->used -= held, NULL;
  if (size > held && (size > MEMORY_MAX || meter->used - held + size > MEMORY_CEILING)) {
    /* Lua calls no handler for want of memory. Its stack is whole while it makes a string, so note the place now. */
    if (type == LUA_TSTRING && size > MEMORY_MAX) tl_report(sandbox, meter->stopped = TOO_LARGE);
    return NULL;
  }
  block = realloc(block, size);
  if (!block) return NULL;
  meter->used += size - held;
  if (size > held && !meter->is_trusted) charge_allocation(sandbox, type, size);
  return block;
}
