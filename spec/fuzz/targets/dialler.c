/* A client on a real TCP or WebSocket connection, against a hostile host in this process. */
#include <sodium.h>
#if HAS_WEB
#include <openssl/sha.h>
#endif

#include "../game.h"
#include "../loopback.h"
#include "../tokens.h"
#include "link/stream_client.h"

#define UPGRADED "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"

/* The first byte chooses the transport. An upgrade's body is headers, which the proof of the client's key ends. */
enum { RAW, FRAMED, UPGRADE, VERBS };
enum { TURNS_TO_DIAL = 1000 };

static void answer_upgrade(int file, const pieces *piece) {
  char request[1024] = {0}, text[128], proof[32] = {0};
  recv(file, request, sizeof request - 1, MSG_DONTWAIT);
  const char *key = strstr(request, "Sec-WebSocket-Key: ");
  snprintf(text, sizeof text, "%.24s258EAFA5-E914-47DA-95CA-C5AB0DC85B11", key ? strchr(key, ' ') + 1 : "");
#if HAS_WEB
  uint8_t digest[SHA_DIGEST_LENGTH];
  sodium_bin2base64(proof, sizeof proof, SHA1((uint8_t *)text, strlen(text), digest), sizeof digest,
                    sodium_base64_VARIANT_ORIGINAL);
#endif
  loopback_say(file, piece->body, piece->size);
  loopback_say(file, text, (size_t)snprintf(text, sizeof text, "Sec-WebSocket-Accept: %s\r\n\r\n", proof));
}

static void run(const uint8_t *bytes, size_t size) {
  if (!size) return;
  uint16_t port;
  uint8_t token[TL_TOKEN_BYTES];
  char address[32];
  int listener = loopback_listen(&port), file = -1;
  bool is_web = HAS_WEB && *bytes % 2;
  snprintf(address, sizeof address, "127.0.0.1:%u", port);
  make_token(UINT32_MAX, token);
  tl_client_options options = {sizeof options, token, .transport = is_web ? TL_WEBSOCKET : TL_TCP, .address = address};
  tl_client *client;
  MUST(tl_client_connect(&options, &client, &failure));
  for (int turn = 0; file < 0 && turn < TURNS_TO_DIAL; turn++)
    tl_client_frame(client), file = loopback_accept(listener);
  for (int turn = 0; turn < 3; turn++) tl_client_frame(client);
  EACH_PIECE(piece, bytes + 1, size - 1) {
    if (piece.verb % VERBS == FRAMED) loopback_announce(file, is_web ? AS_BINARY : BY_LENGTH, false, piece.size);
    piece.verb % VERBS == UPGRADE ? answer_upgrade(file, &piece) : loopback_say(file, piece.body, piece.size);
    tl_client_frame(client);
    player_look(client);
  }
  close(file), close(listener);
  tl_client_frame(client);
  player_look(client);
  tl_client_destroy(client);
}

static size_t overhear(void *context, bool is_up, uint8_t bytes[TL_PAYLOAD_MAX], size_t size) {
  uint8_t message[TL_STREAM_MESSAGE_MAX] = {TL_STREAM_PAYLOAD};
  memcpy(message + 1, bytes, size);
  if ((void)context, !is_up) sow_piece(FRAMED, message, 1 + size);
  return size;
}

static void sow(void) {
  for (uint8_t is_web = 0; is_web < 2; is_web++) {
    sow_bytes(&is_web, 1);
    if (is_web) sow_text(UPGRADE, UPGRADED);
    sow_piece(FRAMED, (uint8_t[]){TL_STREAM_GREETING}, 1);
    tl_host *host = game_host(NO_POLICY);
    tl_sim sim;
    MUST(tl_sim_init(&sim, host, 1, &failure));
    game_join(&sim, false)->tap = overhear;
    tl_sim_frame(&sim, 2 * TICK_SECONDS);
    tl_sim_destroy(&sim), game_end(host);
    /* A ping, and then a message in two fragments. */
    if (is_web) sow_piece(RAW, "\x89\0\2\2\2\1\x80\3\2\3\4", 11);
    sow_piece(FRAMED, (uint8_t[]){TL_STREAM_GOODBYE, TL_REASON_KICKED}, 2);
    end_seed();
  }
  sow_bytes(&(uint8_t){1}, 1), sow_text(UPGRADE, UPGRADED), sow_piece(RAW, "\x88\5\3\350bye", 7), end_seed();
}

const fuzz_target dialler_target = {"dialler", run, sow};
