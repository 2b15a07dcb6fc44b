/* Prints how many datagrams one pumped tick reads from a socket that never runs dry. No real sender on loopback is that
 * fast, so this program's recvmmsg stands in for the system's. */
#define _GNU_SOURCE  // NOLINT: the name is the C library's
#include <arpa/inet.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tidelock/tidelock.h>

static const struct sockaddr_in flooder = {.sin_family = AF_INET};

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the library's names are reserved
int recvmmsg(int file, struct mmsghdr *headers, unsigned count, int flags, struct timespec *timeout) {
  (void)file, (void)flags, (void)timeout;
  for (unsigned i = 0; i < count; i++) {
    headers[i].msg_len = 0;
    memcpy(headers[i].msg_hdr.msg_name, &flooder, sizeof flooder);
  }
  return (int)count;
}

/* It is never read, so the loop finds the socket ready on every turn. */
static bool send_one(const char *bound) {
  struct sockaddr_in to = {.sin_family = AF_INET,
                           .sin_port = htons((uint16_t)strtol(strchr(bound, ':') + 1, NULL, 10)),
                           .sin_addr = {htonl(INADDR_LOOPBACK)}};
  return sendto(socket(AF_INET, SOCK_DGRAM, 0), "?", 1, 0, (const struct sockaddr *)&to, sizeof to) == 1;
}

int main(void) {
  const uint8_t key[TL_KEY_BYTES] = {1};
  const char *bound;
  tl_schema *schema;
  tl_host *host;
  if (tl_schema_create(&schema, NULL) || tl_schema_add_kind(schema, "dot", NULL)) return 1;
  tl_host_options options = {.size = sizeof options, .schema = schema};
  tl_listen_options listening = {.size = sizeof listening, .address = "127.0.0.1:0", .key = key};
  if (tl_host_create(&options, &host, NULL) || tl_host_listen(host, &listening, &bound, NULL) || !send_one(bound))
    return 1;
  tl_host_tick(host);
  printf("%" PRIu64 "\n", tl_host_statistics(host)->malformed);
  tl_host_destroy(host);
  tl_schema_destroy(schema);
  return 0;
}
