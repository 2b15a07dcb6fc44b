/* The table of every key that a policy may have. A key's row gives its check, the hint for a misspelling of it, its
 * default, and the member of the compiled rules that it is copied to. So a new number, boolean or choice needs only its
 * row in keys.c and that member. */
#pragma once

#include <stddef.h>

typedef struct tl_policy_key {
  const char *section, *name;
  const char *type;    /* the method in bindings/policy/node.lua that checks it; NULL if its section's reader does */
  double low, high;    /* of a number; a `high` of 0 is no limit */
  const char *choices; /* separated by spaces. The one that is chosen is stored as its index. */
  double default_value;
  size_t offset; /* of its member, in the struct that its section is compiled to */
  enum {
    TL_STORE_NOTHING,
    TL_STORE_BOOL,
    TL_STORE_BYTE,
    TL_STORE_INT,
    TL_STORE_DOUBLE,
    TL_STORE_NANOSECONDS,
    TL_STORE_SECTION
  } storage;
} tl_policy_key;

/* Ends with a row that has no name. */
extern const tl_policy_key tl_policy_keys[];

/* `target` is the struct that the key's section is compiled to. */
void tl_policy_key_store(const tl_policy_key *key, void *target, double value);

/* Stores the default of each key in a section, and in the sections within it. */
void tl_policy_set_defaults(const char *section, void *target);
