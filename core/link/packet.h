/* The head of a host's packet, and a client's acknowledgement. docs/protocol.md has the layouts. */
#pragma once

#include "codec/bits.h"
#include "world/key.h"

enum {
  TL_PROTOCOL_VERSION = 1,
  TL_PAYLOAD_MAX = 1200,
  TL_SEQUENCE_BITS = 15,
  TL_TICK_BITS = 16,
  TL_WINDOW = 2048, /* packets that may be unacknowledged */
  TL_HEAD_BYTES_MAX = 240,
  TL_FRAGMENT_HEAD = 3,
  TL_FRAGMENT_BYTES = TL_PAYLOAD_MAX - TL_FRAGMENT_HEAD,
  TL_FRAGMENTS_MAX = 16,
  TL_SLOTS_MAX = 1 << 22,
  TL_LAG_MAX = 1 << 20
};

typedef enum tl_body { TL_BODY_NONE, TL_BODY_RECORDS, TL_BODY_CHUNK } tl_body;
typedef enum tl_message { TL_MESSAGE_HELLO, TL_MESSAGE_BULK } tl_message;

/* A record starts with 1 if plain, 01 if it lists changes, else 00 and one of these in two bits. */
typedef enum tl_special { TL_RECORD_LATE, TL_RECORD_ENTER, TL_RECORD_LEAVE, TL_RECORD_BRIEF } tl_special;

/* What the host tells now and then. */
typedef struct tl_report {
  uint32_t rtt_ms;
  uint32_t fastest_period;                             /* in ticks */
  uint32_t up_interval_ms, delay_min_ms, delay_max_ms; /* the policy's terms; 0 where it has none */
} tl_report;

typedef struct tl_head {
  int64_t sequence, tick;
  int64_t acknowledged; /* the host knows the fate of every packet through this one */
  bool has_full_tick, has_report;
  tl_report report;
  uint32_t lagging;            /* tiers that are not complete through `tick` */
  uint32_t lags[TL_TIERS_MAX]; /* and by how many ticks */
  tl_body body;
} tl_head;

void tl_head_write(tl_writer *writer, const tl_head *head);

/* Short counters are completed to the nearest of those given. */
void tl_head_read(tl_reader *reader, int64_t near_sequence, int64_t near_tick, tl_head *head);

/* Bit `sequence % TL_WINDOW` of `received` tells the fate of each packet in (known, newest]. */
typedef struct tl_ack {
  int64_t newest, known;
  uint32_t held_ms; /* since `newest` arrived */
  uint64_t received[TL_WINDOW / 64];
} tl_ack;

size_t tl_ack_write(const tl_ack *ack, uint8_t bytes[TL_PAYLOAD_MAX + TL_WRITER_SLACK]);

/* Completes `ack`, whose `known` is given. False if malformed, or if it speaks of a packet after `sent`. */
bool tl_ack_read(const uint8_t *bytes, size_t size, int64_t sent, tl_ack *ack);

/* The UDP payload that carries `size` bytes as a connection's datagram number `count`. */
static inline size_t tl_wire_size(size_t size, uint64_t count) {
  return 1 + tl_whole_bytes(tl_bit_length(count | 1)) + size + 16;
}
