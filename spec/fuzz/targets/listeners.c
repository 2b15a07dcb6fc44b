/* A host's listeners on real loopback sockets: the greeting, TCP and WebSocket frames, HTTP, and datagrams. */
#include "../game.h"
#include "../loopback.h"
#include "../samples.h"
#include "../tokens.h"
#include "host/listen/listener.h"
#include "link/stream_client.h"
#include "tidelock/dialects.h"
#include "tidelock/inspector.h"

/* The first byte chooses the listener. */
enum { LINE, WEB_LINE, COMPONENT, ACTOR, INSPECTOR, NETCODE, QUANTIZED, ANIMATION, LISTENERS };
enum { RAW, FRAMED, REDIAL, SWITCH, VERBS }; /* the last goes to the other of two connections */

static bool is_web(unsigned listener) { return listener == WEB_LINE || listener == ACTOR || listener == INSPECTOR; }

/* Returns the address, or the inspector's with its token after it. */
static const char *listen_as(tl_host *host, unsigned listener) {
  static const tl_dialect dialects[LISTENERS] = {
      [ACTOR] = TL_DIALECT_ACTOR, [QUANTIZED] = TL_DIALECT_QUANTIZED, [ANIMATION] = TL_DIALECT_ANIMATION};
  tl_listen_options options = {.size = sizeof options, .address = "127.0.0.1:0"};
  static const char *bound;
  if (listener == INSPECTOR) return MUST(tl_host_inspect(host, NULL, &bound, &failure)), bound + strlen("http://");
  options.transport = is_web(listener) ? TL_WEBSOCKET : listener < NETCODE ? TL_TCP : TL_UDP;
  if (listener == LINE || listener == WEB_LINE || listener == NETCODE)
    options.key = host_key, options.public_address = HOST_ADDRESS_TEXT;
  else
    options.dialect = game_dialect(dialects[listener]);
  if (listener == WEB_LINE)
    options.guests = TL_GUESTS_ANY, options.trusted_proxies = "127.0.0.1 10.0.0.0/8",
    options.origins = "https://game.example", options.files = SOURCE_ROOT "/spec/fuzz";
  MUST(tl_host_listen(host, &options, &bound, &failure));
  /* The inputs' tokens are from 1970. */
  host->listeners.first->running_since = -HUGE_VAL;
  return bound;
}

static void run(const uint8_t *bytes, size_t size) {
  if (!size || (!HAS_WEB && is_web(*bytes % LISTENERS))) return;
  unsigned listener = *bytes % LISTENERS;
  int type = listener < NETCODE ? SOCK_STREAM : SOCK_DGRAM;
  tl_host *host = game_host(NO_POLICY);
  uint16_t port = (uint16_t)strtol(strchr(listen_as(host, listener), ':') + 1, NULL, 10);
  int file = loopback_dial(type, port), other = -1;
  tl_host_tick(host);
  EACH_PIECE(piece, bytes + 1, size - 1) {
    if (piece.verb % VERBS == SWITCH) {
      int left = file;
      file = other < 0 ? loopback_dial(type, port) : other;
      other = left;
      tl_host_tick(host);
    }
    if (piece.verb % VERBS == REDIAL) close(file), file = loopback_dial(type, port), tl_host_tick(host);
    if (piece.verb % VERBS == FRAMED && type == SOCK_STREAM)
      loopback_announce(file,
                        !is_web(listener)   ? BY_LENGTH
                        : listener == ACTOR ? AS_TEXT
                                            : AS_BINARY,
                        true, piece.size);
    loopback_say(file, piece.body, piece.size);
    tl_host_tick(host);
  }
  close(file);
  if (other >= 0) close(other);
  tl_host_tick(host);
  game_end(host);
}

static void begin_seed(unsigned listener) { sow_bytes(&(uint8_t){(uint8_t)listener}, 1); }

static void sow_upgrade(const char *path) {
  char text[400];
  snprintf(text, sizeof text,
           "GET %s HTTP/1.1\r\nHost: localhost\r\nOrigin: http://localhost\r\nUpgrade: websocket\r\n"
           "Connection: Upgrade\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Version: 13\r\n\r\n",
           path);
  sow_text(REDIAL, text);
}

static void sow_opening(unsigned listener) { is_web(listener) ? sow_upgrade("/") : sow_text(REDIAL, ""); }

static void sow_inspection(void) {
  tl_host *host = game_host(NO_POLICY);
  const char *path = strchr(listen_as(host, INSPECTOR), '/');
  struct {
    uint64_t client, entity;
    double box[4];
  } wish = {0, CHEST, {-50, -50, 50, 50}};
  char text[200];
  snprintf(text, sizeof text, "GET /metrics HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n\r\n",
           strchr(path, '=') + 1);
  begin_seed(INSPECTOR), sow_text(RAW, text), sow_upgrade(path), sow_piece(FRAMED, &wish, sizeof wish);
  for (int tick = 0; tick < 3; tick++) sow_text(RAW, "");
  game_end(host), end_seed();
}

