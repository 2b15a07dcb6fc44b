/* Sets up the channel server under a TCP or WebSocket listener. A WebSocket listener also answers plain HTTP, with
 * guest tokens, the browser client, and a folder of the game's files. */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sodium.h>
#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/host.h"
#include "lua_support/embedded.h"
#include "uv/http.h"

#define CLIENT_FOLDER "/tidelock/"
#define ORIGIN_ADVICE                                                                      \
  "; list another site in origins (--origins), or if it is this one, have its proxy send " \
  "X-Forwarded-Host and list that in trusted_proxies (--trusted-proxies)"

enum { HANDSHAKES_DEFAULT = 1024, FILE_BYTES_MAX = 16 << 20 };
enum { ADDRESS_LIST_MAX = TL_TOKEN_ADDRESSES_MAX * TL_ADDRESS_TEXT_MAX };

/* Only browsers send an origin. It is checked so that another site's page cannot act for whoever opens it. */
static bool allows_origin(void *listener, const tl_http_request *request) {
  if (tl_http_is_own_origin(request)) return true;
  for (const char *at = ((tl_listener *)listener)->options.origins; at && *(at += strspn(at, ", "));) {
    size_t length = strcspn(at, ", "), without_slash = length - (at[length - 1] == '/');
    if (length == 1 && *at == '*') return true;
    if (without_slash == strlen(request->origin) && !strncasecmp(at, request->origin, without_slash)) return true;
    at += length;
  }
  return false;
}

static void add_public(const tl_listener *listener, tl_connect_info *info) {
  for (uint32_t i = 0; i < listener->public_count && info->address_count < TL_TOKEN_ADDRESSES_MAX; i++)
    if (!tl_address_is_among(listener->public + i, info->addresses, info->address_count))
      info->addresses[info->address_count++] = listener->public[i];
}

/* A guest's token names the host's UDP listeners, if any has this key, since a UDP client can go only where its token
 * says. */
static void list_addresses(const tl_listener *listener, char text[ADDRESS_LIST_MAX]) {
  tl_connect_info info = {0};
  for (const tl_listener *other = listener->host->listeners.first; other; other = other->next)
    if (other->kind->takes_tokens && other->options.transport == TL_UDP &&
        !sodium_memcmp(other->key, listener->key, TL_KEY_BYTES))
      add_public(other, &info);
  if (!info.address_count) add_public(listener, &info);
  for (uint32_t i = 0; i < info.address_count; i++) {
    if (i) *text++ = ' ';
    tl_address_format(&info.addresses[i], text);
    text += strlen(text);
  }
}

static void hand_out_token(tl_listener *listener, const tl_http_request *request, tl_http_exchange *exchange) {
  char address[ADDRESS_LIST_MAX], numbered[32];
  list_addresses(listener, address);
  const char *name = tl_http_argument(request, "name");
  if (!name || !*name) {
    snprintf(numbered, sizeof numbered, "guest %" PRIu64, ++listener->guest_count);
    name = numbered;
  }
  tl_token_options options = {sizeof options, listener->key, address, .identity = name, .role = "guest"};
  uint8_t token[TL_TOKEN_BYTES];
  char text[sodium_base64_ENCODED_LEN(TL_TOKEN_BYTES, sodium_base64_VARIANT_ORIGINAL)];
  tl_error error;
  if (tl_token_issue(&options, token, &error) != TL_OK) return tl_http_refuse(exchange, 400, error.message);
  sodium_bin2base64(text, sizeof text, token, sizeof token, sodium_base64_VARIANT_ORIGINAL);
  tl_http_send(exchange, 200, ".txt", request->origin, text, strlen(text));
}

static bool send_client_file(const tl_http_request *request, tl_http_exchange *exchange) {
  if (strncmp(request->path, CLIENT_FOLDER, strlen(CLIENT_FOLDER)) != 0) return false;
  const tl_script *file = tl_web_files;
  while (file->name && strcmp(file->name, request->path + strlen(CLIENT_FOLDER)) != 0) file++;
  if (file->name) tl_http_send(exchange, 200, file->name, request->origin, file->source, file->size);
  return file->name;
}

/* A name that starts with a dot is never served: it is either hidden or leads out of the folder. */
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

static void answer_request(void *context, const tl_http_request *request, tl_http_exchange *exchange) {
  static const char no_guests[] = "this host takes no guests: that needs serve --guests, or the listen option guests";
  tl_listener *listener = context;
  bool wants_token = !strcmp(request->path, "/token");
  if (!allows_origin(listener, request)) {
    char cause[400];
    snprintf(cause, sizeof cause, "a request from origin \"%.100s\" is not allowed" ORIGIN_ADVICE, request->origin);
    tl_http_refuse(exchange, 403, "that origin is not in the host's list");
    tl_listener_report(listener, &request->remote, NULL, cause);
  } else if (wants_token && listener->options.guests) {
    hand_out_token(listener, request, exchange);
  } else if (wants_token) {
    /* Sent with the origin, so that the page may read the cause and show it. */
    tl_http_send(exchange, 404, ".txt", request->origin, no_guests, sizeof no_guests - 1);
  } else if (!send_client_file(request, exchange) && !send_game_file(listener, request, exchange)) {
    tl_http_refuse(exchange, 404, "there is no such page");
  }
}

static void report_refusal(void *listener, const tl_address *remote, const char *cause) {
  tl_listener_report(listener, remote, NULL, cause);
}

static void report_shortage(void *context, const char *cause) {
  const tl_listener *listener = context;
  tl_host_log(listener->host, TL_LOG_ERROR, "%s cannot take more connections: %s", listener->bound, cause);
}

tl_channel_server_options tl_listener_channel_options(tl_listener *listener) {
  const tl_listen_options *options = &listener->options;
  return (tl_channel_server_options){
      .config = {.framing = options->transport == TL_WEBSOCKET ? TL_FRAMING_WEBSOCKET : TL_FRAMING_LENGTH,
                 .message_max = options->max_message,
                 .read_timeout = options->read_timeout,
                 .write_timeout = options->write_timeout,
                 .allocator = listener->host->memory.allocator},
      .certificate = listener->certificate,
      .handshakes_max = options->max_handshakes ? options->max_handshakes : HANDSHAKES_DEFAULT,
      .per_address_max = options->max_per_address ? options->max_per_address : TL_PER_ADDRESS_DEFAULT,
      .exempts_loopback = !options->max_per_address,
      .context = listener,
      .refused = report_refusal,
      .cannot_accept = report_shortage,
      .allows_upgrade = allows_origin,
      .request = answer_request,
      .proxies = listener->proxies,
      .proxy_advice = "; if it is your proxy, list it in trusted_proxies (--trusted-proxies)",
      .origin_advice = ORIGIN_ADVICE};
}
