/* Seals a run of packets from the sequence given, and opens them out of order, twice, and too late.
   It prints how many were accepted whole, and how many refused as replays. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "link/netcode/token.h"

enum { PACKETS = 4 * TL_REPLAY_WINDOW };

static const uint8_t key[TL_KEY_BYTES] = {1};
static tl_replay_window replay;
static int accepted, replayed;

static void deliver(uint64_t sequence) {
  uint8_t datagram[TL_DATAGRAM_MAX];
  size_t size = tl_netcode_seal(TL_NETCODE_PAYLOAD, sequence, key, (uint8_t *)&sequence, sizeof sequence, datagram);
  tl_netcode_packet opened;
  tl_netcode_result result = tl_netcode_open(datagram, size, key, &replay, &opened);
  accepted += result == TL_ACCEPTED && opened.size == sizeof sequence && !memcmp(opened.bytes, &sequence, opened.size);
  replayed += result == TL_REPLAYED;
}

int main(int count, char **arguments) {
  uint64_t first = replay.next = count > 1 ? strtoull(arguments[1], NULL, 10) : 0;
  for (uint64_t i = 0; i < PACKETS; i++) deliver(first + (i ^ 7)), deliver(first + (i ^ 7));
  for (uint64_t i = 0; i < PACKETS; i++) deliver(first + i);
  printf("of %d: %d accepted, %d replayed\n", PACKETS, accepted, replayed);
  return EXIT_SUCCESS;
}
