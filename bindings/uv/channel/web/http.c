/* Parses HTTP requests and writes responses. Each connection serves one request.
 *
 * libwebsockets only parses the head of each request, with as little effect on the rest of the program as it allows. It
 * is given no connection, because it accepts unmasked frames, closes without a close code, and caps the descriptors
 * that it will serve. */
#include <libwebsockets.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "uv/channel/web/web.h"

/* libwebsockets needs few descriptors, as it has one request at a time. Given no number, it would keep a table as long
 * as the limit on open files, or of 2,560 if that limit is over ten million. */
enum { DESCRIPTORS = 8, READS_MAX = 4 };

/* Guards creating and destroying contexts, as loops may be on different threads. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

struct tl_http_parser {
  struct lws_context *context;
  struct lws_vhost *host;
  tl_channel *channel;
  tl_http_head *head; /* the one to fill in; NULL once that is done */
  bool has_socket;
};

struct tl_http_exchange {
  tl_channel *channel;
  bool wants_body;
};

/* ---- Requests ---- */

bool tl_http_is_listed(const char *list, const char *word, int (*compare)(const char *, const char *, size_t)) {
  for (size_t size; *(list += strspn(list, ", \t")) && *list != '\r' && *list != '\n'; list += size)
    if ((size = strcspn(list, ", \t\r\n")) == strlen(word) && !compare(list, word, size)) return true;
  return false;
}

static const char *copy_header(tl_http_head *head, struct lws *wsi, enum lws_token_indexes token) {
  char *start = head->text + head->used;
  int size = lws_hdr_copy(wsi, start, (int)sizeof head->text - head->used, token);
  if (size <= 0) return "";
  head->used += size + 1;
  return start;
}

/* In a chain of proxies, the first entry is the name that the browser asked for. */
static const char *copy_forwarded_host(tl_http_head *head, struct lws *wsi) {
  char *start = head->text + head->used;
#ifdef LWS_WITH_CUSTOM_HEADERS
  static const char name[] = "x-forwarded-host:";
  int size = lws_hdr_custom_copy(wsi, start, (int)sizeof head->text - head->used, name, sizeof name - 1);
#else
  int size = ((void)wsi, 0);
#endif
  if (size <= 0) return "";
  head->used += size + 1;
  start += strspn(start, " \t");
  start[strcspn(start, ", \t")] = 0;
  return start;
}

static const char *copy_query(tl_http_head *head, struct lws *wsi) {
  char *start = head->text + head->used, *at = start, *end = head->text + sizeof head->text - 1;
  for (int index = 0; lws_hdr_copy_fragment(wsi, at, (int)(end - at), WSI_TOKEN_HTTP_URI_ARGS, index) >= 0; index++)
    if (*at) at += strlen(at) + 1;
  *at = 0;
  return start;
}

/* Fails the channel if its proxy forwards a client that has too many connections. */
static void read_head(tl_channel *channel, struct lws *wsi, tl_http_head *head) {
  static const struct {
    const char *name;
    enum lws_token_indexes token;
  } methods[] = {{"GET", WSI_TOKEN_GET_URI},         {"HEAD", WSI_TOKEN_HEAD_URI}, {"POST", WSI_TOKEN_POST_URI},
                 {"OPTIONS", WSI_TOKEN_OPTIONS_URI}, {"PUT", WSI_TOKEN_PUT_URI},   {"PATCH", WSI_TOKEN_PATCH_URI},
                 {"DELETE", WSI_TOKEN_DELETE_URI}};
  head->is_upgrade = tl_http_is_listed(copy_header(head, wsi, WSI_TOKEN_UPGRADE), "websocket", strncasecmp);
  head->connection = copy_header(head, wsi, WSI_TOKEN_CONNECTION);
  head->key = copy_header(head, wsi, WSI_TOKEN_KEY);
  head->version = copy_header(head, wsi, WSI_TOKEN_VERSION);
  head->protocols = copy_header(head, wsi, WSI_TOKEN_PROTOCOL);
  tl_http_request request = {.path = ""};
  for (size_t i = 0; i < TL_COUNT(methods) && !*request.path; i++) {
    request.method = methods[i].name;
    request.path = copy_header(head, wsi, methods[i].token);
  }
  request.host = copy_header(head, wsi, WSI_TOKEN_HOST);
  request.origin = copy_header(head, wsi, WSI_TOKEN_ORIGIN);
  request.authorization = copy_header(head, wsi, WSI_TOKEN_HTTP_AUTHORIZATION);
  const char *forwarded_for = copy_header(head, wsi, WSI_TOKEN_X_FORWARDED_FOR);
  const char *forwarded_host = copy_forwarded_host(head, wsi);
  request.is_forwarded = *forwarded_for || *forwarded_host;
  if (request.is_forwarded) tl_admission_note_forwarding(channel, forwarded_for, head->is_upgrade);
  if (channel->is_from_proxy && *forwarded_host) request.host = forwarded_host;
  request.remote = channel->remote;
  request.query = copy_query(head, wsi);
  head->request = request;
}

