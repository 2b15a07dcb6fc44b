/* Starts and stops the inspector: a web server on loopback that shows a running host. This file checks each HTTP
 * request and answers it. The page itself is in bindings/web/inspector. */
#include "tidelock/inspector.h"

#include <stdio.h>
#include <strings.h>

#include "base/crypto.h"
#include "inspector/metrics.h"
#include "inspector/pages.h"
#include "lua_support/embedded.h"
#include "uv/http.h"

#define BEARER "Bearer "

enum { TOKEN_SIZE = 32 };

typedef struct tl_inspector {
  tl_host *host;
  tl_channel_server *server;
  char token[TOKEN_SIZE + 1], url[TL_ADDRESS_TEXT_MAX + TOKEN_SIZE + 16];
  tl_timeline timeline;
  tl_pages pages;
  tl_kind_bits bits[]; /* the room for pages.bits */
} tl_inspector;

static bool has_token(const tl_inspector *inspector, const tl_http_request *request) {
  bool has_bearer = !strncasecmp(request->authorization, BEARER, strlen(BEARER));
  const char *given = has_bearer ? request->authorization + strlen(BEARER) : tl_http_argument(request, "token");
  return given && strlen(given) == TOKEN_SIZE && !sodium_memcmp(given, inspector->token, TOKEN_SIZE);
}

static bool is_local_request(const tl_http_request *request) {
  return tl_http_is_local(request) && tl_http_is_own_origin(request);
}

static bool allows_upgrade(void *inspector, const tl_http_request *request) {
  return is_local_request(request) && has_token(inspector, request);
}

static void respond(tl_http_exchange *exchange, int status, const char *type, const void *body, size_t size) {
  static const char policy[] =
      "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
      "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";
  /* clang-format off */
  const char *headers[] = {"Content-Security-Policy", policy,
                           "Referrer-Policy", "no-referrer",
                           "Cache-Control", "no-store",
                           "X-Content-Type-Options", "nosniff",
                           status == 401 ? "WWW-Authenticate" : NULL, "Bearer",
                           NULL};
  /* clang-format on */
  tl_http_respond(exchange, status, type, headers, body, size);
}

static void refuse(tl_http_exchange *exchange, int status, const char *cause) {
  respond(exchange, status, tl_http_content_type(".txt"), cause, strlen(cause));
}

static void send_metrics(tl_inspector *inspector, tl_http_exchange *exchange) {
  tl_bytes text = {0};
  tl_json_writer out = {.memory = &inspector->pages.memory, .out = &text};
  tl_put_metrics(&out, &inspector->timeline);
  if (out.has_failed)
    refuse(exchange, 500, "out of memory");
  else
    respond(exchange, 200, "text/plain; version=0.0.4; charset=utf-8", text.items, text.count);
  tl_release(text.items);
}

static const tl_script *find_file(const char *path) {
  for (const tl_script *file = tl_inspector_files; *path == '/' && file->name; file++)
    if (!strcmp(file->name, path[1] ? path + 1 : "index.html")) return file;
  return NULL;
}

/* The page's scripts and styles are the same for every host, and a browser asks for them without the token. */
static void answer(void *inspector, const tl_http_request *request, tl_http_exchange *exchange) {
  const tl_script *file = find_file(request->path);
  bool is_public = file && strcmp(file->name, "index.html") != 0;
  if (!is_local_request(request))
    refuse(exchange, 403, "the inspector answers only on the host's own machine, and by a loopback address");
  else if (!is_public && !has_token(inspector, request))
    refuse(exchange, 401, "the token is missing or wrong: use the whole address that the host gave when it started");
  else if (strcmp(request->method, "GET") != 0 && strcmp(request->method, "HEAD") != 0)
    refuse(exchange, 405, "the inspector is read-only");
  else if (file)
    respond(exchange, 200, tl_http_content_type(file->name), file->source, file->size);
  else if (!strcmp(request->path, "/metrics"))
    send_metrics(inspector, exchange);
  else
    refuse(exchange, 404, "there is no such page");
}

