/* Nanoseconds for one call of each binary codec, through the public API. The library is compiled apart, inputs vary,
 * and every result is summed. A figure is the best of many short rounds in the thread's own processor time. */
#include <string.h>

#include "measure.h"
#include "tidelock/formats.h"

enum { INPUTS = 1024, PASSES = 32, ROUNDS = 300, ROOM = 128, COMPONENTS = 3 };

typedef struct wire {
  uint8_t bytes[ROOM];
  size_t size;
} wire;

static tl_anim_packet packets[INPUTS];
static tl_state_update updates[INPUTS];
static tl_named_data components[INPUTS][COMPONENTS];
static tl_input_command commands[INPUTS];
static uint64_t data[INPUTS][2 * COMPONENTS];
static wire packet_wires[INPUTS], update_wires[INPUTS], command_wires[INPUTS];
static tl_anim_tracker *tracker;

static uint64_t draw(void) {
  static uint64_t counter;
  return tl_mix(++counter);
}

static tl_named_data named(const char *name, const uint64_t *words, size_t size) {
  return (tl_named_data){name, strlen(name), (const uint8_t *)words, size};
}

static void prepare(void) {
  static const char *const names[] = {"position", "velocity", "health"}, *const inputs[] = {"move", "attack", "item"};
  check(tl_anim_tracker_create(&tracker, &error));
  for (size_t i = 0; i < INPUTS; i++) {
    for (size_t word = 0; word < 2 * COMPONENTS; word++) data[i][word] = draw();
    for (size_t at = 0; at < COMPONENTS; at++) components[i][at] = named(names[at], &data[i][2 * at], 16);
    size_t input = draw() % TL_COUNT(inputs);
    packets[i] =
        (tl_anim_packet){draw(), (int64_t)draw(), (uint16_t)draw(), (uint8_t)(draw() % TL_ANIM_STATES), draw() & 1};
    updates[i] = (tl_state_update){draw(), draw(), (uint32_t)draw(), (uint8_t)draw(), components[i], COMPONENTS};
    commands[i] = (tl_input_command){draw(), draw(), (uint32_t)draw(), named(inputs[input], data[i], input ? 8 : 2)};
    /* One entity in eight is new, and about half of the others have changed. */
    uint8_t recorded = draw() & 1 ? packets[i].state : (uint8_t)(draw() % TL_ANIM_STATES);
    if (draw() % 8) check(tl_anim_tracker_record(tracker, packets[i].entity_id, recorded, &error));
  }
}

static uint64_t encode_packet(size_t i) {
  wire *to = &packet_wires[i];
  check(tl_anim_packet_encode(&packets[i], to->bytes, ROOM, &to->size, &error));
  return to->bytes[to->size - 1];
}

static uint64_t decode_packet(size_t i) {
  tl_anim_packet packet;
  check(tl_anim_packet_decode(packet_wires[i].bytes, packet_wires[i].size, &packet, &error));
  return packet.entity_id + (uint64_t)packet.timestamp + packet.state + packet.frame + packet.loop;
}

static uint64_t check_change(size_t i) {
  return tl_anim_tracker_changed(tracker, packets[i].entity_id, packets[i].state);
}

static uint64_t encode_update(size_t i) {
  wire *to = &update_wires[i];
  check(tl_state_update_encode(&updates[i], to->bytes, ROOM, &to->size, &error));
  return to->bytes[to->size - 1];
}

static uint64_t decode_update(size_t i) {
  tl_state_update update;
  tl_named_data items[COMPONENTS];
  check(tl_state_update_decode(update_wires[i].bytes, update_wires[i].size, &update, items, COMPONENTS, &error));
  uint64_t sum = update.entity_id + update.timestamp + update.sequence + update.priority;
  for (size_t at = 0; at < update.count; at++) sum += items[at].name_size + items[at].data[0];
  return sum;
}

static uint64_t encode_command(size_t i) {
  wire *to = &command_wires[i];
  check(tl_input_command_encode(&commands[i], to->bytes, ROOM, &to->size, &error));
  return to->bytes[to->size - 1];
}

static uint64_t decode_command(size_t i) {
  tl_input_command command;
  check(tl_input_command_decode(command_wires[i].bytes, command_wires[i].size, &command, &error));
  return command.player_id + command.timestamp + command.sequence + command.input.name_size + command.input.data[0];
}

/* Inlined, so that the only call in the loop is the library's. */
TL_INLINE void measure(const char *name, uint64_t (*operation)(size_t), int target) {
  double times[ROUNDS];
  uint64_t sum = 0;
  for (size_t round = 0; round < ROUNDS; round++) {
    /* Each pass has its own stride, so that the order of inputs is not one for a branch predictor to learn. */
    size_t stride = draw() | 1;
    double start = tl_thread_seconds();
    for (size_t pass = 0; pass < PASSES; pass++, stride += 2)
      for (size_t i = 0; i < INPUTS; i++) sum += operation(i * stride % INPUTS);
    times[round] = 1e9 * (tl_thread_seconds() - start) / (PASSES * INPUTS);
  }
  qsort(times, ROUNDS, sizeof *times, ascending);
  printf("%-26s %6.1f %6.1f %6d  %016llx\n", name, times[0], times[ROUNDS / 2], target, (unsigned long long)sum);
}

int main(void) {
  prepare();
  printf("%-26s %6s %6s %6s  %s\n", "nanoseconds", "best", "median", "target", "sum of results");
  measure("animation packet, encode", encode_packet, 20);
  measure("animation packet, decode", decode_packet, 20);
  measure("change check", check_change, 3);
  measure("state update, encode", encode_update, 50);
  measure("state update, decode", decode_update, 50);
  measure("input command, encode", encode_command, 25);
  measure("input command, decode", decode_command, 25);
  tl_anim_tracker_destroy(tracker);
  return 0;
}