static int on_event(struct lws *wsi, enum lws_callback_reasons reason, void *user, void *in, size_t size) {
  (void)user, (void)in, (void)size;
  tl_http_parser *parser = wsi ? lws_context_user(lws_get_context(wsi)) : NULL;
  if (parser && reason == LWS_CALLBACK_WSI_DESTROY) parser->has_socket = false;
  if (!parser || (reason != LWS_CALLBACK_HTTP && reason != LWS_CALLBACK_HTTP_CONFIRM_UPGRADE)) return 0;
  if (parser->head) read_head(parser->channel, wsi, parser->head);
  parser->head = NULL;
  return -1;
}

static void service(tl_http_parser *parser, int descriptor, short events) {
  if (parser->has_socket) lws_service_fd(parser->context, &(struct lws_pollfd){descriptor, events, events});
}

/* libwebsockets reads only from a socket, so the head goes through a socket pair. */
bool tl_http_parse(tl_channel *channel, size_t size, tl_http_head *head) {
  tl_http_parser *parser = channel->server->parser;
  TL_ASSERT(!parser->head && size <= channel->wire_input.size);
  int pair[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair)) return false;
  parser->head = head;
  parser->channel = channel;
  bool is_sent = tl_tcp_send(pair[0], tl_fifo_front(&channel->wire_input), size) == (ssize_t)size;
  bool is_adopted = parser->has_socket = lws_adopt_socket_vhost(parser->host, pair[1]); /* which closes it on failure */
  for (int reads = 0; is_sent && parser->head && reads < READS_MAX; reads++) service(parser, pair[1], LWS_POLLIN);
  parser->head = NULL;
  close(pair[0]);
  service(parser, pair[1], LWS_POLLHUP);
  return is_sent && is_adopted;
}

static bool start(tl_http_parser *parser) {
  static const struct lws_protocols protocols[] = {{.name = "tidelock", .callback = on_event}, {0}};
  struct lws_context_creation_info info = {
      .port = CONTEXT_PORT_NO_LISTEN_SERVER,
      .protocols = protocols,
      .options = LWS_SERVER_OPTION_EXPLICIT_VHOSTS | LWS_SERVER_OPTION_SKIP_SERVER_CANONICAL_NAME,
      .user = parser,
      .http_proxy_address = "", /* or it would take one from the environment */
      .max_http_header_data = TL_HTTP_HEAD_BYTES,
      .pt_serv_buf_size = TL_HTTP_HEAD_BYTES,
      .fd_limit_per_thread = DESCRIPTORS,
  };
  /* libwebsockets would log to stderr, and would make the whole program ignore SIGPIPE. */
  lws_set_log_level(0, NULL);
  struct sigaction before;
  sigaction(SIGPIPE, NULL, &before);
  parser->context = lws_create_context(&info);
  sigaction(SIGPIPE, &before, NULL);
  if (parser->context) parser->host = lws_create_vhost(parser->context, &info);
  return parser->host && !lws_protocol_init(parser->context);
}

