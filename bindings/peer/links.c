#include "peer/links.h"

#include <math.h>

#include "base/error.h"

enum { DIAL_SECONDS = 5 };

static void on_timer(uv_timer_t *timer);

static tl_link_target *find_target(const tl_peer_links *links, const tl_address *address) {
  for (uint32_t i = 0; i < links->targets.count; i++)
    if (tl_address_equal(&links->targets.items[i].address, address)) return &links->targets.items[i];
  return NULL;
}

static tl_peer_link *find_dialled(const tl_peer_links *links, const tl_address *address) {
  tl_peer_link *link = links->oldest;
  while (link && !(link->is_dialled && tl_address_equal(&link->remote, address))) link = link->next;
  return link;
}

static tl_peer_link *add_link(tl_peer_links *links, const tl_address *remote, bool is_dialled) {
  tl_peer_link **end = &links->oldest;
  while (*end) end = &(*end)->next;
  *end = tl_allocate(&links->memory, sizeof **end);
  if (*end) **end = (tl_peer_link){links, .remote = *remote, .is_dialled = is_dialled, .started_at = tl_now()};
  return *end;
}

static void free_link(tl_peer_link *link) {
  tl_channel_close(link->channel);
  sodium_memzero(link, sizeof *link);
  tl_release(link);
}

/* The timer reports the end, so that no callback runs inside a call of the owner's. */
static void end_link(tl_peer_link *link, const char *cause) {
  if (!link->channel) return;
  tl_channel_close(link->channel);
  link->channel = NULL;
  link->cause = cause;
  tl_timer_arm(&link->links->timer, on_timer, 0);
}

static const char *cause_of(int error) {
  if (error == UV_EMSGSIZE) return "LINE_TOO_LONG";
  return error == UV_ENOMEM ? "NO_MEMORY" : error ? "BROKEN" : "ENDED";
}

static void *on_opened(void *owner, tl_channel *channel, const tl_address *remote) {
  (void)remote;
  tl_peer_link *link = owner;
  TL_ASSERT(!link->was_up);
  link->channel = channel;
  link->was_up = true;
  link->up_at = tl_now();
  link->links->options.up(link->links->options.context, link);
  return link;
}

static void *on_accepted(void *context, tl_channel *channel, const tl_address *remote) {
  tl_peer_links *links = context;
  links->is_out_of_files = false;
  tl_channel_settle(channel);
  uint32_t accepted = 0;
  for (tl_peer_link *link = links->oldest; link; link = link->next) accepted += !link->is_dialled && link->channel;
  if (accepted >= links->options.links_max)
    return links->options.down(links->options.context, NULL, "TOO_MANY_LINKS"), NULL;
  tl_peer_link *link = add_link(links, remote, false);
  return link ? on_opened(link, channel, remote) : NULL;
}

static void on_line(void *owner, const uint8_t *bytes, size_t size) {
  tl_peer_link *link = owner;
  link->links->options.line(link->links->options.context, link, bytes, size);
}

static void on_closed(void *owner, tl_channel_fault fault, const char *cause) {
  (void)fault, (void)cause;
  tl_peer_link *link = owner;
  TL_ASSERT(link->channel);
  end_link(link, cause_of(tl_channel_error(link->channel)));
}

static void on_out_of_files(void *context) {
  tl_peer_links *links = context;
  if (links->is_out_of_files) return;
  links->is_out_of_files = true;
  links->options.down(links->options.context, NULL, "OUT_OF_FILES");
}

static void back_off(const tl_peer_links *links, tl_link_target *target, double now) {
  target->due = now + target->delay;
  target->delay = fmin(target->delay * 2, links->options.retry_max);
}

static void remove_ended_links(tl_peer_links *links, double now) {
  for (tl_peer_link **at = &links->oldest; *at;) {
    tl_peer_link *link = *at;
    if (link->channel && (link->was_up || now < link->started_at + DIAL_SECONDS)) {
      at = &link->next;
      continue;
    }
    *at = link->next;
    tl_link_target *target = link->is_dialled ? find_target(links, &link->remote) : NULL;
    /* Only a link that lasted resets the delay, or one that is refused after its first line would be redialled fast. */
    if (target && link->was_up && now - link->started_at > links->options.retry_max)
      target->delay = links->options.retry_min;
    if (target) back_off(links, target, now);
    if (link->was_up) links->options.down(links->options.context, link, link->cause);
    free_link(link);
    at = &links->oldest; /* the callback may have ended any of them */
  }
}

