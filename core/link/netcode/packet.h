/* Encrypts and decrypts the packets of the netcode 1.02 standard, which Tidelock uses over UDP. Every packet but the
 * connection request is a prefix byte, a sequence number that is also the nonce, and the encrypted body. Nothing in
 * this folder does I/O. */
#pragma once

#include "link/netcode/address.h"
#include "protocol/stream.h"

#define TL_NETCODE_VERSION "NETCODE 1.02"
#define TL_NETCODE_PROTOCOL_ID 0x4B434F4C45444954U /* "TIDELOCK" */
#define TL_NETCODE_RESEND_SECONDS 0.1
#define TL_NETCODE_KEEP_ALIVE_SECONDS 0.5

enum {
  TL_MAC_BYTES = 16,
  TL_CHALLENGE_BYTES = 308,
  TL_DATAGRAM_MAX = 1 + 8 + TL_PAYLOAD_MAX + TL_MAC_BYTES,
  TL_REPLAY_WINDOW = 1024,
  TL_DISCONNECT_COPIES = 5 /* a disconnect packet is not acknowledged, so it is sent this many times */
};

/* A Tidelock host's challenge sequences end in the bytes "TL". A standard client echoes them unread. Ours learns that
 * it may go beyond the standard. */
#define TL_FIRST_CHALLENGE ((uint64_t)0x4C54 << 48)

/* A response to such a challenge may go on with a ticket and a state id. Whatever follows those is ignored. */
enum {
  TL_RESPONSE_STATE_AT = TL_CHALLENGE_BYTES + TL_TICKET_BYTES,
  TL_TICKETED_RESPONSE_BYTES = TL_RESPONSE_STATE_AT + TL_STATE_ID_BYTES
};

/* Such a host's keep-alive has flags in place of the client index. None is ever set for a standard client. */
enum { TL_KEEP_ALIVE_RESUMED = 1 };

/* A path challenge is short, so that it is no larger than the acknowledgement that it answers. The response repeats it,
 * and adds a byte of flags. A client's keep-alive starts with the same flags. */
enum { TL_PATH_CHALLENGE_BYTES = 6, TL_PATH_RESPONSE_BYTES = TL_PATH_CHALLENGE_BYTES + 1 };
enum { TL_CLIENT_CUT_OFF = 1 /* it has heard nothing for longer than the host is ever silent */ };

/* A Tidelock client's sequences start at random above this. A standard client's start at 0. */
#define TL_CLIENT_SEQUENCE_MIN TL_BIT(40)

typedef enum tl_netcode_type {
  TL_NETCODE_REQUEST,
  TL_NETCODE_DENIED,
  TL_NETCODE_CHALLENGE,
  TL_NETCODE_RESPONSE,
  TL_NETCODE_KEEP_ALIVE,
  TL_NETCODE_PAYLOAD,
  TL_NETCODE_DISCONNECT,
  TL_NETCODE_PATH_CHALLENGE, /* these two are not in the standard, which says to ignore them */
  TL_NETCODE_PATH_RESPONSE
} tl_netcode_type;

/* How far a client's connection has come. */
typedef enum tl_stage { TL_REQUESTING, TL_RESPONDING, TL_ESTABLISHED, TL_ENDED } tl_stage;

/* What became of a datagram or a token. */
typedef enum tl_netcode_result {
  TL_ACCEPTED,
  TL_MALFORMED,
  TL_FORGED,
  TL_REPLAYED,
  TL_EXPIRED,
  TL_STALE,  /* the token is older than the listener */
  TL_EARLY,  /* the token's time of issue is still to come */
  TL_DENIED, /* there is no room for the client */
  TL_LIMITED /* the client is over its packet rate */
} tl_netcode_result;

/* The recent sequence numbers that have been received, so that a replayed packet can be dropped. */
typedef struct tl_replay_window {
  uint64_t next; /* one past the highest sequence received */
  uint64_t seen[TL_REPLAY_WINDOW / 64];
} tl_replay_window;

/* A decrypted packet. */
typedef struct tl_netcode_packet {
  tl_netcode_type type;
  uint64_t sequence;
  size_t size;
  uint8_t bytes[TL_PAYLOAD_MAX];
} tl_netcode_packet;

void tl_netcode_nonce(uint64_t sequence, uint8_t nonce[12]);

/* Encrypts a body into a datagram, and returns the datagram's size. */
size_t tl_netcode_seal(tl_netcode_type type, uint64_t sequence, const uint8_t key[TL_KEY_BYTES], const uint8_t *bytes,
                       size_t size, uint8_t datagram[TL_DATAGRAM_MAX]);

/* Checks and decrypts a datagram. With no key, as for an unknown sender, it only tells malformed from forged. Even of a
 * forged one it gives the type and the sequence. */
tl_netcode_result tl_netcode_decrypt(const uint8_t *datagram, size_t size, const uint8_t key[TL_KEY_BYTES],
                                     tl_netcode_packet *packet);

/* Notes an authentic packet's sequence. False if it was seen before, or is too old to tell. */
bool tl_replay_take(tl_replay_window *replay, uint64_t sequence);

/* Does both. The standard checks no packet of the handshake for replays. */
tl_netcode_result tl_netcode_open(const uint8_t *datagram, size_t size, const uint8_t key[TL_KEY_BYTES],
                                  tl_replay_window *replay, tl_netcode_packet *packet);
