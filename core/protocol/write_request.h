/* What a client asks of the host, and the host's answer. docs/authority.md has the layouts. */
#pragma once

#include "protocol/packet.h"

typedef enum tl_verb {
  TL_VERB_SET,
  TL_VERB_SPAWN,
  TL_VERB_DESPAWN,
  TL_VERB_TAKE,
  TL_VERB_GIVE,
  TL_VERB_SNAPSHOT,
  TL_VERBS
} tl_verb;

typedef enum tl_answer {
  TL_ANSWER_DONE,
  TL_ANSWER_CLAMPED,
  TL_ANSWER_CONFLICT,
  TL_ANSWER_STALE,
  TL_ANSWER_UNKNOWN_ACTOR,
  /* An honest client can earn those above by bad luck alone; those below count toward a kick. */
  TL_ANSWER_INVALID_OWNERSHIP,
  TL_ANSWER_INVALID_STATE,
  TL_ANSWER_RATE_LIMITED,
  TL_ANSWERS
} tl_answer;

extern const char *const tl_answer_codes[TL_ANSWERS];

enum { TL_REQUEST_HEAD_BYTES_MAX = 64, TL_REQUESTS_MAX = 4096 };

typedef struct tl_write_request {
  tl_verb verb;
  int64_t sequence;
  tl_id id;
  int64_t date; /* the host's time when it was given, as the client reckons it, in 16ths of a tick */
  int64_t seen; /* the tick of the client's newest keyframe of the entity */
} tl_write_request;

/* With the message's type before it, and padded to a byte. A set's or spawn's packed fields follow. */
void tl_write_request_write(tl_writer *writer, const tl_write_request *request);
void tl_write_request_read(tl_reader *reader, int64_t near_sequence, int64_t near_tick, tl_write_request *request);
