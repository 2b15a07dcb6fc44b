/* The head of a host's packet, and a client's acknowledgement. docs/protocol.md has the layouts. */
#pragma once

#include "codec/bits.h"
#include "protocol/keyframe.h"

enum {
  TL_PROTOCOL_VERSION = 2,
  TL_PAYLOAD_MAX = TL_PACKET_BYTES_MAX,
  TL_SEQUENCE_BITS = 15,
  TL_TICK_BITS = 16,
  TL_WINDOW = 2048, /* packets that may be unacknowledged */
  TL_HEAD_BYTES_MAX = 312,
  TL_COUNTER_BITS = 16,    /* of an input's sequence and a chunk's number */
  TL_INPUTS_MAX = 8192,    /* that are not yet applied */
  TL_EVENT_TICK_BYTES = 6, /* which follow an event's type */
  TL_DRAWN_BITS = 24,
  TL_DRAWN_PARTS = 16, /* of a tick, in an input's time */
  TL_FRAGMENT_HEAD = 3,
  TL_FRAGMENT_BYTES = TL_PAYLOAD_MAX - TL_FRAGMENT_HEAD,
  TL_FRAGMENTS_MAX = 16,
  TL_SLOTS_MAX = 1 << 22,
  TL_LAG_MAX = 1 << 20
};

typedef enum tl_body { TL_BODY_NONE, TL_BODY_RECORDS, TL_BODY_CHUNK, TL_BODY_UNRELIABLE } tl_body;
typedef enum tl_message {
  TL_MESSAGE_HELLO,
  TL_MESSAGE_BULK,
  TL_MESSAGE_EVENT,
  TL_MESSAGE_CLIENT_ERROR,
  TL_MESSAGE_ANIMATIONS,
  TL_MESSAGE_PLAY,
  TL_MESSAGE_WRITE_REQUEST,
  TL_MESSAGE_ANSWER,
  TL_MESSAGE_PART,
  TL_MESSAGE_END
} tl_message;
typedef enum tl_client_error { TL_INVALID_INPUT, TL_INVALID_EVENT, TL_RATE_LIMITED, TL_KICKED } tl_client_error;

/* A record starts with 1 if plain, 01 if it lists changes, else 00 and one of these in two bits. */
typedef enum tl_special { TL_RECORD_LATE, TL_RECORD_ENTER, TL_RECORD_LEAVE, TL_RECORD_BRIEF } tl_special;

/* In a dense body no record has an address, and each slot that is skipped takes zero bits that begin no record. */
enum { TL_SPECIAL_BITS = 5, TL_SKIP_BITS = 3 };

/* What the host tells now and then. */
typedef struct tl_report {
  uint32_t rtt_ms;
  uint32_t fastest_period;                             /* in ticks */
  uint32_t up_interval_ms, delay_min_ms, delay_max_ms; /* the policy's terms; 0 where it has none */
  bool has_prediction;
  float snap_distance;
  uint32_t fade_ms;
} tl_report;

/* The host's answer to what a client sent. */
typedef struct tl_input_ack {
  uint64_t received, backlog; /* the low bits of the input through which all have come; how many of those still wait */
  uint64_t next_chunk, early_chunks; /* the low bits of the first that is missing; a bit for each after it that came */
  uint32_t avatar_slot;              /* + 1; 0 if the avatar is not predicted */
  uint64_t avatar_age;               /* of the keyframe that holds its present state */
  uint64_t handled, handled_age;     /* the low bits of the last order dealt with, and how many ticks ago that was */
} tl_input_ack;

/* The checksum of the acknowledged keyframes in a run of slots. */
typedef struct tl_slot_checksum {
  uint32_t first, count, sum;
  bool is_last; /* the host has no slots after these */
} tl_slot_checksum;

typedef struct tl_head {
  int64_t sequence, tick;
  int64_t acknowledged; /* the host knows the fate of every packet through this one */
  bool has_full_tick, has_report, has_input_ack, has_checksum;
  tl_slot_checksum checksum;
  tl_input_ack input_ack;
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
  bool has_arrivals;
  uint16_t arrival_sum_ms; /* the low bits of the sum, over all packets taken, of how long after the first each came */
  uint64_t received[TL_WINDOW / 64];
} tl_ack;

void tl_ack_write(const tl_ack *ack, tl_writer *writer);

/* Completes `ack`, whose `known` is given. False if malformed, or if it speaks of a packet after `sent`. */
bool tl_ack_read(tl_reader *reader, int64_t sent, tl_ack *ack);

/* The UDP payload that carries `size` bytes as a connection's datagram number `count`. */
static inline size_t tl_wire_size(size_t size, uint64_t count) {
  return 1 + tl_whole_bytes(tl_bit_length(count | 1)) + size + 16;
}
