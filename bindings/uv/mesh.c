#include "uv/mesh.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/memory.h"
#include "uv/tcp.h"

enum { READ_BYTES = 1 << 14, DIAL_SECONDS = 5 };

typedef enum link_phase { DIALLING, UP, FAILED, DOWN } link_phase;

typedef struct mesh_link {
  uv_poll_t handle; /* first, as its closing frees the link */
  tl_mesh *mesh;
  struct mesh_link *next;
  tl_mesh_link id;
  int descriptor;
  link_phase phase; /* FAILED and DOWN wait for the timer to remove them */
  tl_mesh_cause cause;
  tl_address remote;
  bool dialled;
  double started;
  tl_bytes partial_line, queue;
} mesh_link;

typedef struct mesh_target {
  tl_address address;
  double due, delay; /* never due while it has a link */
} mesh_target;

struct tl_mesh {
  uv_timer_t timer; /* first, so that the mesh outlives a callback that destroys it */
  tl_memory memory;
  tl_mesh_options options;
  uv_poll_t *listener;
  int listener_descriptor;
  bool is_destroyed, is_starved;
  mesh_link *links;
  tl_mesh_link last_id;
  TL_ARRAY(mesh_target) targets;
};

const char *tl_mesh_cause_name(tl_mesh_cause cause) {
  static const char *const names[TL_MESH_CAUSES] = {"CLOSED",     "ENDED",          "BROKEN",    "LINE_TOO_LONG",
                                                    "QUEUE_FULL", "TOO_MANY_LINKS", "NO_MEMORY", "OUT_OF_FILES"};
  return names[cause];
}

static void tend(uv_timer_t *timer);
static void serve_link(uv_poll_t *handle, int status, int events);

static void tend_soon(tl_mesh *mesh) { tl_timer_arm(&mesh->timer, tend, 0); }
static mesh_link *find_link(const tl_mesh *mesh, tl_mesh_link id) {
  for (mesh_link *link = mesh->links; link; link = link->next)
    if (link->id == id && link->phase == UP) return link;
  return NULL;
}

static mesh_target *find_target(const tl_mesh *mesh, const tl_address *address) {
  for (uint32_t index = 0; index < mesh->targets.count; index++)
    if (tl_address_equal(&mesh->targets.items[index].address, address)) return &mesh->targets.items[index];
  return NULL;
}

/* Takes the descriptor, even when it fails. */
static mesh_link *add_link(tl_mesh *mesh, int descriptor, const tl_address *remote, bool dialled) {
  if (descriptor < 0) return NULL;
  mesh_link *link = tl_allocate(&mesh->memory, sizeof *link);
  if (link)
    *link = (mesh_link){.mesh = mesh,
                        .next = mesh->links,
                        .id = ++mesh->last_id,
                        .descriptor = descriptor,
                        .remote = *remote,
                        .dialled = dialled,
                        .started = tl_now()};
  if (!link || uv_poll_init_socket(mesh->timer.loop, &link->handle, descriptor)) {
    tl_release(link);
    close(descriptor);
    return NULL;
  }
  return mesh->links = link;
}

static void free_link(mesh_link *link) {
  link->phase = DOWN;
  tl_release(link->queue.items);
  tl_release(link->partial_line.items);
  tl_handle_close(link);
  tl_tcp_close(link->descriptor);
}

static void end_link(mesh_link *link, tl_mesh_cause cause) {
  link->phase = link->phase == UP ? DOWN : FAILED;
  link->cause = cause;
  uv_poll_stop(&link->handle);
  tend_soon(link->mesh);
}

static void announce(mesh_link *link) {
  link->phase = UP;
  uv_poll_start(&link->handle, UV_READABLE, serve_link);
  link->mesh->options.up(link->mesh->options.context, link->id, &link->remote, link->dialled);
}

static void flush(mesh_link *link) {
  ssize_t sent = tl_tcp_send(link->descriptor, link->queue.items, link->queue.count);
  if (sent < 0 && !tl_tcp_would_block()) {
    end_link(link, TL_MESH_BROKEN);
    return;
  }
  if (sent > 0) tl_drop_front(&link->queue, (size_t)sent);
  uv_poll_start(&link->handle, UV_READABLE | (link->queue.count ? UV_WRITABLE : 0), serve_link);
}

/* Takes a line or part of one. */
static void take_piece(mesh_link *link, const uint8_t *bytes, size_t size, bool ends_line) {
  tl_mesh *mesh = link->mesh;
  if (link->partial_line.count + size > mesh->options.line_max) {
    end_link(link, TL_MESH_LINE_TOO_LONG);
  } else if (ends_line && !link->partial_line.count) {
    mesh->options.line(mesh->options.context, link->id, bytes, size);
  } else if (!tl_append(&mesh->memory, &link->partial_line, bytes, size)) {
    end_link(link, TL_MESH_NO_MEMORY);
  } else if (ends_line) {
    /* Taken from the link, which the callback may free. */
    tl_bytes line = link->partial_line;
    link->partial_line = (tl_bytes){0};
    mesh->options.line(mesh->options.context, link->id, line.items, line.count);
    tl_release(line.items);
  }
}

