#include "loopback.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static struct sockaddr_in address_at(uint16_t port) {
  return (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

static int hasten(int file) {
  setsockopt(file, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
  setsockopt(file, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
  return file;
}

int loopback_dial(int type, uint16_t port) {
  int file = socket(AF_INET, type, 0);
  struct sockaddr_in address = address_at(port);
  CHECK(file >= 0);
  if (!connect(file, (struct sockaddr *)&address, sizeof address)) return hasten(file);
  /* libFuzzer's timer interrupts calls. */
  if (errno != EINTR) perror("connect"), abort();
  close(file);
  return loopback_dial(type, port);
}

int loopback_listen(uint16_t *port) {
  int file = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
  struct sockaddr_in address = address_at(0);
  CHECK(file >= 0 && !bind(file, (struct sockaddr *)&address, sizeof address) && !listen(file, 1));
  CHECK(!getsockname(file, (struct sockaddr *)&address, &(socklen_t){sizeof address}));
  return *port = ntohs(address.sin_port), file;
}

int loopback_accept(int listener) {
  int file = accept(listener, NULL, NULL);
  return file < 0 ? file : hasten(file);
}

void loopback_say(int file, const void *bytes, size_t size) {
  uint8_t heard[4096];
  while (recv(file, heard, sizeof heard, MSG_DONTWAIT) > 0) continue;
  send(file, bytes, size, MSG_NOSIGNAL | MSG_DONTWAIT);
}

/* A WebSocket frame from a client has a mask, and one of zeroes changes nothing. */
void loopback_announce(int file, framing how, bool is_client, size_t size) {
  if (how == BY_LENGTH) return loopback_say(file, &(uint32_t){(uint32_t)size}, 4);
  bool is_long = size >= 126;
  uint8_t head[8] = {(uint8_t)(0x80 | how), (uint8_t)((is_client ? 0x80U : 0) | (is_long ? 126 : size))};
  if (is_long) head[2] = (uint8_t)(size >> 8), head[3] = (uint8_t)size;
  loopback_say(file, head, 2 + 2U * is_long + 4U * is_client);
}