static void *add_page(void *inspector, tl_channel *channel, const tl_address *remote) {
  (void)remote;
  return tl_pages_add(&((tl_inspector *)inspector)->pages, channel);
}

static void log_accept_failure(void *inspector, const char *cause) {
  tl_host_log(((tl_inspector *)inspector)->host, TL_LOG_ERROR, "the inspector cannot take a connection: %s", cause);
}

static tl_status start(tl_inspector *inspector, tl_address *address, tl_error *error) {
  TL_TRY(tl_crypto_start(error));
  tl_channel_server_options options = {
      .config = {.framing = TL_FRAMING_WEBSOCKET,
                 .message_max = 256,
                 .read_timeout = 10,
                 .write_timeout = 30,
                 .allocator = inspector->pages.memory.allocator},
      .handshakes_max = 64,
      .context = inspector,
      .hooks = {.opened = add_page, .message = tl_page_receive, .closed = tl_page_remove},
      .cannot_accept = log_accept_failure,
      .allows_upgrade = allows_upgrade,
      .request = answer};
  TL_TRY(tl_channel_listen(tl_host_loop(inspector->host), address, &options, &inspector->server, error));
  uint8_t secret[TOKEN_SIZE / 2];
  randombytes_buf(secret, sizeof secret);
  sodium_bin2hex(inspector->token, sizeof inspector->token, secret, sizeof secret);
  char bound[TL_ADDRESS_TEXT_MAX];
  tl_address_format(address, bound);
  snprintf(inspector->url, sizeof inspector->url, "http://%s/?token=%s", bound, inspector->token);
  tl_timeline_start(&inspector->timeline, inspector->host);
  return TL_OK;
}

static const tl_observer_kind observer;

static void end_tick(void *context, double game_seconds) {
  tl_inspector *inspector = context;
  bool has_pages = inspector->pages.count > 0;
  bool is_new_second = tl_timeline_add_tick(&inspector->timeline, game_seconds, has_pages);
  if (has_pages) tl_pages_update(&inspector->pages, is_new_second);
}

static void stop(void *context) {
  tl_inspector *inspector = context;
  tl_host_set_observer(inspector->host, &observer, NULL);
  for (size_t i = 0; i < TL_PAGES_MAX; i++) tl_channel_close(inspector->pages.items[i].channel);
  tl_channel_server_close(inspector->server);
  tl_release_all(inspector->pages.message.items, inspector);
}

static const tl_observer_kind observer = {.end_tick = end_tick, .close = stop, .destroy = stop};

tl_status tl_host_inspect(tl_host *host, const tl_inspect_options *given, const char **url, tl_error *error) {
  tl_inspect_options options = {0};
  if (given) TL_TRY(tl_options_read(&options, sizeof options, given, error));
  if (tl_host_observer(host, &observer)) return tl_fail(error, TL_INVALID, "the inspector is on already");
  tl_address address;
  TL_TRY(tl_address_parse(options.address ? options.address : "127.0.0.1:0", &address, error));
  if (!tl_address_is_loopback(&address))
    return tl_fail(error, TL_INVALID, "the inspector listens only on loopback, such as 127.0.0.1, not on %s",
                   options.address);
  tl_memory *memory = tl_host_memory(host);
  size_t kind_count = tl_host_world(host)->schema->kinds.count;
  tl_inspector *inspector = tl_allocate(memory, sizeof *inspector + kind_count * sizeof(tl_kind_bits));
  if (!inspector) return tl_fail_memory(error);
  inspector->host = host;
  inspector->pages = (tl_pages){&inspector->timeline, inspector->bits, .memory.allocator = memory->allocator};
  tl_status status = start(inspector, &address, error);
  if (status != TL_OK) return tl_release(inspector), status;
  tl_host_set_observer(host, &observer, inspector);
  if (url) *url = inspector->url;
  return TL_OK;
}
