/* On the server's own libuv loop: the host ticks, listens and watches its policy whenever that loop runs. */
#include <uv.h>

#include "ferry.h"

static tl_host *host;
static tl_client *client;
static int frames;

static void draw(uv_timer_t *timer) {
  tl_client_frame(client);
  if (!has_arrived(tl_client_sample(client, FERRY)) && ++frames < FRAMES_MAX) return;
  tl_client_destroy(client);
  tl_host_destroy(host);
  uv_close((uv_handle_t *)timer, NULL);
}

int main(int count, char **arguments) {
  (void)count;
  uv_loop_t *loop = uv_default_loop();
  host = create_host((tl_host_options){.loop = loop, .tick = sail}, arguments);
  client = connect_to(host, loop);

  uv_timer_t timer;
  uv_timer_init(loop, &timer);
  uv_timer_start(&timer, draw, 0, 16);
  /* This returns once everything on the loop has closed. */
  uv_run(loop, UV_RUN_DEFAULT);
  return uv_loop_close(loop) || frames == FRAMES_MAX;
}
