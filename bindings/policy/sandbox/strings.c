/* The script's string and utf8 libraries, and the methods of strings.
 *
 * Lua's pattern matcher cannot be interrupted, so each search is first simulated here, step for step, burning fuel.
 * Only a search that ends within the fuel goes on to Lua, which gives the results. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "policy/sandbox/state.h"

enum { DEPTH_MAX = 200, NO_MATCH = -1, STEPS_PER_BURN = 256, CONVERSION_FUEL = 50 };

typedef struct pattern_search {
  lua_State *L;
  const unsigned char *text, *pattern, *pattern_end;
  ptrdiff_t size, steps;
} pattern_search;

static void count_steps(pattern_search *search, ptrdiff_t steps) {
  search->steps += steps;
  if (search->steps >= STEPS_PER_BURN) tl_meter_burn(search->L, (double)search->steps), search->steps = 0;
}

/* `letter` follows a % in a pattern. It stands for a class, the complement of a class, or itself. */
static bool is_in_class(int byte, int letter) {
  static const char letters[] = "acdglpsuwx";
  static int (*const tests[])(int) = {isalpha, iscntrl, isdigit, isgraph, islower,
                                      ispunct, isspace, isupper, isalnum, isxdigit};
  if (tolower(letter) == 'z') return !byte == (letter == 'z');
  const char *known = memchr(letters, tolower(letter), sizeof letters - 1);
  if (!known) return byte == letter;
  bool is_member = tests[known - letters](byte);
  return is_member != !!isupper(letter);
}

/* An item is the part of a pattern that stands for one byte. */
static bool item_accepts(const unsigned char *item, const unsigned char *end, int byte) {
  TL_ASSERT(item < end);
  if (*item == '%') return is_in_class(byte, item[1]);
  if (*item != '[') return *item == '.' || *item == byte;
  bool is_negated = item[1] == '^', is_listed = false;
  const unsigned char *close = end - 1;
  for (item += 1 + is_negated; item < close && !is_listed;) {
    if (*item == '%')
      is_listed = is_in_class(byte, item[1]), item += 2;
    else if (item[1] == '-' && item + 2 < close)
      is_listed = byte >= item[0] && byte <= item[2], item += 3;
    else
      is_listed = byte == *item++;
  }
  return is_listed != is_negated;
}

static const unsigned char *end_of_item(pattern_search *search, const unsigned char *item) {
  ptrdiff_t left = search->pattern_end - item, size = *item == '%' ? 2 : 1;
  if (*item == '[') {
    ptrdiff_t first = item[1] == '^' ? 2 : 1; /* where a ] is only a member */
    for (size = first; size < left && (size == first || item[size] != ']');) size += item[size] == '%' ? 2 : 1;
    size++;
  }
  if (size > left) luaL_error(search->L, "malformed pattern (%s)", *item == '[' ? "missing ']'" : "ends with '%'");
  count_steps(search, size);
  return item + size;
}

static bool accepts_at(pattern_search *search, const unsigned char *item, const unsigned char *end, ptrdiff_t at) {
  TL_ASSERT(at >= 0 && at <= search->size && end <= search->pattern_end);
  count_steps(search, end - item);
  return at < search->size && item_accepts(item, end, search->text[at]);
}

static ptrdiff_t skip_balanced(pattern_search *search, const unsigned char *pair, ptrdiff_t at) {
  if (search->pattern_end - pair < 2) luaL_error(search->L, "malformed pattern (missing arguments to '%%b')");
  if (at == search->size || search->text[at] != pair[0]) return NO_MATCH;
  for (ptrdiff_t open = 1; ++at < search->size; count_steps(search, 1)) {
    open += search->text[at] == pair[1] ? -1 : search->text[at] == pair[0];
    if (!open) return at + 1;
  }
  return NO_MATCH;
}

static ptrdiff_t simulate(pattern_search *search, const unsigned char *item, ptrdiff_t at, int depth);

