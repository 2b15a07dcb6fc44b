/* Plays the named scene between two peers' sets of links on loopback, and prints what each side saw. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../../../support/shortage.h"
#include "peer/links.h"
#include "uv/tcp.h"

enum { LONG_LINE = 60000, PATIENCE_SECONDS = 20 };

typedef struct side {
  tl_peer_links *links;
  tl_peer_link *link;
  int ups, lines, downs;
  const char *destroy_on;
  char log[1024];
} side;

static uv_loop_t *loop;
static side listener, dialler;
static tl_address address;
static const uint8_t filler[LONG_LINE];

static void note(side *self, const char *event, const char *detail) {
  size_t size = strlen(self->log);
  snprintf(self->log + size, sizeof self->log - size, " %s%s", event, detail);
  if (!self->destroy_on || strcmp(self->destroy_on, event) != 0) return;
  tl_peer_links_destroy(self->links);
  self->links = NULL;
}

static void on_up(void *context, tl_peer_link *link) {
  side *self = context;
  self->link = link;
  self->ups++;
  note(self, "up", link->is_dialled ? ":out" : ":in");
}

static void on_line(void *context, tl_peer_link *link, const uint8_t *bytes, size_t size) {
  (void)link;
  side *self = context;
  char text[32];
  if (size < 16)
    snprintf(text, sizeof text, ":%.*s", (int)size, (const char *)bytes);
  else
    snprintf(text, sizeof text, ":#%zu", size);
  self->lines++;
  note(self, "line", text);
}

static void on_down(void *context, tl_peer_link *link, const char *cause) {
  (void)link;
  side *self = context;
  char text[32];
  snprintf(text, sizeof text, ":%s", cause);
  self->downs++;
  note(self, "down", text);
}

static void await(const int *counter, int wanted) {
  for (double end = tl_now() + PATIENCE_SECONDS; *counter < wanted && tl_now() < end;) tl_loop_run(NULL, loop, 0.002);
}

static void open_side(side *self, tl_peer_links_options options) {
  if (!options.line_max) options.line_max = 1 << 16;
  if (!options.queue_max) options.queue_max = 4 << 20;
  if (!options.links_max) options.links_max = 32;
  if (options.retry_min == 0) options.retry_min = 0.1;
  options.retry_max = options.retry_min > 5 ? options.retry_min : 5;
  options.context = self;
  options.up = on_up;
  options.line = on_line;
  options.down = on_down;
  if (tl_peer_links_open(loop, self == &listener ? &address : NULL, &options, &self->links, NULL) != TL_OK) exit(1);
  if (self != &listener && tl_peer_links_dial(self->links, &address, NULL) != TL_OK) exit(1);
}

/* With no `retry`, nothing is redialled within the scene. */
static void join(tl_peer_links_options listening, double retry) {
  open_side(&listener, listening);
  open_side(&dialler, (tl_peer_links_options){.retry_min = retry > 0 ? retry : 1000});
  await(&listener.ups, 1);
  await(&dialler.ups, 1);
}

static void say(side *self, const char *text) { tl_peer_link_send(self->link, (const uint8_t *)text, strlen(text)); }

static void lines(void) {
  join((tl_peer_links_options){.line_max = LONG_LINE - 1}, 0);
  say(&dialler, "one");
  say(&dialler, "");
  tl_peer_link_send(dialler.link, filler, LONG_LINE - 1);
  say(&listener, "two");
  await(&dialler.lines, 1);
  tl_peer_link_send(dialler.link, filler, LONG_LINE);
  await(&listener.downs, 1);
  await(&dialler.downs, 1);
}

static void redial(void) {
  join((tl_peer_links_options){0}, 0.005);
  tl_peer_link_close(dialler.link);
  await(&dialler.ups, 2);
  await(&listener.ups, 2);
  tl_peer_links_destroy(listener.links);
  await(&dialler.downs, 2);
  tl_loop_run(NULL, loop, 0.05);
  open_side(&listener, (tl_peer_links_options){0});
  await(&dialler.ups, 3);
  await(&listener.ups, 3);
}

static void flood(void) {
  join((tl_peer_links_options){.queue_max = 1 << 17}, 0);
  dialler.destroy_on = "line";
  for (int count = 0; count < 2000; count++) tl_peer_link_send(listener.link, filler, LONG_LINE);
  await(&listener.downs, 1);
  await(&dialler.lines, 1);
}

static void crowd(void) {
  join((tl_peer_links_options){.links_max = 1}, 0);
  side extra = {0};
  open_side(&extra, (tl_peer_links_options){.retry_min = 1000});
  await(&listener.downs, 1);
  tl_peer_links_destroy(extra.links);
}

/* Writing to a side that has gone is what raises SIGPIPE. */
static void vanish(void) {
  join((tl_peer_links_options){0}, 0);
  dialler.destroy_on = "down";
  tl_peer_links_destroy(listener.links);
  listener.links = NULL;
  for (int count = 0; count < 1000 && tl_peer_link_send(dialler.link, filler, 1); count++) uv_sleep(1);
  await(&dialler.downs, 1);
}

static void exhausted(void) {
  open_side(&listener, (tl_peer_links_options){.retry_min = 0.005});
  int caller = tl_tcp_dial(&address);
  shortage taken = begin_shortage();
  await(&listener.downs, 1);
  tl_loop_run(NULL, loop, 0.05);
  end_shortage(&taken);
  await(&listener.ups, 1);
  close(caller);
}

int main(int count, char **arguments) {
  static const struct {
    const char *name;
    void (*play)(void);
  } scenes[] = {{"lines", lines}, {"redial", redial}, {"flood", flood},
                {"crowd", crowd}, {"vanish", vanish}, {"exhausted", exhausted}};
  if (count != 2 || tl_address_parse("127.0.0.1:0", &address, NULL) != TL_OK || !(loop = tl_loop_create(NULL)))
    return 2;
  signal(SIGPIPE, SIG_DFL);
  for (size_t index = 0; index < sizeof scenes / sizeof *scenes; index++)
    if (!strcmp(scenes[index].name, arguments[1])) scenes[index].play();
  printf("listener%s\ndialler%s\n", listener.log, dialler.log);
  tl_peer_links_destroy(listener.links);
  tl_peer_links_destroy(dialler.links);
  tl_loop_destroy(loop);
  return 0;
}
