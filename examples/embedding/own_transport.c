/* On the game's own transport, bytes in and bytes out. A pair of local sockets stands for a platform's networking. */
#include <sys/socket.h>
#include <unistd.h>

#include "ferry.h"

/* A packet that cannot be sent is simply lost. */
static void send_packet(void *socket, const uint8_t *bytes, size_t size) { send(*(int *)socket, bytes, size, 0); }

int main(int count, char **arguments) {
  (void)count;
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, ends)) return 1;

  /* The transport has authenticated this player, so there is no token. */
  tl_host *host = create_host((tl_host_options){.tick = sail}, arguments);
  tl_attach_options attaching = {.size = sizeof attaching, .identity = "ada", .send = send_packet, .context = &ends[0]};
  tl_client_id player;
  check(tl_host_attach(host, &attaching, &player, &error));

  tl_client_options connecting = {.size = sizeof connecting, .send = send_packet, .context = &ends[1]};
  tl_client *client;
  check(tl_client_connect(&connecting, &client, &error));

  int frames = 0;
  do {
    uint8_t packet[TL_PACKET_BYTES_MAX];
    ssize_t size;
    while ((size = recv(ends[0], packet, sizeof packet, 0)) > 0)
      check(tl_host_receive(host, player, packet, (size_t)size, &error));
    tl_host_tick(host);
    while ((size = recv(ends[1], packet, sizeof packet, 0)) > 0)
      check(tl_client_receive(client, packet, (size_t)size, &error));
    tl_client_frame(client);
    sleep_a_frame();
  } while (!has_arrived(tl_client_sample(client, FERRY)) && ++frames < FRAMES_MAX);

  tl_client_destroy(client);
  check(tl_host_detach(host, player, &error));
  tl_host_destroy(host);
  close(ends[0]), close(ends[1]);
  return frames == FRAMES_MAX;
}