/* Tries the rest of the pattern after each number of repeats that the quantifier at `end` allows, in Lua's order. */
static ptrdiff_t simulate_repeats(pattern_search *search, const unsigned char *item, const unsigned char *end,
                                  ptrdiff_t at, int depth) {
  ptrdiff_t found = NO_MATCH, count = 0;
  if (*end == '-') {
    while ((found = simulate(search, end + 1, at, depth)) == NO_MATCH && accepts_at(search, item, end, at)) at++;
    return found;
  }
  while ((*end != '?' || !count) && accepts_at(search, item, end, at + count)) count++;
  for (; found == NO_MATCH && count >= (*end == '+'); count--) found = simulate(search, end + 1, at + count, depth);
  return found;
}

/* Returns the end of the match that starts at `at`, or NO_MATCH. Captures do not affect it. */
static ptrdiff_t simulate(pattern_search *search, const unsigned char *item, ptrdiff_t at, int depth) {
  if (depth > DEPTH_MAX) luaL_error(search->L, "pattern too complex");
  for (count_steps(search, 2); item < search->pattern_end && at != NO_MATCH; count_steps(search, 1)) {
    int escaped = *item == '%' ? item[1] : 0;
    if (*item == '$' && item + 1 == search->pattern_end) return at == search->size ? at : NO_MATCH;
    if (isdigit(escaped)) luaL_error(search->L, "%%%c in a pattern is not available in a policy", escaped);
    if (*item == '(' || *item == ')') {
      item++;
    } else if (escaped == 'b') {
      at = skip_balanced(search, item + 2, at), item += 4;
    } else if (escaped == 'f') {
      const unsigned char *set = item + 2;
      if (*set != '[') luaL_error(search->L, "missing '[' after '%%f' in pattern");
      item = end_of_item(search, set);
      if (item_accepts(set, item, at ? search->text[at - 1] : 0) || !item_accepts(set, item, search->text[at]))
        return NO_MATCH;
    } else {
      const unsigned char *end = end_of_item(search, item);
      if (*end && strchr("*+-?", *end)) return simulate_repeats(search, item, end, at, depth + 1);
      at = accepts_at(search, item, end, at) ? at + 1 : NO_MATCH, item = end;
    }
  }
  return at;
}

static pattern_search begin_search(lua_State *L) {
  size_t size, pattern_size;
  const unsigned char *text = (const unsigned char *)luaL_checklstring(L, 1, &size);
  const unsigned char *pattern = (const unsigned char *)luaL_checklstring(L, 2, &pattern_size);
  return (pattern_search){L, text, pattern, pattern + pattern_size, (ptrdiff_t)size, (ptrdiff_t)pattern_size};
}

static lua_Integer start_of(const pattern_search *search) {
  tl_guard_narrow(search->L, 3, 3);
  lua_Integer start = luaL_optinteger(search->L, 3, 1);
  return start > 0 ? start - 1 : start == 0 || start < -search->size ? 0 : search->size + start;
}

/* Simulates up to `max_matches` matches, each of which costs `match_steps` more. */
static void simulate_all(pattern_search *search, lua_Integer at, bool may_anchor, lua_Integer max_matches,
                         ptrdiff_t match_steps) {
  if (TL_LUAJIT && memchr(search->pattern, 0, (size_t)(search->pattern_end - search->pattern)))
    luaL_error(search->L, "LuaJIT ends a pattern at a zero byte; write %%z for one");
  bool is_anchored = may_anchor && *search->pattern == '^';
  for (ptrdiff_t last_end = NO_MATCH; at <= search->size && max_matches > 0;) {
    ptrdiff_t end = simulate(search, search->pattern + is_anchored, (ptrdiff_t)at, 0);
    if (end == NO_MATCH || end == last_end)
      at++;
    else
      count_steps(search, match_steps), at = last_end = end, max_matches--;
    if (is_anchored) break;
  }
  tl_meter_burn(search->L, (double)search->steps);
}

