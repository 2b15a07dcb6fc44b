/* Finds the name that a word is most likely a misspelling of. */
#pragma once

#include "lua_support/compat.h"

enum { TL_SPELLING_WORD_MAX = 60 };

typedef struct tl_spelling {
  const char *word, *nearest;
  int edits;
} tl_spelling;

/* The name becomes `nearest` if it is near enough and the best so far, and must then outlive the search. */
void tl_spelling_offer(tl_spelling *spelling, const char *name);

/* For Lua: these take a word and a list of names. The first gives the nearest, or nil, and its count of edits. The
 * second gives words to end a complaint with, which may be none. */
int tl_spelling_nearest(lua_State *L);
int tl_spelling_hint(lua_State *L);
