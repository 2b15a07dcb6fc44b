/* Ticks a host of 200 Hz on a clock of its own, and prints its log. The arguments are pairs: a rate, and for how many
 * seconds it is kept. */
#include <uv.h>

#include "../../../support/wrap.h"
#include "../embedding/support/game.h"

static double seconds = 1;

WRAP(uint64_t, uv_hrtime, void) { return (uint64_t)(seconds * 1e9); }

static void print_line(void *context, tl_log_level level, const char *line) { (void)context, (void)level, puts(line); }

int main(int count, char **words) {
  tl_host *host = create_host((tl_host_options){.leveled_log = print_line});
  for (int i = 1; i + 1 < count; i += 2) {
    double rate = strtod(words[i], NULL);
    for (long left = (long)(rate * strtod(words[i + 1], NULL) + 0.5); left; left--)
      seconds += 1 / rate, tl_host_tick(host);
  }
  tl_host_destroy(host);
}