static void simulate_plain(pattern_search *search) {
  ptrdiff_t wanted = search->pattern_end - search->pattern, at = (ptrdiff_t)start_of(search);
  for (; wanted && at <= search->size - wanted; at++) {
    if (at % 4 == 0) count_steps(search, 1);
    if (search->text[at] != *search->pattern) continue;
    count_steps(search, 2 + wanted / TL_BYTES_PER_FUEL);
    if (!memcmp(search->text + at, search->pattern, (size_t)wanted)) break;
  }
  tl_meter_burn(search->L, (double)search->steps);
}

/* Lua's find also searches plainly for a pattern with nothing special in it. */
static bool has_specials(const pattern_search *search) {
  for (const unsigned char *at = search->pattern; at < search->pattern_end; at++)
    if (*at && strchr("^$*+?.([%-", *at)) return true;
  return false;
}

static void guard_find(lua_State *L) {
  pattern_search search = begin_search(L);
  if (lua_toboolean(L, 4) || !has_specials(&search))
    simulate_plain(&search);
  else
    simulate_all(&search, start_of(&search), true, 1, 0);
}

static void guard_match(lua_State *L) {
  pattern_search search = begin_search(L);
  simulate_all(&search, start_of(&search), true, 1, 0);
}

static void guard_gmatch(lua_State *L) {
  pattern_search search = begin_search(L);
  if (TL_LUAJIT) luaL_argcheck(L, !start_of(&search), 3, "LuaJIT's gmatch takes no position");
  simulate_all(&search, start_of(&search), false, LUA_MAXINTEGER, 8);
}

static void guard_gsub(lua_State *L) {
  pattern_search search = begin_search(L);
  tl_guard_narrow(L, 4, 4);
  ptrdiff_t replacement = lua_type(L, 3) == LUA_TSTRING ? (ptrdiff_t)lua_rawlen(L, 3) : 8;
  simulate_all(&search, 0, true, luaL_optinteger(L, 4, LUA_MAXINTEGER), 2 + replacement);
}

static void guard_format(lua_State *L) {
  size_t size;
  const char *format = luaL_checklstring(L, 1, &size);
  tl_guard_bytes(L);
  int argument = 1;
  for (size_t at = 0; at < size; at++) {
    if (format[at] != '%' || format[++at] == '%') continue;
    at += strspn(format + at, "-+ #.0123456789");
    if (format[at] == 'p') luaL_error(L, "%%p is not available in a policy");
    if (++argument > lua_gettop(L)) return;
    /* Digits are slow to print, and a large number has hundreds. */
    int exponent = 0;
    double number = lua_tonumber(L, argument);
    if (isfinite(number)) frexp(number, &exponent);
    tl_meter_burn(L, CONVERSION_FUEL + 2 * abs(exponent));
    /* LuaJIT would quote the address. */
    if (TL_LUAJIT && format[at] == 'q')
      luaL_argcheck(L, lua_type(L, argument) <= LUA_TSTRING, argument, "value has no literal form");
    if (format[at] == 's') tl_guard_push_text(L, argument), lua_replace(L, argument);
  }
}

static void guard_span(lua_State *L) { tl_guard_narrow(L, 2, 3); }

static void guard_rep(lua_State *L) {
  tl_guard_narrow(L, 2, 2);
  size_t size, separator;
  luaL_checklstring(L, 1, &size);
  luaL_optlstring(L, 3, "", &separator);
  tl_meter_burn(L, (double)luaL_checkinteger(L, 2) * (0.5 + (double)(size + separator) / TL_BYTES_PER_FUEL));
}

/* The upvalue is Lua's iterator. It is dropped after the last match, as each further call would search the rest of the
 * text again. */
static int next_match(lua_State *L) {
  if (lua_isnil(L, lua_upvalueindex(1))) return 0;
  lua_settop(L, 0);
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_call(L, 0, LUA_MULTRET);
  int results = lua_gettop(L);
  if (!results) lua_pushnil(L), lua_replace(L, lua_upvalueindex(1));
  return results;
}

