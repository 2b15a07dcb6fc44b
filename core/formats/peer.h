/* Encodes and decodes the peer state format: characters as canonical JSON, in envelopes signed with Ed25519.
 *
 * Nothing here reads a clock or keeps state, so refusing old and replayed messages is the caller's job.
 * Text is UTF-8, with a NUL held as the bytes C0 80 so that it fits a C string; a stat's name may not have one.
 * Writers append to `out`, add no newline, and leave its contents as they were when they fail. */
#pragma once

#include "base/memory.h"
#include "tidelock/peer.h"

enum {
  TL_PEER_TEXT_MAX = 255,     /* bytes in an id, a name or a type */
  TL_PEER_STATS_MAX = 64,     /* in each of a character's two maps */
  TL_PEER_LINE_MAX = 1 << 16, /* bytes in a signed message */
  TL_PEER_SEED_SIZE = 32,
  TL_PEER_KEY_SIZE = 32,
  TL_PEER_SECRET_SIZE = 64,
  TL_PEER_SIGNATURE_SIZE = 64,
  TL_PEER_CHECKSUM_TEXT = 65,
};

#define TL_PEER_STATE_SYNC "state_sync"
#define TL_PEER_DISCOVERY "discovery"

/* Why a message cannot be written or read: each fault, and how an error describes it. */
#define TL_PEER_FAULTS(X)                                                                          \
  X(TL_PEER_OK, "no fault")                                                                        \
  X(TL_PEER_NO_MEMORY, "out of memory")                                                            \
  X(TL_PEER_TOO_LARGE, "a text is over 255 bytes, a map over 64 stats or the message over 64 KiB") \
  X(TL_PEER_TOO_DEEP, "the JSON nests too deeply")                                                 \
  X(TL_PEER_BAD_JSON, "the message or its payload is not JSON")                                    \
  X(TL_PEER_BAD_FIELD, "a member is missing, repeated or of the wrong type")                       \
  X(TL_PEER_BAD_TEXT, "a text is not UTF-8, or a stat's name holds a NUL")                         \
  X(TL_PEER_BAD_NUMBER, "a number is not finite")                                                  \
  X(TL_PEER_BAD_TIME, "a time is not RFC 3339")                                                    \
  X(TL_PEER_BAD_BASE64, "the payload, signature or key is not padded base64")                      \
  X(TL_PEER_UNSIGNED, "the message has no signature")                                              \
  X(TL_PEER_BAD_KEY_SIZE, "the public key is not 32 bytes")                                        \
  X(TL_PEER_WRONG_KEY, "the message carries another key than the one expected")                    \
  X(TL_PEER_BAD_SIGNATURE, "the signature does not match the message")                             \
  X(TL_PEER_WRONG_TYPE, "the message is not a state_sync")                                         \
  X(TL_PEER_EMPTY_ID, "characterId is empty")                                                      \
  X(TL_PEER_EMPTY_STATE, "currentState is empty")                                                  \
  X(TL_PEER_BAD_CHECKSUM, "the checksum does not match the state")

#define TL_PEER_FAULT_CONSTANT(name, cause) name,
typedef enum tl_peer_fault { TL_PEER_FAULTS(TL_PEER_FAULT_CONSTANT) } tl_peer_fault;

/* Such as "BAD_SIGNATURE". */
const char *tl_peer_fault_name(tl_peer_fault fault);

/* The format's years run from 0 to 9999, further than 64 bits of nanoseconds reach. */
typedef struct tl_peer_time {
  int64_t seconds; /* since 1970, UTC */
  int32_t nanoseconds;
  int32_t offset_minutes; /* east of UTC; changes only how it is written */
} tl_peer_time;

tl_peer_time tl_peer_time_from(int64_t unix_nanoseconds);
/* Saturates, so check a message's age before doing arithmetic with this. */
int64_t tl_peer_time_nanoseconds(tl_peer_time time);

typedef struct tl_peer_stats {
  const tl_stat *items;
  uint32_t count;
} tl_peer_stats;

