/* Reads and writes the values of the peer format in its canonical JSON: strings, numbers, RFC 3339 times and base64.
 * A reader or writer keeps its first fault, so a run of calls needs one check. */
#pragma once

#include "formats/json_writer.h"
#include "formats/peer.h"

enum { TL_PEER_TIME_TEXT = 96 };

typedef char tl_peer_text[TL_PEER_TEXT_MAX + 1];

static inline void tl_peer_set_fault(tl_peer_fault *fault, tl_peer_fault cause) {
  if (!*fault) *fault = cause;
}

static inline const char *tl_peer_text_or_empty(const char *text) { return text ? text : ""; }

/* Checks the length and the UTF-8. With `may_hold_nul`, TL_JSON_HELD_NUL is allowed. */
tl_peer_fault tl_peer_text_check(const char *text, bool may_hold_nul);

bool tl_peer_time_is_valid(tl_peer_time time);
void tl_peer_time_format(tl_peer_time time, char text[TL_PEER_TIME_TEXT]);
bool tl_peer_time_parse(const char *text, tl_peer_time *time);

/* A JSON writer that also enforces the format's limits. `before` is as in json_writer.h. */
typedef struct tl_peer_writer {
  tl_json_writer json;
  uint32_t start; /* where this message begins in the output */
  tl_peer_fault fault;
} tl_peer_writer;

static inline tl_peer_writer tl_peer_writer_begin(tl_memory *memory, tl_bytes *out) {
  return (tl_peer_writer){{memory, out, false}, out->count, TL_PEER_OK};
}
void tl_peer_put(tl_peer_writer *writer, const char *raw);
void tl_peer_put_text(tl_peer_writer *writer, const char *before, const char *text);
void tl_peer_put_number(tl_peer_writer *writer, const char *before, double value, bool is_single);
void tl_peer_put_time(tl_peer_writer *writer, const char *before, tl_peer_time time);
void tl_peer_put_base64(tl_peer_writer *writer, const char *before, const uint8_t *bytes, size_t size);

/* After a fault, removes what was written. */
tl_peer_fault tl_peer_writer_end(tl_peer_writer *writer);

/* After a fault, the reading functions give NULL, zero or empty text. */
json_t *tl_peer_load(tl_peer_fault *fault, const uint8_t *bytes, size_t size);
json_t *tl_peer_get_field(tl_peer_fault *fault, const json_t *object, const char *key, json_type type);
void tl_peer_get_text(tl_peer_fault *fault, const json_t *object, const char *key, tl_peer_text text);
float tl_peer_get_single(tl_peer_fault *fault, const json_t *object, const char *key);
tl_peer_time tl_peer_get_time(tl_peer_fault *fault, const json_t *object, const char *key);

/* Returns the size. More than `room` bytes is the fault `too_long`. */
size_t tl_peer_get_base64(tl_peer_fault *fault, const json_t *object, const char *key, uint8_t *bytes, size_t room,
                          tl_peer_fault too_long);
