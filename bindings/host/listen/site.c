/* What a WebSocket listener says over HTTP: guest tokens, the browser client, and a folder of the game's. */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sodium.h>
#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/host.h"
#include "host/listen/listener.h"
#include "lua_support/embedded.h"
#include "uv/http.h"

#define CLIENT_FOLDER "/tidelock/"

enum { FILE_BYTES_MAX = 16 << 20 };

static bool is_listed(const char *list, const char *origin) {
  for (const char *at = list; at && *(at += strspn(at, ", "));) {
    size_t length = strcspn(at, ", "), bare = length - (at[length - 1] == '/');
    if ((length == 1 && *at == '*') || (bare == strlen(origin) && !strncasecmp(at, origin, bare))) return true;
    at += length;
  }
  return false;
}

/* Only browsers send an origin, and only they need stopping: a page must not act for whoever happens to open it. */
bool tl_site_allows_origin(void *listener, const tl_http_request *request) {
  return tl_http_is_own_origin(request) || is_listed(((tl_listener *)listener)->options.origins, request->origin);
}

static void hand_out_token(tl_listener *listener, const tl_http_request *request, tl_http_exchange *exchange) {
  char address[TL_ADDRESS_LIST_MAX], numbered[32];
  tl_listener_addresses_for_tokens(listener, address);
  const char *name = tl_http_argument(request, "name");
  if (!name || !*name) {
    snprintf(numbered, sizeof numbered, "guest %" PRIu64, ++listener->guest_count);
    name = numbered;
  }
  tl_token_options options = {sizeof options, listener->key, address, .identity = name, .role = "guest"};
  uint8_t token[TL_TOKEN_BYTES];
  char text[sodium_base64_ENCODED_LEN(TL_TOKEN_BYTES, sodium_base64_VARIANT_ORIGINAL)];
  tl_error error;
  if (tl_token_issue(&options, token, &error) != TL_OK) {
    tl_http_refuse(exchange, 400, error.message);
    return;
  }
  sodium_bin2base64(text, sizeof text, token, sizeof token, sodium_base64_VARIANT_ORIGINAL);
  tl_http_send(exchange, 200, ".txt", request->origin, text, strlen(text));
}

static bool send_client_file(const tl_http_request *request, tl_http_exchange *exchange) {
  if (strncmp(request->path, CLIENT_FOLDER, strlen(CLIENT_FOLDER)) != 0) return false;
  for (const tl_script *file = tl_web_files; file->name; file++)
    if (!strcmp(file->name, request->path + strlen(CLIENT_FOLDER)))
      return tl_http_send(exchange, 200, file->name, request->origin, file->source, file->size), true;
  return false;
}

/* A name that starts with a dot is either hidden or leads out of the folder. */
static bool send_game_file(tl_listener *listener, const tl_http_request *request, tl_http_exchange *exchange) {
  const char *folder = listener->options.files, *name = request->path;
  char path[PATH_MAX];
  if (!folder || *name != '/' || strstr(name, "/.") ||
      snprintf(path, sizeof path, "%s%s%s", folder, name, name[strlen(name) - 1] == '/' ? "index.html" : "") >=
          (int)sizeof path)
    return false;
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return false;
  struct stat facts;
  bool is_file = !fstat(file, &facts) && S_ISREG(facts.st_mode);
  size_t size = is_file ? (size_t)facts.st_size : 0;
  void *body = is_file && size <= FILE_BYTES_MAX ? tl_allocate(&listener->host->memory, size + 1) : NULL;
  if (body && read(file, body, size) == (ssize_t)size)
    tl_http_send(exchange, 200, path, request->origin, body, size);
  else if (is_file)
    tl_http_refuse(exchange, 500, size > FILE_BYTES_MAX ? "the file is over 16 MiB" : "the file cannot be read");
  tl_release(body);
  close(file);
  return is_file;
}

static void refuse_origin(tl_listener *listener, const tl_http_request *request, tl_http_exchange *exchange) {
  char cause[400];
  snprintf(cause, sizeof cause, "a request from origin \"%.100s\" is not allowed" TL_ORIGIN_ADVICE, request->origin);
  tl_http_refuse(exchange, 403, "that origin is not in the host's list");
  tl_listener_report(listener, &request->remote, NULL, cause);
}

/* A page of a listed origin may read why, so that it can show it. */
static void refuse_guest(const tl_http_request *request, tl_http_exchange *exchange) {
  static const char cause[] = "this host takes no guests: that needs serve --guests, or the listen option guests";
  tl_http_send(exchange, 404, ".txt", request->origin, cause, sizeof cause - 1);
}

void tl_site_answer(void *context, const tl_http_request *request, tl_http_exchange *exchange) {
  tl_listener *listener = context;
  bool wants_token = !strcmp(request->path, "/token");
  if (!tl_site_allows_origin(listener, request))
    refuse_origin(listener, request, exchange);
  else if (wants_token && listener->options.guests)
    hand_out_token(listener, request, exchange);
  else if (wants_token)
    refuse_guest(request, exchange);
  else if (!send_client_file(request, exchange) && !send_game_file(listener, request, exchange))
    tl_http_refuse(exchange, 404, "there is no such page");
}