/* A character's state. It borrows its pointers (NULL is empty text; stats in any order), so copy it to keep it. */
typedef struct tl_peer_state {
  const char *id, *animation, *state;
  float x, y;
  tl_peer_stats game_stats, romance_stats;
  tl_peer_time updated;
} tl_peer_state;

/* Conversions from and to the public form, which borrow its pointers. Neither carries the time over. */
tl_peer_state tl_peer_state_of(const tl_character *character);
tl_character tl_character_of(const tl_peer_state *state);

/* Checks all that the format demands (a stat named twice is BAD_FIELD), and makes one block of tl_peer_state_size
 * bytes, with sorted maps and no NULL text. Free it with tl_release. */
tl_peer_fault tl_peer_state_copy(tl_memory *memory, const tl_peer_state *state, tl_peer_state **copy);
size_t tl_peer_state_size(const tl_peer_state *state);

/* The checksum and the payload need sorted maps, as tl_peer_state_copy makes. The checksum is lower-case hex. */
tl_peer_fault tl_peer_state_checksum(tl_memory *memory, const tl_peer_state *state, char text[TL_PEER_CHECKSUM_TEXT]);
tl_peer_fault tl_peer_state_write(tl_memory *memory, const tl_peer_state *state, tl_bytes *out);

typedef struct tl_peer_keys {
  uint8_t public_key[TL_PEER_KEY_SIZE], secret[TL_PEER_SECRET_SIZE];
} tl_peer_keys;

/* False when libsodium cannot start. */
bool tl_peer_keys_from_seed(const uint8_t seed[TL_PEER_SEED_SIZE], tl_peer_keys *keys);

typedef struct tl_peer_envelope {
  const char *type, *from, *to; /* an empty or NULL `to` means everyone */
  const uint8_t *payload;       /* any bytes */
  size_t payload_size;
  tl_peer_time timestamp;
} tl_peer_envelope;

/* One block, with no NULL text and a NUL after the payload. Free it with tl_release. */
typedef struct tl_peer_message {
  tl_peer_envelope envelope;
  bool is_signed;
  uint8_t signature[TL_PEER_SIGNATURE_SIZE], public_key[TL_PEER_KEY_SIZE];
} tl_peer_message;

/* Writes a bare envelope, with no signature. */
tl_peer_fault tl_peer_envelope_write(tl_memory *memory, const tl_peer_envelope *envelope, tl_bytes *out);

/* Writes the envelope inside a wrapper that carries its signature and the public key. */
tl_peer_fault tl_peer_sign(tl_memory *memory, const tl_peer_envelope *envelope, const tl_peer_keys *keys,
                           tl_bytes *out);

/* Reads a wrapper or a bare envelope, and trusts nothing: look up the key pinned to `from`, then verify.
 * Many lines parse to one message, so tell replays by signature or time, never by the line's bytes. */
tl_peer_fault tl_peer_parse(tl_memory *memory, const uint8_t *line, size_t size, tl_peer_message **message);
tl_peer_fault tl_peer_verify(tl_memory *memory, const tl_peer_message *message, const uint8_t pinned[TL_PEER_KEY_SIZE]);

/* Reads the payload of a state_sync. Checks the type and the checksum, and gives a block as tl_peer_state_copy does. */
tl_peer_fault tl_peer_state_open(tl_memory *memory, const tl_peer_envelope *envelope, tl_peer_state **state);

/* The payload of a bare envelope of type TL_PEER_DISCOVERY. */
typedef struct tl_peer_discovery {
  char network_id[TL_PEER_TEXT_MAX + 1], peer_id[TL_PEER_TEXT_MAX + 1];
  uint16_t tcp_port;
} tl_peer_discovery;

tl_peer_fault tl_peer_discovery_write(tl_memory *memory, const tl_peer_discovery *discovery, tl_bytes *out);
tl_peer_fault tl_peer_discovery_open(const tl_peer_envelope *envelope, tl_peer_discovery *discovery);
