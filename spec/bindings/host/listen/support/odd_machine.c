/* A host and its TCP clients on a machine whose clock is set, or whose resolver gives several addresses. It prints how
 * each connection went. The arguments are "clock", or "name" and the loopback ports that come before the host's. */
#include <string.h>
#include <tidelock/tidelock.h>
#include <uv.h>

#include "../../../../support/check.h"
#include "../../../../support/wrap.h"

enum { HOUR = 3600 };

typedef struct token {
  uint8_t bytes[TL_TOKEN_BYTES];
} token;

static const uint8_t key[TL_KEY_BYTES] = {1};
static tl_host *host;
static const char *bound;
static int offset, skipped; /* seconds by which the wall clock is set, and that both clocks have skipped */
static char **ports;

WRAP(int, uv_gettimeofday, uv_timeval64_t *time) {
  int failure = REAL(uv_gettimeofday)(time);
  time->tv_sec += offset + skipped;
  return failure;
}

WRAP(uint64_t, uv_hrtime, void) { return REAL(uv_hrtime)() + (uint64_t)skipped * 1000000000; }

WRAP(int, getaddrinfo, const char *name, const char *port, const struct addrinfo *hints, struct addrinfo **found) {
  (void)name;
  for (char **other = ports; other && *other; other++, found = &(*found)->ai_next)
    if (REAL(getaddrinfo)("127.0.0.1", *other, hints, found)) exit(1);
  return REAL(getaddrinfo)("127.0.0.1", port, hints, found);
}

static token issue(void) {
  token issued;
  tl_token_options options = {sizeof options, key, "127.0.0.1:1", .expires_in = 60, .timeout = 20};
  check(tl_token_issue(&options, issued.bytes, &error));
  return issued;
}

static void visit(const char *what, token presented) {
  char address[32];
  snprintf(address, sizeof address, "localhost%s", strchr(bound, ':'));
  tl_client *client;
  tl_client_options options = {sizeof options, presented.bytes, .transport = TL_TCP, .address = address};
  check(tl_client_connect(&options, &client, &error));
  const tl_client_stats *stats = tl_client_statistics(client);
  for (; stats->connection == TL_CONNECTING; stats = tl_client_statistics(client))
    tl_host_tick(host), tl_client_frame(client), uv_sleep(1);
  printf("%s: %s\n", what, stats->connection == TL_CONNECTED ? "connected" : stats->reason);
  tl_client_destroy(client);
}

static void pass(int seconds) {
  skipped += seconds;
  tl_host_tick(host);
}

static void set_clock(token older) {
  token spent = issue();
  visit("fresh", spent);
  offset = HOUR, pass(2), offset = 0, pass(0);
  visit("spent, after the clock was ahead", spent);
  offset = 10;
  visit("older than the host, whose clock was behind", older);
  offset = 0, pass(70), offset = -20, pass(0);
  visit("spent and expired, after the clock is set back", spent);
  offset = -HOUR, pass(0);
  visit("fresh, after it is set far back", issue());
}

int main(int count, char **arguments) {
  tl_schema *schema;
  if (count < 2 || tl_schema_create(&schema, NULL) || tl_schema_add_kind(schema, "dot", NULL)) return 1;
  bool is_clock = !strcmp(arguments[1], "clock");
  offset = 5;
  token older = issue();
  offset = 0;
  tl_host_options options = {.size = sizeof options, .schema = schema};
  tl_listen_options listening = {sizeof listening, "127.0.0.1:0", "127.0.0.1:1", key, .transport = TL_TCP};
  check(tl_host_create(&options, &host, &error));
  check(tl_host_listen(host, &listening, &bound, &error));
  if (is_clock) set_clock(older);
  if (!is_clock) ports = arguments + 2, visit("by name", issue());
  tl_host_destroy(host);
  tl_schema_destroy(schema);
  return 0;
}
