/* Lua's matcher cannot be interrupted, so each search is first rehearsed here, step for step and burning fuel. Only
   one that ends within the fuel goes on to Lua, which gives the results. */
#include <ctype.h>
#include <string.h>

#include "policy/sandbox/state.h"

enum { DEPTH_MAX = 200, NO_MATCH = -1, STEPS_PER_BURN = 256 };

typedef struct search {
  lua_State *L;
  const unsigned char *text, *pattern, *pattern_end;
  ptrdiff_t size, steps;
} search;

static void count_steps(search *search, ptrdiff_t steps) {
  search->steps += steps;
  if (search->steps >= STEPS_PER_BURN) tl_meter_burn(search->L, (double)search->steps), search->steps = 0;
}

/* What follows a % stands for a class, the opposite of one, or itself. */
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

static const unsigned char *end_of_item(search *search, const unsigned char *item) {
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

static bool accepts_at(search *search, const unsigned char *item, const unsigned char *end, ptrdiff_t at) {
  count_steps(search, end - item);
  return at < search->size && item_accepts(item, end, search->text[at]);
}

static ptrdiff_t skip_balanced(search *search, const unsigned char *pair, ptrdiff_t at) {
  if (search->pattern_end - pair < 2) luaL_error(search->L, "malformed pattern (missing arguments to '%%b')");
  if (at == search->size || search->text[at] != pair[0]) return NO_MATCH;
  for (ptrdiff_t open = 1; ++at < search->size; count_steps(search, 1)) {
    open += search->text[at] == pair[1] ? -1 : search->text[at] == pair[0];
    if (!open) return at + 1;
  }
  return NO_MATCH;
}

static ptrdiff_t rehearse(search *search, const unsigned char *item, ptrdiff_t at, int depth);

/* Tries the rest of the pattern after each number of repeats that the sign at `end` allows, in Lua's order. */
static ptrdiff_t rehearse_repeats(search *search, const unsigned char *item, const unsigned char *end, ptrdiff_t at,
                                  int depth) {
  ptrdiff_t found = NO_MATCH, count = 0;
  if (*end == '-') {
    while ((found = rehearse(search, end + 1, at, depth)) == NO_MATCH && accepts_at(search, item, end, at)) at++;
    return found;
  }
  while ((*end != '?' || !count) && accepts_at(search, item, end, at + count)) count++;
  for (; found == NO_MATCH && count >= (*end == '+'); count--) found = rehearse(search, end + 1, at + count, depth);
  return found;
}

/* Where a match that starts at `at` ends. Captures change nothing about that. */
static ptrdiff_t rehearse(search *search, const unsigned char *item, ptrdiff_t at, int depth) {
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
      if (*end && strchr("*+-?", *end)) return rehearse_repeats(search, item, end, at, depth + 1);
      at = accepts_at(search, item, end, at) ? at + 1 : NO_MATCH, item = end;
    }
  }
  return at;
}

static search begin_search(lua_State *L) {
  size_t size, pattern_size;
  const unsigned char *text = (const unsigned char *)luaL_checklstring(L, 1, &size);
  const unsigned char *pattern = (const unsigned char *)luaL_checklstring(L, 2, &pattern_size);
  return (search){L, text, pattern, pattern + pattern_size, (ptrdiff_t)size, (ptrdiff_t)pattern_size};
}

static lua_Integer start_of(const search *search) {
  tl_guard_narrow(search->L, 3, 3);
  lua_Integer start = luaL_optinteger(search->L, 3, 1);
  return start > 0 ? start - 1 : start == 0 || start < -search->size ? 0 : search->size + start;
}

/* Rehearses up to `most` matches, each of which costs `match_steps` more. */
static void rehearse_all(search *search, lua_Integer at, bool may_anchor, lua_Integer most, ptrdiff_t match_steps) {
  if (TL_LUAJIT && memchr(search->pattern, 0, (size_t)(search->pattern_end - search->pattern)))
    luaL_error(search->L, "LuaJIT ends a pattern at a zero byte; write %%z for one");
  bool is_anchored = may_anchor && *search->pattern == '^';
  for (ptrdiff_t last_end = NO_MATCH; at <= search->size && most > 0;) {
    ptrdiff_t end = rehearse(search, search->pattern + is_anchored, (ptrdiff_t)at, 0);
    if (end == NO_MATCH || end == last_end)
      at++;
    else
      count_steps(search, match_steps), at = last_end = end, most--;
    if (is_anchored) break;
  }
  tl_meter_burn(search->L, (double)search->steps);
}

static void rehearse_plain(search *search) {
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
static bool has_specials(const search *search) {
  for (const unsigned char *at = search->pattern; at < search->pattern_end; at++)
    if (*at && strchr("^$*+?.([%-", *at)) return true;
  return false;
}

void tl_guard_find(lua_State *L) {
  search search = begin_search(L);
  if (lua_toboolean(L, 4) || !has_specials(&search))
    rehearse_plain(&search);
  else
    rehearse_all(&search, start_of(&search), true, 1, 0);
}

void tl_guard_match(lua_State *L) {
  search search = begin_search(L);
  rehearse_all(&search, start_of(&search), true, 1, 0);
}

void tl_guard_gmatch(lua_State *L) {
  search search = begin_search(L);
  if (TL_LUAJIT) luaL_argcheck(L, !start_of(&search), 3, "LuaJIT's gmatch takes no position");
  rehearse_all(&search, start_of(&search), false, LUA_MAXINTEGER, 8);
}

void tl_guard_gsub(lua_State *L) {
  search search = begin_search(L);
  tl_guard_narrow(L, 4, 4);
  ptrdiff_t replacement = lua_type(L, 3) == LUA_TSTRING ? (ptrdiff_t)lua_rawlen(L, 3) : 8;
  rehearse_all(&search, 0, true, luaL_optinteger(L, 4, LUA_MAXINTEGER), 2 + replacement);
}
