/* A client of the animation dialect on a plain UDP socket. It prints each change as the buffer releases it.
 *   animation_client HOST PORT [CHANGES]
 * It stops after that many changes, or once the host has been silent for a while. */
#include <errno.h>
#include <inttypes.h>
#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <tidelock/tidelock.h>
#include <time.h>
#include <unistd.h>

enum { FRAME_MILLISECONDS = 10, GREETING_SECONDS = 1, SILENCE_SECONDS = 15 };

static tl_error error;

static _Noreturn void fail(const char *cause) {
  fprintf(stderr, "animation_client: %s\n", cause);
  exit(EXIT_FAILURE);
}

static double seconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static int open_socket(const char *host, const char *port) {
  struct addrinfo *address;
  int status = getaddrinfo(host, port, &(struct addrinfo){.ai_socktype = SOCK_DGRAM}, &address);
  if (status) fail(gai_strerror(status));
  int udp = socket(address->ai_family, SOCK_DGRAM, 0);
  if (udp < 0 || connect(udp, address->ai_addr, address->ai_addrlen)) fail(strerror(errno));
  freeaddrinfo(address);
  return udp;
}

/* An empty batch joins, and keeps the connection: the host drops a client that is silent for 10 s. */
static void greet(int udp) {
  uint8_t bytes[TL_ANIM_BATCH_HEADER_BYTES];
  size_t size;
  if (tl_anim_batch_encode(&(tl_anim_batch){0}, bytes, sizeof bytes, &size, &error) != TL_OK) fail(error.message);
  if (send(udp, bytes, size, 0) < 0) fail(strerror(errno));
}

/* Waits a frame at most. */
static bool receive(int udp, tl_animation_buffer *buffer) {
  static uint8_t bytes[1 << 16];
  if (poll(&(struct pollfd){.fd = udp, .events = POLLIN}, 1, FRAME_MILLISECONDS) <= 0) return false;
  ssize_t size = recv(udp, bytes, sizeof bytes, 0);
  if (size < 0) fail(strerror(errno));
  if (tl_animation_buffer_receive(buffer, bytes, (size_t)size, seconds(), &error) == TL_OK) return true;
  fprintf(stderr, "animation_client: ignored: %s\n", error.message);
  return false;
}

static bool print_next_change(tl_animation_buffer *buffer) {
  static const char *const verbs[] = {
      [TL_ANIMATION_FIRST] = "appears in", [TL_ANIMATION_CHANGE] = "changes to", [TL_ANIMATION_REPLAY] = "repeats"};
  tl_anim_packet packet;
  tl_animation_change change;
  while (tl_animation_buffer_pop(buffer, seconds(), &packet, &change)) {
    if (change == TL_ANIMATION_REFRESH) continue;
    printf("dancer %" PRIu64 " %s %s\n", packet.entity_id, verbs[change], tl_anim_state_name(packet.state));
    fflush(stdout);
    return true;
  }
  return false;
}

int main(int count, char **arguments) {
  char *rest = "";
  int64_t changes_left = count == 4 ? strtoll(arguments[3], &rest, 10) : INT64_MAX;
  if (count < 3 || count > 4 || *rest || changes_left < 1) fail("expected HOST PORT [CHANGES]");
  int udp = open_socket(arguments[1], arguments[2]);
  tl_animation_buffer *buffer;
  if (tl_animation_buffer_create(NULL, &buffer, &error) != TL_OK) fail(error.message);

  double heard_at = seconds(), greet_at = heard_at;
  while (changes_left && seconds() - heard_at < SILENCE_SECONDS) {
    if (seconds() >= greet_at) greet(udp), greet_at = seconds() + GREETING_SECONDS;
    if (receive(udp, buffer)) heard_at = seconds();
    while (changes_left && print_next_change(buffer)) changes_left--;
  }
  tl_animation_buffer_destroy(buffer);
  close(udp);
  if (changes_left) fail("the host is silent");
  return EXIT_SUCCESS;
}
