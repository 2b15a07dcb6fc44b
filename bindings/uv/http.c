#include "uv/http.h"

#include <stdio.h>
#include <strings.h>

static bool is_loopback_name(const char *host) {
  const char *colon = strrchr(host, ':');
  int length = (int)(colon && !strchr(colon, ']') ? (size_t)(colon - host) : strlen(host));
  char text[TL_ADDRESS_TEXT_MAX];
  tl_address address;
  return snprintf(text, sizeof text, "%.*s:1", length, host) < (int)sizeof text &&
         tl_address_parse(text, &address, NULL) == TL_OK && tl_address_is_loopback(&address);
}

bool tl_http_is_local(const tl_http_request *request) {
  return tl_address_is_loopback(&request->remote) && !request->is_forwarded && is_loopback_name(request->host);
}

bool tl_http_is_own_origin(const tl_http_request *request) {
  const char *scheme_end = strstr(request->origin, "://");
  if (!scheme_end) return !*request->origin;
  size_t length = strlen(scheme_end + 3);
  if (strncasecmp(scheme_end + 3, request->host, length) != 0) return false;
  /* A browser leaves the usual port out, but a proxy may not. */
  const char *port = request->host + length;
  return !*port || !strcmp(port, strncasecmp(request->origin, "https:", 6) ? ":80" : ":443");
}

const char *tl_http_argument(const tl_http_request *request, const char *name) {
  size_t length = strlen(name);
  for (const char *at = request->query; *at; at += strlen(at) + 1)
    if (!strncmp(at, name, length) && at[length] == '=') return at + length + 1;
  return NULL;
}

const char *tl_http_content_type(const char *name) {
  static const char *const types[][2] = {{".html", "text/html; charset=utf-8"},
                                         {".css", "text/css; charset=utf-8"},
                                         {".js", "text/javascript; charset=utf-8"},
                                         {".mjs", "text/javascript; charset=utf-8"},
                                         {".txt", "text/plain; charset=utf-8"},
                                         {".json", "application/json"},
                                         {".wasm", "application/wasm"},
                                         {".svg", "image/svg+xml"},
                                         {".png", "image/png"},
                                         {".jpg", "image/jpeg"},
                                         {".jpeg", "image/jpeg"},
                                         {".webp", "image/webp"},
                                         {".ico", "image/x-icon"}};
  const char *extension = strrchr(name, '.');
  for (size_t i = 0; extension && i < TL_COUNT(types); i++)
    if (!strcmp(extension, types[i][0])) return types[i][1];
  return "application/octet-stream";
}

void tl_http_send(tl_http_exchange *exchange, int status, const char *name, const char *origin, const void *body,
                  size_t size) {
  const char *headers[] = {"Cache-Control", "no-store", "X-Content-Type-Options", "nosniff", NULL, origin, NULL};
  if (*origin) headers[4] = "Access-Control-Allow-Origin";
  tl_http_respond(exchange, status, tl_http_content_type(name), headers, body, size);
}

void tl_http_refuse(tl_http_exchange *exchange, int status, const char *cause) {
  tl_http_send(exchange, status, ".txt", "", cause, strlen(cause));
}
