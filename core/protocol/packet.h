/* The layouts around a packet's body: the head of a host's packet, fragments, chunks of the reliable stream, and the
 * acknowledgement that starts a client's packet. docs/protocol.md describes them. */
#pragma once

#include "protocol/coder.h"
#include "protocol/keyframe.h"

enum {
  TL_PROTOCOL_VERSION = 3,
  TL_PAYLOAD_MAX = TL_PACKET_BYTES_MAX,
  TL_SEQUENCE_BITS = 14,
  TL_SHORT_TICK_BITS = 8,
  TL_TICK_BITS = 16,
  TL_FULL_TICK_BITS = 48,
  TL_WINDOW = 2048,        /* packets that may be unacknowledged */
  TL_HEAD_BYTES_MAX = 312, /* without a list of predicted entities */
  TL_PREDICTED_LIST_BYTES_MAX = 800,
  TL_COUNTER_BITS = 16, /* of the number of an input, a chunk or a write request */
  TL_INPUTS_MAX = 8192, /* that are not yet applied */
  TL_DRAWN_BITS = 24,   /* of a client's time, in an input or a write request */
  TL_DRAWN_PARTS = 16,  /* that time counts in 16ths of a tick */
  TL_FRAGMENT_HEAD = 3,
  TL_FRAGMENT_BYTES = TL_PAYLOAD_MAX - TL_FRAGMENT_HEAD,
  TL_FRAGMENTS_MAX = 16,
  TL_SLOTS_MAX = 1 << 22,
  TL_LAG_MAX = 1 << 20
};

/* A tick, or a number of ticks, as number(order). */
TL_INLINE int64_t tl_code_ticks(tl_coder c, int64_t ticks, unsigned order) {
  return (int64_t)tl_code_number(c, (uint64_t)ticks, order, TL_BIT(TL_FULL_TICK_BITS));
}

typedef enum tl_body { TL_BODY_NONE, TL_BODY_RECORDS, TL_BODY_CHUNK, TL_BODY_UNRELIABLE } tl_body;

/* The round-trip time and the policy's settings for the client, which the host repeats now and then. */
typedef struct tl_report {
  uint32_t rtt_ms;
  uint32_t fastest_period;                             /* in ticks */
  uint32_t up_interval_ms, delay_min_ms, delay_max_ms; /* 0 where the policy sets none */
  bool has_prediction;
  float snap_distance;
  uint32_t fade_ms;
} tl_report;

/* The host's acknowledgement of a client's inputs, chunks and write requests. Counters travel as their low bits. */
typedef struct tl_input_ack {
  uint64_t received;        /* every input through this one has arrived */
  uint64_t backlog;         /* how many of the received inputs are not yet applied */
  uint64_t next_chunk;      /* the first chunk that is missing */
  uint64_t early_chunks;    /* a bit for each chunk after next_chunk that has arrived */
  uint32_t avatar_slot;     /* + 1; 0 if the avatar is not predicted */
  uint64_t avatar_age;      /* in ticks, of the keyframe that holds the avatar's present state */
  uint8_t avatar_kept;      /* as a tl_predicted_entry's `kept` */
  uint64_t handled;         /* the last write request that the host has dealt with */
  uint64_t handled_age;     /* how many ticks ago it did */
  const uint8_t *predicted; /* the list of entities to predict (prediction.h); a reader's points into the packet */
  size_t predicted_size;    /* 0 if there is none */
} tl_input_ack;

/* The checksum of the acknowledged keyframes in a run of slots. */
typedef struct tl_slot_checksum {
  uint32_t first, count, sum;
  bool is_last; /* the host has no slots after these */
} tl_slot_checksum;

typedef struct tl_head {
  int64_t sequence, tick;
  int64_t acknowledged; /* the host knows the fate of every packet through this one */
  bool has_near_tick;   /* the client has a packet of less than a quarter of a short tick's range ago */
  bool has_full_tick, has_report, has_input_ack, has_checksum;
  tl_slot_checksum checksum;
  tl_input_ack input_ack;
  tl_report report;
  uint32_t lagging;            /* a bit for each tier that is not complete through `tick` */
  uint32_t lags[TL_TIERS_MAX]; /* by how many ticks each of those tiers lags */
  tl_body body;
} tl_head;

/* Leaves the head's values as they are. */
void tl_head_write(tl_writer *writer, tl_head *head);

/* The sequence and the tick are completed to the nearest of those given. */
void tl_head_read(tl_reader *reader, int64_t near_sequence, int64_t near_tick, tl_head *head);

/* What the first bytes of a host's payload say, whether it is a whole packet or a fragment of one. */
typedef struct tl_payload_prefix {
  int64_t sequence;
  bool is_short; /* its head is a short one, which has records and nothing optional */
  bool is_fragment;
  unsigned index, last; /* of a fragment, whose data follows at TL_FRAGMENT_HEAD */
  int64_t tick;         /* of a whole packet */
} tl_payload_prefix;

TL_INLINE void tl_code_prefix(tl_coder c, tl_payload_prefix *prefix, int64_t near_sequence, int64_t near_tick) {
  prefix->sequence = tl_code_counter(c, prefix->sequence, TL_SEQUENCE_BITS, near_sequence);
  if ((prefix->is_short = tl_code_flag(c, prefix->is_short))) {
    prefix->tick = tl_code_counter(c, prefix->tick, TL_SHORT_TICK_BITS, near_tick);
  } else if ((prefix->is_fragment = tl_code_flag(c, prefix->is_fragment))) {
    prefix->index = (unsigned)tl_code_bits(c, prefix->index, 4);
    prefix->last = (unsigned)tl_code_bits(c, prefix->last, 4);
  } else {
    prefix->tick = tl_code_counter(c, prefix->tick, TL_TICK_BITS, near_tick);
  }
}

/* The number of a chunk of the reliable stream, in either direction. The chunk's data is the packet's tail. */
TL_INLINE int64_t tl_code_chunk_number(tl_coder c, int64_t number, int64_t near) {
  return tl_code_counter(c, number, TL_COUNTER_BITS, near);
}

/* A client's acknowledgement. Bit `sequence % TL_WINDOW` of `received` tells the fate of each packet in
 * (known, newest]. */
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

/* The size of the UDP payload that carries `size` bytes as a connection's datagram number `count`. */
static inline size_t tl_wire_size(size_t size, uint64_t count) {
  return 1 + tl_whole_bytes(tl_bit_length(count | 1)) + size + 16;
}
