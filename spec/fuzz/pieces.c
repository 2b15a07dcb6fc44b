#define _GNU_SOURCE  // NOLINT: the name is the C library's
#include <string.h>

#include "fuzz.h"

static const uint8_t mark[] = {0xF5, 0x7A, 0xC3};

bool next_piece(pieces *input) {
  free(input->body);
  input->body = NULL;
  if (input->at == input->end) return false;
  input->verb = *input->at++;
  const uint8_t *end = memmem(input->at, (size_t)(input->end - input->at), mark, sizeof mark);
  input->size = (size_t)((end ? end : input->end) - input->at);
  CHECK(input->body = malloc(input->size));  // NOLINT(clang-analyzer-optin.portability.UnixAPI): none is to be read
  memcpy(input->body, input->at, input->size);
  input->at = end ? end + sizeof mark : input->end;
  return true;
}

uint64_t piece_word(const pieces *piece, size_t at, size_t size) {
  uint64_t word = 0;
  for (size_t i = 0; i < size && at + i < piece->size; i++) word |= (uint64_t)piece->body[at + i] << 8 * i;
  return word;
}

void sow_piece(unsigned verb, const void *body, size_t size) {
  sow_bytes(&(uint8_t){(uint8_t)verb}, 1);
  sow_bytes(body, size);
  sow_bytes(mark, sizeof mark);
}

void sow_text(unsigned verb, const char *text) { sow_piece(verb, text, strlen(text)); }
