/* Pumped from the game's own loop, with the game's allocator and log. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "ferry.h"

static void *allocate(void *blocks, size_t size) {
  void *block = malloc(size);
  if (block) ++*(atomic_long *)blocks;
  return block;
}

static void release(void *blocks, void *block) {
  --*(atomic_long *)blocks;
  free(block);
}

static void write_log(void *context, tl_log_level level, const char *line) {
  (void)context;
  printf("[%s] %s\n", level == TL_LOG_INFO ? "info" : "trouble", line);
}

int main(int count, char **arguments) {
  (void)count;
  atomic_long blocks = 0;
  tl_allocator allocator = {allocate, release, &blocks};
  tl_host *host = create_host((tl_host_options){.allocator = &allocator, .leveled_log = write_log}, arguments);
  tl_client *client = connect_to(host, NULL);

  int frames = 0;
  do {
    sail(NULL, host, 1.0 / 60);
    tl_host_tick(host); /* at the host's tick_rate, which is 60 by default */
    tl_client_frame(client);
    sleep_a_frame();
  } while (!has_arrived(tl_client_sample(client, FERRY)) && ++frames < FRAMES_MAX);

  printf("the host holds %ld blocks\n", (long)blocks);
  tl_client_destroy(client);
  tl_host_destroy(host);
  printf("and then %ld\n", (long)blocks);
  return frames == FRAMES_MAX;
}