static void receive(mesh_link *link) {
  uint8_t bytes[READ_BYTES];
  ssize_t size = recv(link->descriptor, bytes, sizeof bytes, 0);
  if (!size || (size < 0 && !tl_tcp_would_block())) end_link(link, size ? TL_MESH_BROKEN : TL_MESH_ENDED);
  for (ssize_t at = 0; at < size && link->phase == UP;) {
    const uint8_t *newline = memchr(bytes + at, '\n', (size_t)(size - at));
    ssize_t end = newline ? newline - bytes : size;
    take_piece(link, bytes + at, (size_t)(end - at), newline != NULL);
    at = end + 1;
  }
}

static void serve_link(uv_poll_t *handle, int status, int events) {
  mesh_link *link = (mesh_link *)handle;
  if (status < 0 || (link->phase == DIALLING && !tl_tcp_is_connected(link->descriptor))) {
    end_link(link, TL_MESH_BROKEN);
  } else if (link->phase == DIALLING) {
    announce(link);
  } else {
    if (events & UV_READABLE) receive(link);
    if ((events & UV_WRITABLE) && link->phase == UP && link->queue.count) flush(link);
  }
}

static void accept_link(uv_poll_t *listener, int status, int events) {
  (void)events;
  tl_mesh *mesh = listener->data;
  tl_address remote;
  int descriptor = tl_tcp_accept(mesh->listener_descriptor, &remote);
  if (status < 0 || (descriptor < 0 && !tl_tcp_would_block())) {
    bool is_news = !mesh->is_starved && (errno == EMFILE || errno == ENFILE);
    mesh->is_starved |= is_news;
    /* Out of descriptors, the listener stays readable, and would spin. */
    uv_poll_stop(listener);
    tl_timer_arm(&mesh->timer, tend, tl_now() + mesh->options.retry_min);
    if (is_news && descriptor < 0) mesh->options.down(mesh->options.context, 0, TL_MESH_OUT_OF_FILES);
  }
  if (descriptor < 0) return;
  mesh->is_starved = false;
  uint32_t accepted = 0;
  for (mesh_link *link = mesh->links; link; link = link->next) accepted += !link->dialled && link->phase == UP;
  if (accepted >= mesh->options.links_max) {
    close(descriptor);
    mesh->options.down(mesh->options.context, 0, TL_MESH_TOO_MANY_LINKS);
    return;
  }
  mesh_link *link = add_link(mesh, descriptor, &remote, false);
  if (link) announce(link);
}

static void back_off(const tl_mesh *mesh, mesh_target *target, double now) {
  target->due = now + target->delay;
  target->delay = fmin(target->delay * 2, mesh->options.retry_max);
}

static void remove_ended_links(tl_mesh *mesh, double now) {
  for (mesh_link **at = &mesh->links; *at;) {
    mesh_link *link = *at;
    if (link->phase == UP || (link->phase == DIALLING && now < link->started + DIAL_SECONDS)) {
      at = &link->next;
      continue;
    }
    *at = link->next;
    bool was_up = link->phase == DOWN;
    mesh_target *target = link->dialled ? find_target(mesh, &link->remote) : NULL;
    /* Only a link that lasted resets the delay, or one that is refused after its first line would be redialled fast. */
    if (target && was_up && now - link->started > mesh->options.retry_max) target->delay = mesh->options.retry_min;
    if (target) back_off(mesh, target, now);
    tl_mesh_link id = link->id;
    tl_mesh_cause cause = link->cause;
    free_link(link);
    if (was_up) mesh->options.down(mesh->options.context, id, cause);
    at = &mesh->links; /* the callback may have ended any of them */
  }
}

static void dial_target(tl_mesh *mesh, mesh_target *target, double now) {
  target->due = INFINITY;
  /* An address that was forgotten and is wanted again may still have its link. */
  for (mesh_link *link = mesh->links; link; link = link->next)
    if (link->dialled && tl_address_equal(&link->remote, &target->address)) return;
  mesh_link *link = add_link(mesh, tl_tcp_dial(&target->address), &target->address, true);
  if (link)
    uv_poll_start(&link->handle, UV_WRITABLE, serve_link);
  else
    back_off(mesh, target, now);
}

