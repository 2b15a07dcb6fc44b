/* Hostile clients in each dialect, against a host whose policy lets them write. */
#include "tidelock/dialects.h"

#include "../game.h"
#include "../samples.h"
#include "tidelock/formats.h"

/* The first byte chooses the dialect. A verb's bits say who sends, and whether a tick follows. */
enum { FROM_SECOND = 1, THEN_TICK = 2, DIALECTS = 4, TICKS_MAX = 60 };

/* Whatever a client has written, the others must be told of it in sound messages. */
static void check_sent(void *context, const uint8_t *bytes, size_t size) {
  tl_dialect dialect = ((const tl_dialect_options *)context)->dialect;
  static uint8_t compact[1 << 20];
  tl_named_data components[128];
  touch_bytes(bytes, size);
  if (dialect == TL_DIALECT_ACTOR)
    MUST(tl_actor_message_encode((const char *)bytes, size, compact, sizeof compact, &size, &failure));
  if (dialect == TL_DIALECT_QUANTIZED) MUST(tl_quant_update_decode(bytes, size, &(tl_quant_update){0}, &failure));
  if (dialect == TL_DIALECT_COMPONENT)
    MUST(tl_state_update_decode(bytes, size, &(tl_state_update){0}, components, TL_COUNT(components), &failure));
}

static void run(const uint8_t *bytes, size_t size) {
  if (!size) return;
  tl_host *host = game_host(USUAL_POLICY);
  const tl_dialect_options *dialect = game_dialect(*bytes);
  tl_attach_options options = {sizeof options, dialect, .context = (void *)dialect, .send = check_sent};
  tl_client_id clients[2];
  tl_sim sim;
  MUST(tl_sim_init(&sim, host, 1, &failure));
  for (size_t i = 0; i < TL_COUNT(clients); i++) MUST(tl_host_attach(host, &options, &clients[i], &failure));
  tl_sim_frame(&sim, TICK_SECONDS);
  EACH_PIECE(piece, bytes + 1, size - 1) {
    tl_host_receive(host, clients[piece.verb & FROM_SECOND], piece.body, piece.size, NULL);
    if (piece.verb & THEN_TICK && host->world.tick < TICKS_MAX) tl_sim_frame(&sim, TICK_SECONDS);
  }
  tl_sim_frame(&sim, 2 * TICK_SECONDS);
  tl_sim_destroy(&sim);
  game_end(host);
}

static void sow(void) {
  for (uint8_t dialect = 0; dialect < (uint8_t)DIALECTS; dialect++) {
    sow_bytes(&dialect, 1), sow_dialect(dialect, THEN_TICK, sow_piece), end_seed();
    sow_bytes(&dialect, 1), sow_dialect(dialect, FROM_SECOND, sow_piece), sow_dialect(dialect, THEN_TICK, sow_piece),
        end_seed();
  }
}

const fuzz_target dialects_target = {"dialects", run, sow};
