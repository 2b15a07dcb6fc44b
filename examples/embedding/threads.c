/* The network on a thread of its own. The game's thread posts to the host, and reads the client's snapshots. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "ferry.h"

static tl_host *host;
static tl_client *client;
static tl_mailbox *to_host, *from_client;
static atomic_bool is_over;

static void *run_network(void *unused) {
  while (!is_over) {
    tl_error refusal;
    while (tl_mailbox_deliver(to_host, &refusal) != TL_OK) fprintf(stderr, "%s\n", refusal.message);
    tl_host_run(host, 1.0 / 60);
    tl_client_frame(client);
    tl_mailbox_publish(from_client, NULL);
  }
  return unused;
}

int main(int count, char **arguments) {
  (void)count;
  host = create_host((tl_host_options){0}, arguments);
  client = connect_to(host, NULL);
  check(tl_host_mailbox(host, 0, &to_host, &error));
  check(tl_client_mailbox(client, 0, &from_client, &error));
  pthread_t network;
  if (pthread_create(&network, NULL, run_network, NULL)) return 1;

  int frames = 0;
  for (; !is_over && frames < FRAMES_MAX; frames++) {
    double x = frames < 20 ? FAR_BANK * frames / 20 : FAR_BANK;
    check(tl_mailbox_set(to_host, FERRY, &(tl_field_value){"position", tl_vec2(x, 0)}, 1, &error));
    const tl_snapshot *snapshot = tl_mailbox_read(from_client);
    is_over = has_arrived(tl_snapshot_get(snapshot, FERRY));
    tl_snapshot_release(snapshot);
    sleep_a_frame();
  }

  is_over = true;
  pthread_join(network, NULL);
  tl_mailbox_destroy(to_host), tl_mailbox_destroy(from_client);
  tl_client_destroy(client), tl_host_destroy(host);
  return frames == FRAMES_MAX;
}