static void tend(uv_timer_t *timer) {
  tl_mesh *mesh = (tl_mesh *)timer;
  double now = tl_now(), next = INFINITY;
  remove_ended_links(mesh, now);
  if (mesh->is_destroyed) return;
  if (mesh->listener) uv_poll_start(mesh->listener, UV_READABLE, accept_link);
  for (uint32_t index = 0; index < mesh->targets.count; index++) {
    mesh_target *target = &mesh->targets.items[index];
    if (target->due <= now) dial_target(mesh, target, now);
    next = fmin(next, target->due);
  }
  for (mesh_link *link = mesh->links; link; link = link->next)
    if (link->phase == DIALLING) next = fmin(next, link->started + DIAL_SECONDS);
  if (isfinite(next)) tl_timer_arm(timer, tend, next);
}

static tl_status start_listening(tl_mesh *mesh, tl_address *address, tl_error *error) {
  TL_TRY(tl_tcp_serve(mesh->memory.allocator, mesh->timer.loop, address, &mesh->listener_descriptor, &mesh->listener,
                      error));
  mesh->listener->data = mesh;
  uv_poll_start(mesh->listener, UV_READABLE, accept_link);
  return TL_OK;
}

static tl_mesh_options with_defaults(tl_mesh_options options) {
  if (!options.line_max) options.line_max = 1 << 16;
  if (!options.queue_max) options.queue_max = 4 << 20;
  if (!options.links_max) options.links_max = 32;
  if (!(options.retry_min > 0)) options.retry_min = 0.1;
  if (!(options.retry_max > 0)) options.retry_max = 5;
  options.retry_max = fmax(options.retry_max, options.retry_min);
  return options;
}

tl_status tl_mesh_open(uv_loop_t *loop, tl_address *listen, const tl_mesh_options *options, tl_mesh **opened,
                       tl_error *error) {
  tl_mesh *mesh = tl_allocate_from(options->allocator, sizeof *mesh);
  if (!mesh) return tl_fail_memory(error);
  mesh->memory.allocator = options->allocator;
  uv_timer_init(loop, &mesh->timer);
  mesh->options = with_defaults(*options);
  tl_status status = listen ? start_listening(mesh, listen, error) : TL_OK;
  if (status == TL_OK)
    *opened = mesh;
  else
    tl_mesh_destroy(mesh);
  return status;
}

void tl_mesh_destroy(tl_mesh *mesh) {
  if (!mesh) return;
  mesh->is_destroyed = true;
  while (mesh->links) {
    mesh_link *link = mesh->links;
    mesh->links = link->next;
    free_link(link);
  }
  if (mesh->listener) {
    tl_handle_close(mesh->listener);
    close(mesh->listener_descriptor);
  }
  tl_release(mesh->targets.items);
  tl_handle_close(mesh);
}

tl_status tl_mesh_dial(tl_mesh *mesh, const tl_address *address, tl_error *error) {
  if (find_target(mesh, address)) return TL_OK;
  if (mesh->targets.count >= mesh->options.links_max)
    return tl_fail(error, TL_LIMIT, "at most %u addresses can be dialled", mesh->options.links_max);
  mesh_target target = {.address = *address, .delay = mesh->options.retry_min};
  if (!tl_push(&mesh->memory, &mesh->targets, target)) return tl_fail_memory(error);
  tend_soon(mesh);
  return TL_OK;
}

void tl_mesh_forget(tl_mesh *mesh, const tl_address *address) {
  mesh_target *target = find_target(mesh, address);
  if (target) *target = mesh->targets.items[--mesh->targets.count];
  for (mesh_link *link = mesh->links; link; link = link->next)
    if (link->phase == DIALLING && tl_address_equal(&link->remote, address)) end_link(link, TL_MESH_CLOSED);
}

bool tl_mesh_send(tl_mesh *mesh, tl_mesh_link id, const uint8_t *bytes, size_t size) {
  mesh_link *link = find_link(mesh, id);
  if (!link) return false;
  bool was_idle = !link->queue.count;
  if (size > mesh->options.line_max)
    end_link(link, TL_MESH_LINE_TOO_LONG);
  else if (link->queue.count + size >= mesh->options.queue_max)
    end_link(link, TL_MESH_QUEUE_FULL);
  else if (!tl_append(&mesh->memory, &link->queue, bytes, size) || !tl_append(&mesh->memory, &link->queue, "\n", 1))
    end_link(link, TL_MESH_NO_MEMORY);
  else if (was_idle)
    flush(link);
  return link->phase == UP;
}

size_t tl_mesh_queued(const tl_mesh *mesh, tl_mesh_link id) {
  const mesh_link *link = find_link(mesh, id);
  return link ? link->queue.count : 0;
}

void tl_mesh_close(tl_mesh *mesh, tl_mesh_link id) {
  mesh_link *link = find_link(mesh, id);
  if (link) end_link(link, TL_MESH_CLOSED);
}
