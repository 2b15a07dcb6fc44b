/* HTTP requests and their answers. Each connection serves one. */
#include <math.h>
#include <stdio.h>

#include "uv/channel/web/web.h"

enum { TOO_MANY_REQUESTS = 429 };

struct tl_http_exchange {
  tl_channel *channel;
  bool wants_body;
};

/* All of it came out of the library's own buffer of TL_HTTP_HEAD_BYTES. */
typedef struct request_text {
  char bytes[2 * TL_HTTP_HEAD_BYTES];
  int used;
} request_text;

static const char *copy_header(request_text *text, struct lws *peer, enum lws_token_indexes token) {
  char *start = text->bytes + text->used;
  int size = lws_hdr_copy(peer, start, (int)sizeof text->bytes - text->used, token);
  if (size <= 0) return "";
  text->used += size + 1;
  return start;
}

/* In a chain of proxies, the first entry is the name that the browser asked for. */
static const char *copy_forwarded_host(request_text *text, struct lws *peer) {
  char *start = text->bytes + text->used;
#ifdef LWS_WITH_CUSTOM_HEADERS
  static const char name[] = "x-forwarded-host:";
  int size = lws_hdr_custom_copy(peer, start, (int)sizeof text->bytes - text->used, name, sizeof name - 1);
#else
  int size = ((void)peer, 0);
#endif
  if (size <= 0) return "";
  text->used += size + 1;
  start += strspn(start, " \t");
  start[strcspn(start, ", \t")] = 0;
  return start;
}

static const char *copy_query(request_text *text, struct lws *peer) {
  char *start = text->bytes + text->used, *at = start, *end = text->bytes + sizeof text->bytes - 1;
  for (int index = 0; lws_hdr_copy_fragment(peer, at, (int)(end - at), WSI_TOKEN_HTTP_URI_ARGS, index) >= 0; index++)
    if (*at) at += strlen(at) + 1;
  *at = 0;
  return start;
}

/* Fails the channel if its proxy speaks for a client that has too many connections. */
static tl_http_request read_request(tl_channel *channel, request_text *text) {
  static const struct {
    const char *name;
    enum lws_token_indexes token;
  } methods[] = {{"GET", WSI_TOKEN_GET_URI},         {"HEAD", WSI_TOKEN_HEAD_URI}, {"POST", WSI_TOKEN_POST_URI},
                 {"OPTIONS", WSI_TOKEN_OPTIONS_URI}, {"PUT", WSI_TOKEN_PUT_URI},   {"PATCH", WSI_TOKEN_PATCH_URI},
                 {"DELETE", WSI_TOKEN_DELETE_URI}};
  struct lws *peer = channel->peer;
  tl_http_request request = {.path = ""};
  text->used = 0;
  for (size_t i = 0; i < sizeof methods / sizeof *methods && !*request.path; i++) {
    request.method = methods[i].name;
    request.path = copy_header(text, peer, methods[i].token);
  }
  request.host = copy_header(text, peer, WSI_TOKEN_HOST);
  request.origin = copy_header(text, peer, WSI_TOKEN_ORIGIN);
  request.authorization = copy_header(text, peer, WSI_TOKEN_HTTP_AUTHORIZATION);
  const char *forwarded_for = copy_header(text, peer, WSI_TOKEN_X_FORWARDED_FOR);
  const char *forwarded_host = copy_forwarded_host(text, peer);
  request.is_forwarded = *forwarded_for || *forwarded_host;
  if (request.is_forwarded) tl_server_take_forwarding(channel, forwarded_for);
  if (channel->is_from_proxy && *forwarded_host) request.host = forwarded_host;
  request.remote = channel->remote;
  request.query = copy_query(text, peer);
  return request;
}

static bool is_control(char letter) { return (uint8_t)letter < ' ' || letter == 127; }

static bool is_over(const tl_channel *channel) { return channel->is_closed || channel->is_answered || *channel->cause; }

/* Without an answer, the proxy would take the host for broken and send it nobody for a while. */
static bool turns_away(const tl_channel *channel) {
  if (*channel->cause) lws_return_http_status(channel->peer, TOO_MANY_REQUESTS, NULL);
  return *channel->cause;
}

