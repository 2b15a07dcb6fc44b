/* HTTP requests and their answers. Each connection serves one. */
#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "uv/channel/web/web.h"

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
static tl_http_request read_request(tl_channel *channel, struct lws *peer, bool is_upgrade, request_text *text) {
  static const struct {
    const char *name;
    enum lws_token_indexes token;
  } methods[] = {{"GET", WSI_TOKEN_GET_URI},         {"HEAD", WSI_TOKEN_HEAD_URI}, {"POST", WSI_TOKEN_POST_URI},
                 {"OPTIONS", WSI_TOKEN_OPTIONS_URI}, {"PUT", WSI_TOKEN_PUT_URI},   {"PATCH", WSI_TOKEN_PATCH_URI},
                 {"DELETE", WSI_TOKEN_DELETE_URI}};
  tl_http_request request = {.path = ""};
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
  if (request.is_forwarded) tl_server_take_forwarding(channel, forwarded_for, is_upgrade);
  if (channel->is_from_proxy && *forwarded_host) request.host = forwarded_host;
  request.remote = channel->remote;
  request.query = copy_query(text, peer);
  return request;
}

static bool is_control(char letter) { return (uint8_t)letter < ' ' || letter == 127; }

typedef struct reading {
  tl_channel *channel;
  tl_http_request request; /* with no path if it is malformed */
  bool is_upgrade;
  tl_upgrade_request upgrade;
  request_text text;
} reading;

static void take_head(void *context, struct lws *head) {
  reading *self = context;
  request_text *text = &self->text;
  self->is_upgrade = tl_upgrade_is_offered(copy_header(text, head, WSI_TOKEN_UPGRADE));
  self->upgrade.connection = copy_header(text, head, WSI_TOKEN_CONNECTION);
  self->upgrade.key = copy_header(text, head, WSI_TOKEN_KEY);
  self->upgrade.version = copy_header(text, head, WSI_TOKEN_VERSION);
  self->upgrade.protocols = copy_header(text, head, WSI_TOKEN_PROTOCOL);
  self->request = read_request(self->channel, head, self->is_upgrade, text);
}

static void answer_upgrade(tl_channel *channel, const reading *given) {
  const tl_channel_server_options *options = tl_server_options(channel->server);
  if (options->allows_upgrade && !options->allows_upgrade(options->context, &given->request))
    tl_http_reject(channel, 403, "a WebSocket from origin \"%.100s\" is not allowed%s", given->request.origin,
                   options->origin_advice ? options->origin_advice : "");
  else if (!channel->is_closed)
    tl_upgrade_grant(channel, &given->request, &given->upgrade);
}

static void answer(tl_channel *channel, const tl_http_request *request) {
  const tl_channel_server_options *options = tl_server_options(channel->server);
  tl_http_exchange exchange = {channel, strcmp(request->method, "HEAD") != 0};
  if (options->request) options->request(options->context, request, &exchange);
  tl_http_respond(&exchange, 404, "text/plain", NULL, "Not found\n", 10);
}

/* Even a refusal is an answer, or a proxy would take the host for broken and send it nobody for a while. */
void tl_http_take_request(tl_channel *channel, size_t size) {
  if (*channel->cause) return;
  reading given = {channel, .request.path = ""};
  if (!tl_web_parse(tl_server_web(channel->server), tl_queue_front(&channel->wire_input), size, take_head, &given)) {
    if (errno == EMFILE) tl_server_starve(channel);
    tl_http_reject(channel, 503, "no room to read its request");
  } else if (*channel->cause) {
    tl_http_reject(channel, 429, "too many connections");
  } else if (!*given.request.path) {
    tl_http_reject(channel, 400, TL_MALFORMED_REQUEST);
  } else if (given.is_upgrade) {
    answer_upgrade(channel, &given);
  } else {
    answer(channel, &given.request);
  }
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
    case 426: return "Upgrade Required";
    case 429: return "Too Many Requests";
    case 431: return "Request Header Fields Too Large";
    case 503: return "Service Unavailable";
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

static bool write_answer(const tl_http_exchange *exchange, int status, const char *content_type,
                         const char *const *headers, const void *body, size_t size) {
  tl_queue *output = &exchange->channel->wire_output;
  bool has_body = status != 204 && status != 304;
  char line[80], length[24];
  snprintf(line, sizeof line, "HTTP/1.1 %d %s\r\nConnection: close\r\n", status, status_phrase(status));
  snprintf(length, sizeof length, "%zu", size);
  bool fits = add_text(output, line) && add_header(output, "Content-Type", content_type) &&
              add_header(output, "Content-Length", has_body ? length : NULL);
  for (; fits && headers && *headers; headers += 2) fits = add_header(output, headers[0], headers[1]);
  return fits && add_text(output, "\r\n") && tl_queue_add(output, body, has_body && exchange->wants_body ? size : 0);
}

void tl_http_respond(tl_http_exchange *exchange, int status, const char *content_type, const char *const *headers,
                     const void *body, size_t size) {
  tl_channel *channel = exchange->channel;
  if (channel->is_answered) return;
  channel->is_answered = true;
  channel->reading_since = INFINITY;
  if (!write_answer(exchange, status, content_type, headers, body, size)) tl_channel_fail_memory(channel);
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
  channel->has_last_words =
      write_answer(&(tl_http_exchange){channel, false}, status, NULL, status == 426 ? versions : NULL, NULL, 0);
}