tl_status tl_http_parser_create(tl_http_parser **created, tl_error *error) {
  tl_http_parser *parser = calloc(1, sizeof *parser);
  if (!parser) return tl_fail_memory(error);
  pthread_mutex_lock(&lock);
  bool has_started = start(parser);
  pthread_mutex_unlock(&lock);
  if (has_started) return *created = parser, TL_OK;
  tl_http_parser_destroy(parser);
  return tl_fail(error, TL_IO, "libwebsockets cannot start: out of memory or of file descriptors");
}

void tl_http_parser_destroy(tl_http_parser *parser) {
  if (!parser) return;
  pthread_mutex_lock(&lock);
  if (parser->context) lws_context_destroy(parser->context);
  pthread_mutex_unlock(&lock);
  free(parser);
}

/* ---- Responses ---- */

static bool is_control(char letter) { return (uint8_t)letter < ' ' || letter == 127; }

static const char *status_phrase(int status) {
  switch (status) {
    case 200: return "OK";
    case 204: return "No Content";
    case 400: return "Bad Request";
    case 401: return "Unauthorized";
    case 403: return "Forbidden";
    case 404: return "Not Found";
    case 405: return "Method Not Allowed";
    case 426: return "Upgrade Required";
    case 429: return "Too Many Requests";
    case 431: return "Request Header Fields Too Large";
    case 503: return "Service Unavailable";
    default: return "";
  }
}

static bool add_text(tl_fifo *output, const char *text) { return tl_fifo_add(output, text, strlen(text)); }

static bool is_plain(const char *text) {
  while (!is_control(*text)) text++;
  return !*text;
}

/* A header with a control character, which could end its line early, is left out. */
static bool add_header(tl_fifo *output, const char *name, const char *value) {
  if (!value || !is_plain(name) || !is_plain(value)) return true;
  return add_text(output, name) && add_text(output, ": ") && add_text(output, value) && add_text(output, "\r\n");
}

static bool write_response(const tl_http_exchange *exchange, int status, const char *content_type,
                           const char *const *headers, const void *body, size_t size) {
  tl_fifo *output = &exchange->channel->wire_output;
  bool has_body = status != 204 && status != 304;
  char line[80], length[24];
  snprintf(line, sizeof line, "HTTP/1.1 %d %s\r\nConnection: close\r\n", status, status_phrase(status));
  snprintf(length, sizeof length, "%zu", size);
  bool fits = add_text(output, line) && add_header(output, "Content-Type", content_type) &&
              add_header(output, "Content-Length", has_body ? length : NULL);
  for (; fits && headers && *headers; headers += 2) fits = add_header(output, headers[0], headers[1]);
  return fits && add_text(output, "\r\n") && tl_fifo_add(output, body, has_body && exchange->wants_body ? size : 0);
}

void tl_http_respond(tl_http_exchange *exchange, int status, const char *content_type, const char *const *headers,
                     const void *body, size_t size) {
  tl_channel *channel = exchange->channel;
  if (channel->has_responded) return;
  channel->has_responded = true;
  channel->reading_since = INFINITY;
  if (!write_response(exchange, status, content_type, headers, body, size)) tl_channel_fail_memory(channel);
}

void tl_http_reject(tl_channel *channel, int status, const char *format, ...) {
  static const char *const versions[] = {"Upgrade", "websocket", "Sec-WebSocket-Version", "13", NULL};
  char cause[sizeof channel->cause];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(cause, sizeof cause, format, arguments);
  va_end(arguments);
  for (char *at = cause; *at; at++)
    if (is_control(*at) || (uint8_t)*at > 127) *at = '?';
  tl_channel_fail(channel, TL_CHANNEL_BROKE_LIMIT, "%s", cause);
  channel->has_error_reply =
      write_response(&(tl_http_exchange){channel, false}, status, NULL, status == 426 ? versions : NULL, NULL, 0);
}

void tl_http_serve(tl_channel *channel, const tl_http_request *request) {
  const tl_channel_server_options *options = &channel->server->options;
  tl_http_exchange exchange = {channel, strcmp(request->method, "HEAD") != 0};
  if (options->request) options->request(options->context, request, &exchange);
  tl_http_respond(&exchange, 404, "text/plain", NULL, "Not found\n", 10);
}
