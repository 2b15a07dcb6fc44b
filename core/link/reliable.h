/* Reliable, ordered messages over unreliable packets, in either direction. The messages, each behind its size, form a
 * stream of bytes. The sender cuts the stream into numbered chunks and resends those that are lost, and the receiver
 * puts them back in order. */
#pragma once

#include "base/memory.h"
#include "protocol/messages.h"

enum {
  TL_CHUNK_WINDOW = 64,
  TL_CHUNK_BYTES_MAX = TL_PAYLOAD_MAX - TL_HEAD_BYTES_MAX - 4,
  TL_PART_BYTES_MIN = 256,
  TL_MESSAGE_BYTES_MAX = 1 << 21
};

typedef struct tl_chunk {
  uint64_t offset;
  int64_t sequence; /* of the packet that carries it */
  uint32_t size;
  enum { TL_CHUNK_WAITING, TL_CHUNK_IN_FLIGHT, TL_CHUNK_DELIVERED } state;
} tl_chunk;

/* A large message is added in parts, so that messages of the other substream can go between them. */
typedef enum tl_substream { TL_SUBSTREAM_EVENTS, TL_SUBSTREAM_VALUES, TL_SUBSTREAMS } tl_substream;

typedef struct tl_sender {
  tl_bytes bytes;     /* the stream from `delivered` on */
  uint64_t delivered; /* the offset in the stream before which everything is acknowledged */
  uint64_t cut;       /* the offset before which everything is in chunks */
  tl_ring chunks;
  tl_blob *value; /* the message of a large value, while its parts are being added */
  uint32_t value_added, value_slot;
} tl_sender;

static inline uint64_t tl_sender_end(const tl_sender *sender) { return sender->delivered + sender->bytes.count; }

/* Gives a writer with room for a message of `most` bytes, to be passed to tl_sender_finish. */
bool tl_sender_begin(tl_memory *memory, tl_sender *sender, tl_message type, size_t most, tl_writer *writer);
void tl_sender_finish(tl_sender *sender, const tl_writer *writer);

/* Adds a whole message, whose first byte is its type. */
bool tl_sender_add(tl_memory *memory, tl_sender *sender, const uint8_t *message, size_t size);

/* Adds about `most` bytes of a message from offset `added`, and advances `added`. A message that fits goes whole. */
bool tl_sender_add_part(tl_memory *memory, tl_sender *sender, tl_substream substream, const tl_blob *message,
                        uint32_t *added, size_t most);

static inline bool tl_message_needs_parts(size_t size, size_t most) { return size > most + TL_PART_BYTES_MIN; }

bool tl_sender_has_work(const tl_sender *sender);

/* The next chunk to send, cutting one of up to `most` bytes if none waits; NULL if there is none or no room. */
tl_chunk *tl_sender_next(tl_memory *memory, tl_sender *sender, size_t most);

/* Writes a chunk as the tail of packet `sequence`, and returns the low bits of its number. A client's packets have no
 * sequence, so it passes the time in ms. */
uint16_t tl_sender_write(tl_sender *sender, tl_chunk *chunk, int64_t sequence, tl_writer *writer);

/* For a host: that packet was acknowledged, or is lost. A chunk is delivered by any of its copies, as the client sees
 * it, and is resent if the last one is lost. */
void tl_sender_resolve(tl_sender *sender, uint16_t number, int64_t sequence, bool was_received);

/* For a client, whose packets have no sequence number. The host names the next chunk that it lacks, and gives a bit for
 * each later one that it has. */
void tl_sender_acknowledge(tl_sender *sender, uint64_t next_low_bits, uint64_t early);

/* For a client: chunks that were written before that time must be resent. */
void tl_sender_expire(tl_sender *sender, int64_t before);
void tl_sender_destroy(tl_sender *sender);

typedef struct tl_receiver {
  tl_bytes bytes;
  /* Bytes at the front that have been read. They are removed once they are half, so that small messages cost little. */
  uint32_t dropped;
  int64_t next_chunk;
  tl_blob *early[TL_CHUNK_WINDOW]; /* chunks that came out of order */
  tl_bytes parts[TL_SUBSTREAMS];
} tl_receiver;

/* Takes in the chunk that fills the rest of a packet. False if malformed or out of memory. */
bool tl_receiver_read(tl_memory *memory, tl_receiver *receiver, tl_reader *packet);

/* A bit for each chunk after the next that has come already. */
uint64_t tl_receiver_early(const tl_receiver *receiver);

/* The oldest whole message, to be dropped after use. One past the size limit comes as a failed reader. */
bool tl_receiver_peek(const tl_receiver *receiver, tl_reader *message);
void tl_receiver_drop(tl_receiver *receiver, const tl_reader *message);

/* Reads a TL_MESSAGE_PART, after its type. After the last part, `whole` has the message, which lasts until the next
 * part. The parts of an unknown substream are skipped. */
bool tl_receiver_take_part(tl_memory *memory, tl_receiver *receiver, tl_reader *part, tl_reader *whole);
void tl_receiver_destroy(tl_receiver *receiver);
