#include "lua_support/spelling.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

enum { WORD_MAX = TL_SPELLING_WORD_MAX, EDITS_MAX = 2, LISTED_MAX = 12 };

/* The edit distance between two words, ignoring case. A swap of two neighbours is one edit. */
static int distance(const char *a, int a_size, const char *b, int b_size) {
  TL_ASSERT(a_size <= WORD_MAX && b_size <= WORD_MAX + EDITS_MAX);
  uint8_t edits[WORD_MAX + 1][WORD_MAX + EDITS_MAX + 1] = {{0}};
  for (int i = 0; i <= a_size; i++) edits[i][0] = (uint8_t)i;
  for (int j = 0; j <= b_size; j++) edits[0][j] = (uint8_t)j;
  const unsigned char *x = (const unsigned char *)a, *y = (const unsigned char *)b;
  for (int i = 1; i <= a_size; i++)
    for (int j = 1; j <= b_size; j++) {
      int64_t least = tl_min(tl_min(edits[i - 1][j], edits[i][j - 1]) + 1,
                             edits[i - 1][j - 1] + (tolower(x[i - 1]) != tolower(y[j - 1])));
      if (i > 1 && j > 1 && tolower(x[i - 1]) == tolower(y[j - 2]) && tolower(x[i - 2]) == tolower(y[j - 1]))
        least = tl_min(least, edits[i - 2][j - 2] + 1);
      edits[i][j] = (uint8_t)least;
    }
  return edits[a_size][b_size];
}

void tl_spelling_offer(tl_spelling *spelling, const char *name) {
  int word_size = (int)strnlen(spelling->word, WORD_MAX + 1), size = (int)strnlen(name, WORD_MAX + EDITS_MAX + 1);
  if (word_size > WORD_MAX || abs(word_size - size) > EDITS_MAX) return;
  int edits = distance(spelling->word, word_size, name, size);
  if (edits > EDITS_MAX || edits >= word_size) return;
  /* A tie must not depend on the order of a hash table. */
  if (!spelling->nearest || edits < spelling->edits ||
      (edits == spelling->edits && strcmp(name, spelling->nearest) < 0))
    spelling->nearest = name, spelling->edits = edits;
}

int tl_spelling_nearest(lua_State *L) {
  tl_spelling spelling = {.word = lua_type(L, 1) == LUA_TSTRING ? lua_tostring(L, 1) : ""};
  for (int i = 1; lua_rawgeti(L, 2, i) == LUA_TSTRING; i++, lua_pop(L, 1))
    tl_spelling_offer(&spelling, lua_tostring(L, -1));
  lua_pushstring(L, spelling.nearest);
  lua_pushinteger(L, spelling.edits);
  return 2;
}

int tl_spelling_hint(lua_State *L) {
  tl_spelling_nearest(L);
  if (!lua_isnil(L, -2)) return lua_pushfstring(L, " (did you mean \"%s\"?)", lua_tostring(L, -2)), 1;
  int count = (int)lua_rawlen(L, 2);
  if (!count || count > LISTED_MAX) return lua_pushliteral(L, ""), 1;
  lua_pushliteral(L, " (known: ");
  for (int i = 1; i <= count; i++) lua_rawgeti(L, 2, i), lua_pushstring(L, i < count ? ", " : ")"), lua_concat(L, 3);
  return 1;
}