static void dial(tl_peer_links *links, tl_link_target *target, double now) {
  target->due = INFINITY;
  /* An address that was forgotten and is wanted again may still have its link. */
  if (find_dialled(links, &target->address)) return;
  tl_peer_link *link = add_link(links, &target->address, true);
  if (!link) return back_off(links, target, now);
  char text[TL_ADDRESS_TEXT_MAX];
  tl_address_format(&link->remote, text);
  tl_channel_dial_options options = {links->config, text, .context = link,
                                     .hooks = {on_opened, on_line, on_closed, NULL}, .remote = &link->remote};
  /* If this fails, the link has no channel, and so counts as ended. */
  tl_channel_dial(links->timer.loop, &options, &link->channel, NULL);
}

static void on_timer(uv_timer_t *timer) {
  tl_peer_links *links = (tl_peer_links *)timer;
  double now = tl_now(), next = INFINITY;
  remove_ended_links(links, now);
  if (uv_is_closing((uv_handle_t *)timer)) return;
  for (uint32_t i = 0; i < links->targets.count; i++) {
    tl_link_target *target = &links->targets.items[i];
    if (target->due <= now) dial(links, target, now);
    next = fmin(next, target->due);
  }
  for (tl_peer_link *link = links->oldest; link; link = link->next)
    if (!link->was_up) next = fmin(next, link->channel ? link->started_at + DIAL_SECONDS : now);
  if (isfinite(next)) tl_timer_arm(timer, on_timer, next);
}

tl_status tl_peer_links_open(uv_loop_t *loop, tl_address *listen, const tl_peer_links_options *options,
                             tl_peer_links **opened, tl_error *error) {
  TL_ASSERT(options->retry_min > 0 && options->retry_max >= options->retry_min);
  tl_peer_links *links = tl_allocate_from(options->allocator, sizeof *links);
  if (!links) return tl_fail_memory(error);
  uv_timer_init(loop, &links->timer);
  links->memory.allocator = options->allocator;
  links->options = *options;
  links->config = (tl_channel_config){.framing = TL_FRAMING_NEWLINE,
                                      .uses_system_timeout = true,
                                      .closes_at_once = true,
                                      .message_max = links->options.line_max,
                                      .allocator = options->allocator};
  tl_channel_server_options serving = {links->config, .context = links,
                                       .hooks = {on_accepted, on_line, on_closed, NULL},
                                       .out_of_files = on_out_of_files, .owner_sets_limits = true};
  tl_status status = listen ? tl_channel_listen(loop, listen, &serving, &links->server, error) : TL_OK;
  if (status != TL_OK) return tl_peer_links_destroy(links), status;
  *opened = links;
  return TL_OK;
}

void tl_peer_links_destroy(tl_peer_links *links) {
  if (!links) return;
  while (links->oldest) {
    tl_peer_link *link = links->oldest;
    links->oldest = link->next;
    free_link(link);
  }
  tl_channel_server_close(links->server);
  tl_release(links->targets.items);
  tl_handle_close(links);
}

tl_status tl_peer_links_dial(tl_peer_links *links, const tl_address *address, tl_error *error) {
  if (find_target(links, address)) return TL_OK;
  if (links->targets.count >= links->options.links_max)
    return tl_fail(error, TL_LIMIT, "at most %u addresses can be dialled", links->options.links_max);
  tl_link_target target = {.address = *address, .delay = links->options.retry_min};
  if (!tl_push(&links->memory, &links->targets, target)) return tl_fail_memory(error);
  tl_timer_arm(&links->timer, on_timer, 0);
  return TL_OK;
}

void tl_peer_links_forget(tl_peer_links *links, const tl_address *address) {
  tl_link_target *target = find_target(links, address);
  if (target) *target = links->targets.items[--links->targets.count];
  tl_peer_link *link = find_dialled(links, address);
  if (link && !link->was_up) end_link(link, "CLOSED");
}

bool tl_peer_link_send(tl_peer_link *link, const uint8_t *bytes, size_t size) {
  TL_ASSERT(link->was_up);
  if (!link->channel) return false;
  if (size > link->links->options.line_max) return end_link(link, "LINE_TOO_LONG"), false;
  if (tl_channel_backlog(link->channel) + size >= link->links->options.queue_max)
    return end_link(link, "QUEUE_FULL"), false;
  if (!tl_channel_send(link->channel, bytes, size)) return end_link(link, "NO_MEMORY"), false;
  tl_channel_flush(link->channel);
  int error = tl_channel_error(link->channel);
  if (error) end_link(link, cause_of(error));
  return !error;
}

void tl_peer_link_close(tl_peer_link *link) { end_link(link, "CLOSED"); }