static int each_match(lua_State *L) {
  guard_gmatch(L);
  tl_guard_call_original(L);
  lua_pushcclosure(L, next_match, 1);
  return 1;
}

static int each_code(lua_State *L) {
  static const tl_guarded step = {"", tl_guard_bytes};
  int results = tl_guard_call_original(L);
  lua_pushvalue(L, -results);
  tl_guard_wrap(L, &step);
  lua_replace(L, -results - 1);
  return results;
}

/* Pushes the metered form of a library, which has one function that returns an iterator. */
static void push_library(lua_State *L, const char *name, const tl_guarded *guarded, luaL_Reg iterator) {
  lua_getglobal(L, name);
  lua_newtable(L);
  tl_guard_set(L, -2, guarded);
  lua_getfield(L, -2, iterator.name), lua_pushcclosure(L, iterator.func, 1), lua_setfield(L, -2, iterator.name);
  lua_remove(L, -2);
}

static void push_string_library(lua_State *L) {
  static const tl_guarded guarded[] = {{"byte", TL_LUAJIT ? guard_span : NULL},
                                       {"char", tl_guard_bytes},
                                       {"find", guard_find},
                                       {"format", guard_format},
                                       {"gsub", guard_gsub},
                                       {"len", NULL},
                                       {"lower", tl_guard_bytes},
                                       {"match", guard_match},
                                       {"rep", guard_rep},
                                       {"reverse", tl_guard_bytes},
                                       {"sub", TL_LUAJIT ? guard_span : NULL},
                                       {"upper", tl_guard_bytes},
                                       {NULL, NULL}};
  push_library(L, "string", guarded, (luaL_Reg){"gmatch", each_match});
}

/* All strings share one metatable, so the method depends on who asks. Upvalues: the metered library, and Lua's. */
static int find_method(lua_State *L) {
  lua_Debug frame;
  bool is_trusted = tl_sandbox_of(L)->meter.has_trusted_code && lua_getstack(L, 1, &frame) &&
                    lua_getinfo(L, "S", &frame) && tl_frame_is_trusted(&frame);
  lua_rawget(L, lua_upvalueindex(is_trusted ? 2 : 1));
  return 1;
}

static void protect_methods(lua_State *L) {
  static const tl_guarded arithmetic[] = {
      {"__add", tl_guard_bytes}, {"__sub", tl_guard_bytes},  {"__mul", tl_guard_bytes},
      {"__div", tl_guard_bytes}, {"__idiv", tl_guard_bytes}, {"__mod", tl_guard_bytes},
      {"__pow", tl_guard_bytes}, {"__unm", tl_guard_bytes},  {NULL, NULL}};
  lua_pushliteral(L, "");
  lua_getmetatable(L, -1);
  if (!TL_LUAJIT) tl_guard_set(L, -1, arithmetic);
  push_string_library(L), lua_getglobal(L, "string");
  lua_pushcclosure(L, find_method, 2), lua_setfield(L, -2, "__index");
  lua_pushboolean(L, false), lua_setfield(L, -2, "__metatable");
  lua_pop(L, 2);
}

static void open_utf8(lua_State *L) {
  static const tl_guarded utf8[] = {{"char", tl_guard_bytes},
                                    {"codepoint", tl_guard_bytes},
                                    {"len", tl_guard_bytes},
                                    {"offset", tl_guard_bytes},
                                    {NULL, NULL}};
  push_library(L, "utf8", utf8, (luaL_Reg){"codes", each_code});
  lua_getglobal(L, "utf8"), lua_getfield(L, -1, "charpattern"), lua_setfield(L, -3, "charpattern"), lua_pop(L, 1);
  lua_setfield(L, -2, "utf8");
}

void tl_strings_open(lua_State *L) {
  push_string_library(L), lua_setfield(L, -2, "string");
  if (!TL_LUAJIT) open_utf8(L);
  protect_methods(L);
}
