/* Writes the crowd for programs in other languages: six 32-bit integers for each person, on each tick from the join. */
#include "measure.h"

int main(int count, char **words) {
  if (count != 3) return fputs("usage: walk ENTITIES TICKS\n", stderr), 2;
  size_t people = count_from(words[1]), last_tick = JOIN_TICK + count_from(words[2]);
  tl_crowd crowd;
  check(tl_crowd_scatter(&crowd, people, people, 0, &error));
  for (size_t tick = 1; tick <= last_tick; tick++) {
    tl_crowd_move(&crowd);
    for (size_t person = 0; tick > JOIN_TICK && person < people; person++) {
      int32_t steps[FIELDS];
      quantize(&crowd, person, steps);
      fwrite(steps, sizeof steps, 1, stdout);
    }
  }
  tl_crowd_destroy(&crowd);
  return fflush(stdout) != 0;
}
