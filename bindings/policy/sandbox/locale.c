/* Lua compares, classifies and converts text by the C library's locale, which the embedding program may have set.
 * This gives one thread the "C" locale for a while, and leaves the program's own and its other threads' alone. */
#include <locale.h>

#include "policy/sandbox/state.h"

void *tl_locale_create(void) { return newlocale(LC_ALL_MASK, "C", (locale_t)0); }

void tl_locale_destroy(void *locale) {
  if (locale) freelocale(locale);
}

void *tl_locale_swap(void *locale) { return uselocale(locale); }
