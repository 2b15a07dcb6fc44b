/* Finds the name that a word is most likely a misspelling of. */
#pragma once

#include "lua_support/compat.h"

enum { TL_SPELLING_WORD_MAX = 60 };

typedef struct tl_spelling {
  const char *word, *nearest;
  int edits;
} tl_spelling;

/* Makes `name` the `nearest` if it is near enough to the word, and the best so far. The name is not copied. */
void tl_spelling_offer(tl_spelling *spelling, const char *name);

/* For Lua: takes a word and a list of names. Returns the nearest name, or nil, and its edit distance. */
int tl_spelling_nearest(lua_State *L);

/* For Lua: takes a word and a list of names. Returns a hint to end an error message with, which may be empty. */
int tl_spelling_hint(lua_State *L);
