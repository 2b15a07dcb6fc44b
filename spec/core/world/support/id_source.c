/* Prints a narrow source's ids, so that a spec can go through whole ranges.
 * id_source BITS KEY PUBLIC COUNT: the source becomes secret after PUBLIC ids. */
#include "world/id_source.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>

static unsigned number(const char *text) { return (unsigned)strtoul(text, NULL, 10); }

int main(int count, char **words) {
  if (count != 5) return 1;
  tl_id_source source = {.hash = crypto_shorthash_siphash24};
  tl_store_le(source.key, number(words[2]), 8);
  while (source.count < number(words[4])) {
    if (source.count == number(words[3])) tl_id_source_hide(&source);
    printf("%" PRIu64 "\n", tl_id_source_next(&source, number(words[1])));
  }
}
