#include "samples.h"

#include "game.h"
#include "tidelock/dialects.h"
#include "tidelock/formats.h"

#define CLAIM(sequence, id) "\"clientTimestamp\":5,\"sequence\":" sequence ",\"actorId\":\"" id "\",\"ownerId\":\"ada\""

typedef void sower(unsigned verb, const void *bytes, size_t size);

static void sow_components(unsigned verb, sower *sow) {
  uint8_t data[TL_COMPONENT_BYTES_MAX], bytes[128];
  for (tl_component_type type = 0; type <= TL_COMPONENT_ITEM; type++) {
    tl_component component = {type, .as.numbers = {1, 2, 3}};
    if (type == TL_COMPONENT_INPUT) component.as.input[0] = 1;
    const char *name = type == TL_COMPONENT_INPUT  ? "move"
                       : type == TL_COMPONENT_ITEM ? "use"
                                                   : tl_component_name(type);
    tl_input_command command = {1, 5, type + 1, {name, strlen(name), data, 0}};
    size_t size;
    MUST(tl_component_encode(&component, data, sizeof data, &command.input.data_size, &failure));
    MUST(tl_input_command_encode(&command, bytes, sizeof bytes, &size, &failure));
    sow(verb, bytes, size);
  }
}

static void sow_actors(unsigned verb, sower *sow) {
  static const char *const messages[] = {
      "{\"type\":\"client:ready\",\"clientId\":\"ada\",\"clientVersion\":\"1\"}",
      "{\"type\":\"client:actor:update\"," CLAIM("1", "1000") ",\"state\":{\"position\":{\"x\":1.5,\"y\":2},\"rotation\":1,"
      "\"deltaState\":{\"health\":7,\"tags\":[\"a\\u00e9\"],\"aim\":[0,0.6,0,0.8],\"prices\":{\"rope\":2.5},\"pose\":\"attack\"}},"
      "\"inputs\":{\"keys\":[\"KeyD\"]}}",
      "{\"type\":\"client:input\"," CLAIM("2", "1000") ",\"inputs\":[{\"timestamp\":1,\"deltaTime\":0.02,\"keys\":{\"pressed\":"
      "[\"KeyD\"],\"released\":[]},\"mouse\":{\"position\":{\"x\":1,\"y\":2},\"buttons\":1,\"deltaX\":3},\"actions\":[\"fire\"]}]}",
      "{\"type\":\"client:actor:update\"," CLAIM("3", "1") ",\"state\":{\"position\":{\"x\":0,\"y\":0},\"rotation\":0,"
      "\"deltaState\":{\"gold\":99,\"mood\":\"alert\",\"marks\":{\"calm\":true},\"note\":\"hi\"}},\"messageId\":\"m\"}",
      "{\"type\":\"request_snapshot\"}", "{\"type\":\"ack\",\"sequence\":4,\"messageId\":null}"};
  for (size_t i = 0; i < TL_COUNT(messages); i++) sow(verb, messages[i], strlen(messages[i]));
}

static void sow_motion(unsigned verb, sower *sow) {
  uint8_t bytes[TL_QUANT_SYNC_BYTES];
  size_t size;
  for (int16_t step = 0; step < 3; step++) {
    tl_quant_sync sync = {{{.x = step}, 90, {1, 2, 0}, (uint16_t)step}, step == 1};
    MUST(tl_quant_sync_encode(&sync, bytes, sizeof bytes, &size, &failure));
    sow(verb, bytes, size);
  }
}

static void sow_animations(unsigned verb, sower *sow) {
  const tl_anim_packet packets[] = {
      {FIRST_AVATAR, 1000, 0, 1, true}, {FIRST_AVATAR, 90000, 2, 3, false}, {2, 95000, 0, 0, true}};
  uint8_t bytes[128];
  size_t size;
  MUST(tl_anim_packet_encode(packets, bytes, sizeof bytes, &size, &failure));
  sow(verb, bytes, size);
  MUST(tl_anim_batch_encode(&(tl_anim_batch){99000, packets, TL_COUNT(packets)}, bytes, sizeof bytes, &size, &failure));
  sow(verb, bytes, size);
}

void sow_dialect(unsigned dialect, unsigned verb, sower *sow) {
  static void (*const sowers[])(unsigned, sower *) = {[TL_DIALECT_COMPONENT] = sow_components,
                                                      [TL_DIALECT_ACTOR] = sow_actors,
                                                      [TL_DIALECT_QUANTIZED] = sow_motion,
                                                      [TL_DIALECT_ANIMATION] = sow_animations};
  sowers[dialect](verb, sow);
}
