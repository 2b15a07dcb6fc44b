/* A client on the core library alone, with a socket and a clock of its own. Its token is on standard input, and its
 * argument is the host's IPv4 address and port. */
#include <arpa/inet.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <tidelock/token.h>
#include <time.h>

#include "watch.h"

static int udp;
static tl_client *client;

static void send_datagram(void *context, const uint8_t *bytes, size_t size) {
  (void)context;
  send(udp, bytes, size, 0);
}

static double now(void *context) {
  (void)context;
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void receive_for_a_frame(void) {
  poll(NULL, 0, 10);
  uint8_t bytes[TL_DATAGRAM_BYTES_MAX];
  for (ssize_t size; (size = recv(udp, bytes, sizeof bytes, MSG_DONTWAIT)) > 0;)
    check(tl_client_receive(client, bytes, (size_t)size, &error));
}

static bool open_socket(char *address) {
  char *colon = strchr(address, ':');
  if (!colon) return false;
  *colon = 0;
  struct sockaddr_in host = {.sin_family = AF_INET, .sin_port = htons((uint16_t)strtol(colon + 1, NULL, 10))};
  udp = socket(AF_INET, SOCK_DGRAM, 0);
  return udp >= 0 && inet_pton(AF_INET, address, &host.sin_addr) == 1 &&
         connect(udp, (struct sockaddr *)&host, sizeof host) == 0;
}

int main(int argc, char **argv) {
  uint8_t token[TL_TOKEN_BYTES];
  if (argc != 2 || !fread(token, sizeof token, 1, stdin) || !open_socket(argv[1])) return EXIT_FAILURE;
  tl_client_options options = {.size = sizeof options, .token = token, .send = send_datagram};
  check(tl_client_open(&options, now, &client, &error));
  return watch(client, receive_for_a_frame);
}
