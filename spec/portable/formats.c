/* The fixed formats' binary codecs, both ways, with numbers far outside what they can hold. */
#include "tidelock/formats.h"

#include <math.h>

#include "portable.h"

enum { ROUNDS = 300, BYTES_MAX = 256, ITEMS = 3 };

static uint8_t bytes[BYTES_MAX];
static size_t size;

#define ENCODE(format, value) \
  (check(tl_##format##_encode(value, bytes, sizeof bytes, &size, &failure)), note_bytes(FORMATS, bytes, size))

static void scramble(size_t count) {
  for (size_t i = 0; i < count; i++) bytes[i] = (uint8_t)draw();
}

static double draw_any_size(void) {
  int exponent = (int)(draw() % 90) - 10;
  return ldexp(draw_between(-1, 1), exponent);
}

static void note_motion(const tl_quant_motion *motion) {
  double place[3];
  check(tl_quant_position_to_world(&(tl_quant_grid){0.3, 700}, &motion->position, place, &failure));
  for (int i = 0; i < 3; i++) note_number(FORMATS, place[i]), note_number(FORMATS, motion->velocity[i]);
  note_number(FORMATS, motion->yaw);
  note(FORMATS, motion->animation);
}

static void run_quantized(void) {
  tl_quant_update update = {.entity_id = (uint32_t)draw(), .flags = UINT32_MAX};
  double place[3];
  for (int i = 0; i < 3; i++) place[i] = draw_any_size(), update.motion.velocity[i] = (float)draw_any_size();
  update.motion.yaw = (float)draw_any_size();
  update.motion.animation = (uint16_t)draw();
  check(tl_quant_position_from_world(NULL, place, &update.motion.position, &failure));
  ENCODE(quant_update, &update);
  check(tl_quant_update_decode(bytes, size, &update, &failure));
  note_motion(&update.motion);
  tl_quant_sync sync = {update.motion, chance(0.5)};
  ENCODE(quant_sync, &sync);
  check(tl_quant_sync_decode(bytes, size, &sync, &failure));
  note_motion(&sync.motion);
}

static void run_animation(void) {
  tl_anim_packet packets[ITEMS];
  for (size_t i = 0; i < ITEMS; i++) {
    scramble(TL_ANIM_PACKET_BYTES);
    check(tl_anim_packet_decode(bytes, TL_ANIM_PACKET_BYTES, &packets[i], &failure));
    note(FORMATS, packets[i].entity_id), note(FORMATS, (uint64_t)packets[i].timestamp), note(FORMATS, packets[i].frame);
  }
  tl_anim_batch batch = {(int64_t)draw(), packets, ITEMS};
  ENCODE(anim_batch, &batch);
  check(tl_anim_batch_decode(bytes, size, &batch, packets, ITEMS, &failure));
  ENCODE(anim_packet, &batch.packets[1]);
}

static void run_components(void) {
  tl_component component = {.type = (tl_component_type)(draw() % (TL_COMPONENT_ITEM + 1))};
  for (int i = 0; i < 3; i++) component.as.numbers[i] = draw_any_size();
  ENCODE(component, &component);
  check(tl_component_decode(component.type, bytes, size, &component, &failure));
  if (component.type == TL_COMPONENT_INPUT) note_number(FORMATS, component.as.input[0]);
  note(FORMATS, component.as.id);

  uint8_t data[TL_COMPONENT_BYTES_MAX];
  const char *name = tl_component_name(component.type);
  tl_named_data named = {name, strlen(name), memcpy(data, bytes, size), size}, decoded[ITEMS];
  uint64_t number = draw();
  tl_input_command command = {number, ~number, (uint32_t)number, named};
  ENCODE(input_command, &command);
  check(tl_input_command_decode(bytes, size, &command, &failure));
  note(FORMATS, command.timestamp), note_bytes(FORMATS, command.input.data, command.input.data_size);

  tl_state_update update = {number, ~number, (uint32_t)number, (uint8_t)number, &named, 1};
  ENCODE(state_update, &update);
  /* A length near 2^32 must be refused alike where a size has 32 bits. */
  if (chance(0.5)) memset(bytes + draw() % (size - 4), 0xFF, 4);
  tl_status status = tl_state_update_decode(bytes, size, &update, decoded, ITEMS, NULL);
  note(FORMATS, status == TL_OK ? update.entity_id + decoded->data_size : status);
}

void run_formats(void) {
  for (int round = 0; round < ROUNDS; round++) run_quantized(), run_animation(), run_components();
}
