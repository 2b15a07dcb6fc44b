/* libwebsockets as a parser of requests, with as little effect on the rest of the program as it allows. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "uv/channel/web/web.h"
#include "uv/tcp.h"

/* Given no such number, it keeps a table as long as the limit on open files, or of 2,560 if that is over ten million.
   It has one request at a time, beside a descriptor of its own. */
enum { DESCRIPTORS = 8, READS_MAX = 4 };

struct tl_web {
  struct lws_context *context;
  struct lws_vhost *host;
  tl_head_taker *take; /* NULL once it has been called */
  void *taker;
  bool has_socket;
};

/* Loops may be on different threads. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static int on_event(struct lws *peer, enum lws_callback_reasons reason, void *user, void *in, size_t size) {
  (void)user, (void)in, (void)size;
  tl_web *web = peer ? lws_context_user(lws_get_context(peer)) : NULL;
  if (web && reason == LWS_CALLBACK_WSI_DESTROY) web->has_socket = false;
  if (!web || (reason != LWS_CALLBACK_HTTP && reason != LWS_CALLBACK_HTTP_CONFIRM_UPGRADE)) return 0;
  if (web->take) web->take(web->taker, peer);
  web->take = NULL;
  return -1;
}

static void service(tl_web *web, int descriptor, short events) {
  if (web->has_socket) lws_service_fd(web->context, &(struct lws_pollfd){descriptor, events, events});
}

/* The library reads only from a socket, so the head goes through a pair of them. */
bool tl_web_parse(tl_web *web, const uint8_t *bytes, size_t size, tl_head_taker *take, void *context) {
  int pair[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair)) return false;
  web->take = take;
  web->taker = context;
  bool is_sent = tl_tcp_send(pair[0], bytes, size) == (ssize_t)size;
  bool is_adopted = web->has_socket = lws_adopt_socket_vhost(web->host, pair[1]); /* which closes it on failure */
  for (int reads = 0; is_sent && web->take && reads < READS_MAX; reads++) service(web, pair[1], LWS_POLLIN);
  web->take = NULL;
  close(pair[0]);
  service(web, pair[1], LWS_POLLHUP);
  return is_sent && is_adopted;
}

static bool start(tl_web *web) {
  static const struct lws_protocols protocols[] = {{.name = "tidelock", .callback = on_event}, {0}};
  struct lws_context_creation_info info = {
      .port = CONTEXT_PORT_NO_LISTEN_SERVER,
      .protocols = protocols,
      .options = LWS_SERVER_OPTION_EXPLICIT_VHOSTS | LWS_SERVER_OPTION_SKIP_SERVER_CANONICAL_NAME,
      .user = web,
      .http_proxy_address = "", /* or it would take one from the environment */
      .max_http_header_data = TL_HTTP_HEAD_BYTES,
      .pt_serv_buf_size = TL_HTTP_HEAD_BYTES,
      .fd_limit_per_thread = DESCRIPTORS,
  };
  /* It would write to stderr, and it makes the whole program ignore SIGPIPE. */
  lws_set_log_level(0, NULL);
  struct sigaction before;
  sigaction(SIGPIPE, NULL, &before);
  web->context = lws_create_context(&info);
  sigaction(SIGPIPE, &before, NULL);
  if (web->context) web->host = lws_create_vhost(web->context, &info);
  return web->host && !lws_protocol_init(web->context);
}

tl_status tl_web_create(tl_web **created, tl_error *error) {
  tl_web *web = calloc(1, sizeof *web);
  if (!web) return tl_fail_memory(error);
  pthread_mutex_lock(&lock);
  bool has_started = start(web);
  pthread_mutex_unlock(&lock);
  if (has_started) return *created = web, TL_OK;
  tl_web_destroy(web);
  return tl_fail(error, TL_IO, "libwebsockets cannot start: out of memory or of file descriptors");
}

void tl_web_destroy(tl_web *web) {
  if (!web) return;
  pthread_mutex_lock(&lock);
  if (web->context) lws_context_destroy(web->context);
  pthread_mutex_unlock(&lock);
  free(web);
}
