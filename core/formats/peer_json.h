/* The JSON under the peer format. A writer or reader keeps its first fault, so a run of calls is checked once. */
#pragma once

#include <jansson.h>

#include "formats/peer.h"

/* peer_text.c */
#define TL_PEER_HELD_NUL "\xC0\x80"
typedef char tl_peer_text[TL_PEER_TEXT_MAX + 1];
static inline const char *tl_peer_text_or_empty(const char *text) { return text ? text : ""; }
tl_peer_fault tl_peer_text_check(const char *text, bool may_hold_nul);

/* Copies the text to `*room`, and moves that past it. */
const char *tl_peer_text_pack(char **room, const char *text);

/* peer_number.c: the shortest form of a finite number. */
enum { TL_PEER_NUMBER_TEXT = 48 };
void tl_peer_number_format(double value, bool is_single, char text[TL_PEER_NUMBER_TEXT]);

/* peer_time.c */
enum { TL_PEER_TIME_TEXT = 96 };
bool tl_peer_time_is_valid(tl_peer_time time);
void tl_peer_time_format(tl_peer_time time, char text[TL_PEER_TIME_TEXT]);
bool tl_peer_time_parse(const char *text, tl_peer_time *time);

/* peer_character.c */
tl_peer_fault tl_peer_state_check(const tl_peer_state *state);

/* peer_writer.c. `before` is written as it stands: the punctuation and key that lead up to the value. */
typedef struct tl_peer_writer {
  tl_memory *memory;
  tl_bytes *out;
  uint32_t start;
  tl_peer_fault fault;
} tl_peer_writer;

static inline tl_peer_writer tl_peer_writer_begin(tl_memory *memory, tl_bytes *out) {
  return (tl_peer_writer){memory, out, out->count, TL_PEER_SOUND};
}
void tl_peer_put(tl_peer_writer *writer, const char *raw);
void tl_peer_put_text(tl_peer_writer *writer, const char *before, const char *text);
void tl_peer_put_number(tl_peer_writer *writer, const char *before, double value, bool is_single);
void tl_peer_put_time(tl_peer_writer *writer, const char *before, tl_peer_time time);
void tl_peer_put_base64(tl_peer_writer *writer, const char *before, const uint8_t *bytes, size_t size);

/* After a fault, takes back what was written. */
tl_peer_fault tl_peer_writer_end(tl_peer_writer *writer);

/* peer_reader.c. After a fault these give NULL, zero or empty text. */
static inline void tl_peer_blame(tl_peer_fault *fault, tl_peer_fault cause) {
  if (!*fault) *fault = cause;
}
json_t *tl_peer_load(tl_peer_fault *fault, const uint8_t *bytes, size_t size);
json_t *tl_peer_get_field(tl_peer_fault *fault, const json_t *object, const char *key, json_type type);
void tl_peer_get_text(tl_peer_fault *fault, const json_t *object, const char *key, tl_peer_text text);
float tl_peer_get_single(tl_peer_fault *fault, const json_t *object, const char *key);
tl_peer_time tl_peer_get_time(tl_peer_fault *fault, const json_t *object, const char *key);

/* Returns the size. More than `room` bytes is the fault `too_long`. */
size_t tl_peer_get_base64(tl_peer_fault *fault, const json_t *object, const char *key, uint8_t *bytes, size_t room,
                          tl_peer_fault too_long);
