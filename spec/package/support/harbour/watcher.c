/* A client alone, with its token on standard input. */
#include <poll.h>
#include <tidelock/token.h>

#include "watch.h"

static void sleep_a_frame(void) { poll(NULL, 0, 10); }

int main(void) {
  uint8_t token[TL_TOKEN_BYTES];
  return fread(token, sizeof token, 1, stdin) ? watch(connect_with(token), sleep_a_frame) : EXIT_FAILURE;
}
