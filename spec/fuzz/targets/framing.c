/* Length and newline framing: however the bytes are cut, the messages are those that a naive reader finds. */
#include "../loopback.h"
#include "uv/channel/channel.h"

enum { MESSAGE_MAX = 300 };

static tl_bytes heard;
static bool has_ended;

static void note(tl_bytes *log, const uint8_t *bytes, size_t size) {
  CHECK(tl_append(&heap, log, &size, sizeof size) && (!size || tl_append(&heap, log, bytes, size)));
}

static void *channel_opened(void *context, tl_channel *channel, const tl_address *remote) {
  return (void)context, (void)remote, channel;
}

static void channel_message(void *channel, const uint8_t *bytes, size_t size) {
  note(&heard, bytes, size);
  CHECK(tl_channel_send(channel, bytes, size));
}

static void channel_closed(void *channel, tl_channel_fault fault, const char *cause) {
  (void)channel, (void)fault, touch_text(cause), has_ended = true;
}

static tl_bytes read_naively(const tl_bytes *stream, bool has_lines) {
  tl_bytes log = {0};
  size_t head = has_lines ? 0 : 4, tail = has_lines;
  for (size_t at = 0; at + head + tail <= stream->count;) {
    uint32_t size = 0;
    memcpy(&size, stream->items + at, head);
    while (has_lines && at + size < stream->count && stream->items[at + size] != '\n') size++;
    if (size > MESSAGE_MAX || at + head + size + tail > stream->count) break;
    note(&log, stream->items + at + head, size);
    at += head + size + tail;
  }
  return log;
}

static void run(const uint8_t *bytes, size_t size) {
  bool has_lines = size && *bytes % 2;
  uv_loop_t *loop = tl_loop_create(NULL);
  tl_address address = {{127, 0, 0, 1}, 0, 1};
  tl_channel_server *server = NULL;

  tl_channel_server_options framed = {
      .config = {.framing = has_lines ? TL_FRAMING_NEWLINE : TL_FRAMING_LENGTH, .message_max = MESSAGE_MAX},
      .hooks = {.opened = channel_opened, channel_message, channel_closed}};
  MUST(tl_channel_listen(loop, &address, &framed, &server, &failure));
  int file = loopback_dial(SOCK_STREAM, address.port);
  tl_bytes stream = {0};
  heard.count = 0, has_ended = false;
  uv_run(loop, UV_RUN_NOWAIT);
  EACH_PIECE(piece, bytes, size) {
    CHECK(!piece.size || tl_append(&heap, &stream, piece.body, piece.size));
    loopback_say(file, piece.body, piece.size);
    uv_run(loop, UV_RUN_NOWAIT);
  }
  shutdown(file, SHUT_WR);
  while (!has_ended) uv_run(loop, UV_RUN_NOWAIT);
  tl_bytes wanted = read_naively(&stream, has_lines);
  CHECK(wanted.count == heard.count && (!wanted.count || !memcmp(wanted.items, heard.items, wanted.count)));
  close(file);
  tl_channel_server_close(server), tl_loop_destroy(loop);
  tl_release(stream.items), tl_release(wanted.items);
}

static void sow(void) {
  sow_piece(0, "\3\0\0\0abc\0\0\0\0\5\0", 13), sow_piece(0, "\0\0he", 4), sow_piece(0, "llo\x2D\1\0\0", 7), end_seed();
  sow_text(1, "one\n\ntw"), sow_text(1, "o"), sow_text(1, "\nthree"), end_seed();
}

const fuzz_target framing_target = {"framing", run, sow};
