/* Opens a recording, scans it, and plays it into a host that a client watches. */
#include "recording/reader.h"

#include <unistd.h>

#include "../game.h"

/* A first byte of the magic's makes the input the file itself. Otherwise each piece is a block, with its type as the
 * verb, and is given its size and checksums. Two verbs are damage: bytes that stand as they are, and ones that are
 * missing. The file is of version 1, unless the first verb asks for the current one. */
enum { TICKS_PLAYED = 24, RAW = 'r', MISSING = 'm', CURRENT = 'c' };

static tl_bytes bind_blocks(const uint8_t *bytes, size_t size) {
  tl_bytes file = {0};
  uint8_t lead[TL_RECORDING_PREAMBLE_BYTES] = TL_RECORDING_MAGIC;
  tl_store_le(lead + 8, size && *bytes == CURRENT ? TL_RECORDING_VERSION : 1, 4);
  tl_store_le(lead + 12, tl_block_checksum(0, lead, 12), 4);
  CHECK(tl_append(&heap, &file, lead, sizeof lead));
  uint64_t missing = 0;
  EACH_PIECE(piece, bytes, size) {
    if (piece.verb == MISSING) missing += piece.size;
    if (piece.verb == RAW) CHECK(tl_append(&heap, &file, piece.body, piece.size));
    if (piece.verb == MISSING || piece.verb == RAW || piece.verb == CURRENT) continue;
    uint8_t head[TL_BLOCK_HEADER_BYTES] = {(uint8_t)piece.verb};
    tl_store_le(head + 1, piece.size, 4);
    tl_store_le(head + 5, tl_block_checksum(file.count + missing, piece.body, piece.size), 4);
    tl_store_le(head + 9, tl_block_checksum(file.count + missing, head, 9), 4);
    CHECK(tl_append(&heap, &file, head, sizeof head) &&
          (!piece.size || tl_append(&heap, &file, piece.body, piece.size)));
  }
  return file;
}

static bool touch_note(void *context, const tl_note *note) {
  (void)context, touch_text(note->identity), touch_text(note->role), touch_state(note->message);
  for (size_t i = 0; i < note->file_count; i++)
    touch_text(note->files[i].name), touch_bytes(note->files[i].source, note->files[i].size);
  return true;
}

static void play(tl_recording *recording, const tl_recording_info *info) {
  tl_host_options options = {.size = sizeof options,
                             .schema = info->schema,
                             .tick_rate = info->tick_rate,
                             .leveled_log = game_options().leveled_log,
                             .events = info->events};
  tl_host *host;
  tl_sim sim;
  if (tl_host_create(&options, &host, &failure) != TL_OK) return;
  MUST(tl_sim_init(&sim, host, 1, &failure));
  tl_sim_connection *link = game_join(&sim, true);
  tl_client *client = link->client;
  MUST(tl_host_set_spectator(host, tl_player_of(link->session)->id, true, &failure));
  for (unsigned turn = 0; turn < TICKS_PLAYED && tl_recording_position(recording) < (double)info->ticks; turn++) {
    if (tl_recording_advance(recording, host, turn % 4 ? 1.5 : 0.5, &failure) != TL_OK) break;
    tl_sim_frame(&sim, 1 / info->tick_rate);
  }
  for (uint64_t part = 2; part; part--) {
    tl_recording_seek(recording, host, info->ticks * part / 2, &failure);
    tl_sim_frame(&sim, 1 / info->tick_rate);
  }
  player_look(client);
  CHECK(client->stats.connection == TL_CONNECTED && !client->stats.dropped);
  tl_sim_destroy(&sim);
  tl_client_destroy(client);
  game_end(host);
}

static void check_gaps(const tl_recording_info *info) {
  uint64_t lost = 0, next = 1;
  for (const tl_recording_gap *gap = info->gaps; gap && gap < info->gaps + info->gap_count; gap++) {
    CHECK(gap->first >= next && gap->offset < info->bytes && info->ending == TL_RECORDING_DAMAGED);
    next = gap->first + gap->ticks;
    lost += gap->ticks;
    CHECK(!gap->ticks || next <= info->ticks);
  }
  CHECK(lost == info->lost_ticks && info->ticks - lost <= info->bytes / TL_BLOCK_HEADER_BYTES);
}

static void run(const uint8_t *bytes, size_t size) {
  bool is_bare = size && *bytes == (uint8_t)*TL_RECORDING_MAGIC;
  tl_bytes bound = is_bare ? (tl_bytes){0} : bind_blocks(bytes, size);
  const char *path = is_bare ? as_file(bytes, size) : as_file(bound.items, bound.count);
  tl_release(bound.items);
  tl_recording *recording;
  if (tl_recording_open(path, &recording, &failure) != TL_OK) return;
  const tl_recording_info *info = tl_recording_about(recording);
  touch_text(info->problem);
  check_gaps(info);
  MUST(tl_recording_scan(recording, touch_note, NULL, &failure));
  if (info->ticks) play(recording, info);
  tl_recording_close(recording);
}

static tl_bytes record(bool has_policy, double tick_rate, unsigned ticks) {
  char folder[] = "/tmp/tidelock-fuzz-XXXXXX", path[sizeof folder + 8];
  CHECK(mkdtemp(folder));
  snprintf(path, sizeof path, "%s/seed", folder);
  tl_host *host = game_host(has_policy ? USUAL_POLICY : NO_POLICY);
  tl_sim sim;
  host->options.tick_rate = tick_rate; /* A full state is due every so many seconds. */
  MUST(tl_sim_init(&sim, host, 1, &failure));
  MUST(tl_host_record(host, path, &failure));
  tl_client *client = game_join(&sim, true)->client;
  for (unsigned turn = 0; turn < ticks; turn++) tl_sim_frame(&sim, 1 / tick_rate), player_act(client, turn);
  tl_client_destroy(client);
  tl_sim_frame(&sim, 1 / tick_rate);
  tl_sim_destroy(&sim);
  game_end(host);
  tl_bytes file = read_file(path);
  CHECK(!unlink(path) && !rmdir(folder));
  return file;
}

/* With a verb for damage, that takes the place of the second tick. */
static void sow_blocks(tl_bytes file, uint8_t damage) {
  sow_piece(CURRENT, NULL, 0);
  for (size_t at = TL_RECORDING_PREAMBLE_BYTES, size, ticks = 0; at < file.count; at += TL_BLOCK_HEADER_BYTES + size) {
    size = tl_load_le(file.items + at + 1, 4);
    bool is_hit = file.items[at] == TL_BLOCK_TICK && ++ticks == 2 && damage;
    sow_piece(is_hit ? damage : file.items[at], file.items + at + TL_BLOCK_HEADER_BYTES, size);
  }
  end_seed();
}

static void sow(void) {
  for (unsigned i = 0; i < 4; i++) {
    tl_bytes file = record(i == 3, i % 2 ? 1 / TICK_SECONDS : 1, 2 + 4 * i);
    if (!i) sow_bytes(file.items, file.count), end_seed();
    sow_blocks(file, 0);
    if (i == 2) sow_blocks(file, RAW), sow_blocks(file, MISSING);
    tl_release(file.items);
  }
}

const fuzz_target recording_target = {"recording", run, sow};