bool tl_http_allows_upgrade(tl_channel *channel) {
  if (is_over(channel)) return false;
  const tl_channel_server_options *options = tl_server_options(channel->server);
  request_text text;
  tl_http_request request = read_request(channel, &text);
  if (turns_away(channel)) return false;
  if (!options->allows_upgrade || options->allows_upgrade(options->context, &request)) return true;
  tl_channel_fail(channel, TL_CHANNEL_BROKE_LIMIT, "a WebSocket from origin \"%.100s\" is not allowed%s",
                  request.origin, options->origin_advice ? options->origin_advice : "");
  for (char *at = channel->cause; *at; at++)
    if (is_control(*at) || (uint8_t)*at > 127) *at = '?';
  lws_return_http_status(channel->peer, HTTP_STATUS_FORBIDDEN, NULL);
  return false;
}

void tl_http_answer(tl_channel *channel) {
  if (is_over(channel)) return;
  const tl_channel_server_options *options = tl_server_options(channel->server);
  request_text text;
  tl_http_request request = read_request(channel, &text);
  if (turns_away(channel)) return;
  tl_http_exchange exchange = {channel, strcmp(request.method, "HEAD") != 0};
  if (options->request && *request.path) options->request(options->context, &request, &exchange);
  tl_http_respond(&exchange, 404, "text/plain", NULL, "Not found\n", 10);
}

static const char *status_phrase(int status) {
  switch (status) {
    case 200: return "OK";
    case 204: return "No Content";
    case 400: return "Bad Request";
    case 401: return "Unauthorized";
    case 403: return "Forbidden";
    case 404: return "Not Found";
    case 405: return "Method Not Allowed";
    default: return "";
  }
}

static bool add_text(tl_queue *output, const char *text) { return tl_queue_add(output, text, strlen(text)); }

static bool is_plain(const char *text) {
  while (!is_control(*text)) text++;
  return !*text;
}

/* One that could end its line early is left out. */
static bool add_header(tl_queue *output, const char *name, const char *value) {
  if (!value || !is_plain(name) || !is_plain(value)) return true;
  return add_text(output, name) && add_text(output, ": ") && add_text(output, value) && add_text(output, "\r\n");
}

void tl_http_respond(tl_http_exchange *exchange, int status, const char *content_type, const char *const *headers,
                     const void *body, size_t size) {
  tl_channel *channel = exchange->channel;
  if (channel->is_answered) return;
  channel->is_answered = true;
  channel->reading_since = INFINITY;
  tl_queue *output = &channel->output;
  bool has_body = status != 204 && status != 304;
  char line[80], length[24];
  snprintf(line, sizeof line, "HTTP/1.1 %d %s\r\nConnection: close\r\n", status, status_phrase(status));
  snprintf(length, sizeof length, "%zu", size);
  bool fits = add_text(output, line) && add_header(output, "Content-Type", content_type) &&
              add_header(output, "Content-Length", has_body ? length : NULL);
  for (; fits && headers && *headers; headers += 2) fits = add_header(output, headers[0], headers[1]);
  fits = fits && add_text(output, "\r\n") && tl_queue_add(output, body, has_body && exchange->wants_body ? size : 0);
  if (!fits) tl_channel_fail(channel, TL_CHANNEL_BROKE_LIMIT, "out of memory");
}

static const tl_carrier *stream_of(const tl_channel *channel) {
  return channel->tls ? tl_tls_carrier() : &tl_stream_carrier;
}

static void discard_input(tl_channel *channel, int events) {
  stream_of(channel)->serve(channel, events);
  tl_queue_drop(&channel->input, channel->input.size);
}

/* Closing while a request's body is still coming would reset the connection, and the answer could be lost. */
static void write_answer(tl_channel *channel) {
  if (!channel->output.size) return;
  stream_of(channel)->write(channel);
  if (channel->output.size && !channel->cannot_write) return;
  if (channel->session && !channel->cannot_write) SSL_shutdown(channel->session);
  shutdown(channel->descriptor, SHUT_WR);
  channel->reading_since = tl_now();
}

static void release(tl_channel *channel) { stream_of(channel)->release(channel); }

const tl_carrier tl_answer_carrier = {discard_input, write_answer, release};