static void overhear(void *context, const uint8_t *bytes, size_t size) {
  (void)context, sow_piece(FRAMED, bytes, size);
}

/* The second visit comes back to the reconnect slot of the first. */
static void sow_visits(unsigned listener) {
  begin_seed(listener);
  for (int visit = 0; visit < 2; visit++) {
    uint8_t token[TL_TOKEN_BYTES];
    tl_stream_client line = {NULL, overhear, make_token(UINT32_MAX, token), .ticket = host_key};
    sow_opening(listener);
    tl_stream_client_greet(&line, 0);
    tl_stream_client_receive(&line, (uint8_t[]){TL_STREAM_GREETING}, 1, 0);
    tl_stream_client_send(&line, (uint8_t[]){1, 0x80, 0}, 3, 0);
    tl_stream_client_receive(&line, (uint8_t[TL_PING_BYTES]){TL_STREAM_PING}, TL_PING_BYTES, 0);
    /* A message in two fragments, around a ping and a pong. */
    if (is_web(listener)) sow_piece(RAW, "\2\x81\0\0\0\0\1\x89\x80\0\0\0\0\x8A\x80\0\0\0\0\x80\x81\0\0\0\0\0", 26);
    if (visit) tl_stream_client_stop(&line, 0);
  }
  end_seed();
}

/* A player ends with the frame, while a later connection is still in its handshake. */
static void sow_last_frame(const char *frame, size_t size) {
  tl_stream_client line = {NULL, overhear, .token = make_token(UINT32_MAX, (uint8_t[TL_TOKEN_BYTES]){0})};
  begin_seed(WEB_LINE), sow_upgrade("/"), sow_text(SWITCH, "GET"), sow_text(SWITCH, "");
  tl_stream_client_greet(&line, 0);
  sow_piece(RAW, frame, size), sow_text(RAW, "more"), sow_text(REDIAL, ""), end_seed();
}

static void sow_last_frames(void) {
  sow_last_frame("\x88\x85\1\2\3\4\2\xEA\x61\x7D\x64", 11); /* a close, with a mask */
  sow_last_frame("\x88\x83\0\0\0\0\3\xE8\xFF", 9);          /* one whose reason is not UTF-8 */
  sow_last_frame("\x81\x83\0\0\0\0\xE2\x82\xAC", 9);        /* text */
  sow_last_frame("\x82\xFF\0\0\0\1\0\0\0\0", 10);           /* too long */
  sow_last_frame("\x82\1\1", 3);                            /* no mask */
}

static void sow(void) {
  static const char *const requests[] = {
      ("GET /token?name=a%20b&x HTTP/1.1\r\nHost: localhost:1\r\nOrigin: https://game.example\r\n"
       "X-Forwarded-For: [::2]:1, 192.0.2.1, 10.0.0.1\r\nX-Forwarded-Host: a.example, b\r\n\r\n"),
      "HEAD /policy.lua HTTP/1.1\r\nHost: [::1]:1\r\nAuthorization: Bearer a\r\nX-Forwarded-For: b\r\n\r\n",
      "GET /tidelock/tidelock.js HTTP/1.0\r\n\r\n", "POST /targets/ HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi"};
  sow_visits(LINE), sow_visits(WEB_LINE), sow_last_frames();
  for (size_t i = 0; i < TL_COUNT(requests); i++)
    begin_seed(WEB_LINE), sow_text(RAW, requests[i]), sow_text(RAW, ""), end_seed();
  begin_seed(COMPONENT), sow_dialect(TL_DIALECT_COMPONENT, FRAMED, sow_piece), end_seed();
  begin_seed(ACTOR), sow_opening(ACTOR), sow_dialect(TL_DIALECT_ACTOR, FRAMED, sow_piece), end_seed();
  begin_seed(QUANTIZED), sow_dialect(TL_DIALECT_QUANTIZED, RAW, sow_piece), end_seed();
  begin_seed(ANIMATION), sow_dialect(TL_DIALECT_ANIMATION, RAW, sow_piece), end_seed();
  begin_seed(NETCODE), sow_piece(RAW, make_token(UINT32_MAX, (uint8_t[TL_TOKEN_BYTES]){0}).request, TL_REQUEST_BYTES),
      end_seed();
  if (HAS_WEB) sow_inspection();
}

const fuzz_target listeners_target = {"listeners", run, sow};
