/* Gives everything an allocator with the worst alignment, and counts what the libraries still take from malloc.
 * Takes a policy's path, and one for a recording. */
#include <stdatomic.h>

#include "../../../../support/wrap.h"
#include "game.h"

static atomic_long direct, taken, held;

static void *counted(void *block) {
  direct++;
  return block;
}

WRAP(void *, malloc, size_t size) { return counted(REAL(malloc)(size)); }
WRAP(void *, calloc, size_t count, size_t size) { return counted(REAL(calloc)(count, size)); }
WRAP(void *, realloc, void *block, size_t size) { return counted(REAL(realloc)(block, size)); }
WRAP(char *, strdup, const char *text) { return counted(REAL(strdup)(text)); }

static void *allocate(void *context, size_t size) {
  EXPECT(context == &held);
  char *block = REAL(malloc)(size + 1);
  taken++;
  held++;
  return (char *)memset(block, 0xA5, size + 1) + 1;
}

static void release(void *context, void *block) {
  EXPECT(context == &held);
  held--;
  free((char *)block - 1);
}

static const tl_allocator allocator = {allocate, release, &held};

static void play_host(const tl_host_options *options, const char *recording) {
  tl_host *host = create_host(*options);
  tl_client *clients[] = {connect_to(host, TL_UDP, &allocator), connect_to(host, TL_TCP, &allocator)};
  tl_mailbox *mailbox;
  MUST(tl_host_record(host, recording, &error));
  MUST(tl_host_mailbox(host, 0, &mailbox, &error));
  tl_field_value fields[] = {{"count", tl_int(7)}, {"label", tl_string("seven")}, {"id", tl_int(1)}};
  MUST(tl_mailbox_spawn(mailbox, "dot", fields, 3, &error));
  MUST(tl_mailbox_deliver(mailbox, &error));
  MUST(tl_mailbox_publish(mailbox, &error));
  MUST(tl_host_reload(host, &error));
  for (int i = 0; i < 2; i++) {
    UNTIL(count_of(tl_client_sample(clients[i], 1)) == 7) tl_host_run(host, 0.005), tl_client_frame(clients[i]);
    MUST(tl_client_send(clients[i], "note", fields, 1, NULL, &error));
  }
  tl_mailbox_destroy(mailbox);
  tl_client_destroy(clients[0]), tl_client_destroy(clients[1]);
  tl_host_destroy(host);
}

static void play_peers(void) {
  tl_peer *peers[2];
  create_peers(peers, NULL, &allocator);
  MUST(tl_peer_set(peers[0], &(tl_character){.id = "cat", .state = "asleep", .animation = ""}, &error));
  UNTIL(tl_peer_get(peers[1], "cat")) tl_peer_run(peers[0], 0.002), tl_peer_run(peers[1], 0.002);
  tl_peer_destroy(peers[0]), tl_peer_destroy(peers[1]);
}

int main(int count, char **arguments) {
  EXPECT(count == 3);
  tl_host_options options = {.policy = arguments[1], .allocator = &allocator, .threads = 2};
  describe_game(&options);
  long for_schemas = atomic_exchange(&direct, 0);
  play_host(&options, arguments[2]);
  play_peers();
  printf("schemas %ld direct %ld taken %ld held %ld\n", for_schemas, (long)direct, (long)taken, (long)held);

  options.size = sizeof options, options.allocator = &(tl_allocator){.allocate = allocate};
  REFUSES(TL_INVALID, "both allocate and release", tl_host_create(&options, &(tl_host *){0}, &error));
  forget_game(&options);
}
