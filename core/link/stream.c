#include "link/stream.h"

enum { SIZE_BYTES = 4, CHUNK_NUMBER_BITS = 16 };

bool tl_sender_begin(tl_memory *memory, tl_sender *sender, tl_message type, size_t most, tl_writer *writer) {
  if (!tl_reserve(memory, &sender->bytes, sender->bytes.count + SIZE_BYTES + 1 + most + TL_WRITER_SLACK)) return false;
  *writer = (tl_writer){.bytes = sender->bytes.items + sender->bytes.count + SIZE_BYTES};
  tl_put(writer, type, 8);
  return true;
}

void tl_sender_finish(tl_sender *sender, const tl_writer *writer) {
  uint32_t size = (uint32_t)tl_whole_bytes(writer->bits);
  memcpy(writer->bytes - SIZE_BYTES, &size, SIZE_BYTES);
  sender->bytes.count += SIZE_BYTES + size;
}

static tl_chunk *first_waiting(const tl_ring *chunks) {
  for (uint64_t at = chunks->head; at != chunks->tail; at++)
    if (tl_ring_at(chunks, tl_chunk, at)->state == TL_CHUNK_WAITING) return tl_ring_at(chunks, tl_chunk, at);
  return NULL;
}

bool tl_sender_has_work(const tl_sender *sender) {
  const tl_ring *chunks = &sender->chunks;
  return (sender->cut < tl_sender_end(sender) && chunks->tail - chunks->head < TL_CHUNK_WINDOW) ||
         first_waiting(chunks);
}

tl_chunk *tl_sender_next(tl_memory *memory, tl_sender *sender, size_t most) {
  tl_ring *chunks = &sender->chunks;
  tl_chunk *waiting = first_waiting(chunks);
  if (waiting) return waiting;
  uint64_t uncut = tl_sender_end(sender) - sender->cut;
  if (!uncut || !most || chunks->tail - chunks->head == TL_CHUNK_WINDOW ||
      !tl_ring_reserve(memory, chunks, tl_chunk, 1))
    return NULL;
  tl_chunk *chunk = tl_ring_at(chunks, tl_chunk, chunks->tail++);
  *chunk = (tl_chunk){.offset = sender->cut,
                      .size = (uint32_t)tl_min(tl_min((int64_t)uncut, (int64_t)most), TL_CHUNK_BYTES_MAX)};
  sender->cut += chunk->size;
  return chunk;
}

void tl_sender_write(tl_sender *sender, tl_chunk *chunk, int64_t sequence, tl_writer *writer) {
  const tl_ring *chunks = &sender->chunks;
  uint64_t index = (uint64_t)(chunk - (tl_chunk *)chunks->items);
  tl_put(writer, chunks->head + ((index - chunks->head) & (chunks->capacity - 1)), CHUNK_NUMBER_BITS);
  size_t start = tl_whole_bytes(writer->bits);
  memcpy(writer->bytes + start, sender->bytes.items + (chunk->offset - sender->delivered), chunk->size);
  writer->bits = 8 * (start + chunk->size);
  chunk->sequence = sequence;
  chunk->state = TL_CHUNK_FLYING;
}

void tl_sender_resolve(tl_sender *sender, int64_t sequence, bool was_received) {
  tl_ring *chunks = &sender->chunks;
  size_t delivered = 0;
  for (uint64_t at = chunks->head; at != chunks->tail; at++) {
    tl_chunk *chunk = tl_ring_at(chunks, tl_chunk, at);
    if (chunk->state == TL_CHUNK_FLYING && chunk->sequence == sequence)
      chunk->state = was_received ? TL_CHUNK_DELIVERED : TL_CHUNK_WAITING;
    if (at == chunks->head && chunk->state == TL_CHUNK_DELIVERED) delivered += chunk->size, chunks->head++;
  }
  tl_drop_front(&sender->bytes, delivered);
  sender->delivered += delivered;
}

void tl_sender_destroy(tl_memory *memory, tl_sender *sender) {
  tl_release(memory, sender->bytes.items);
  tl_release(memory, sender->chunks.items);
}

bool tl_receiver_read(tl_memory *memory, tl_receiver *receiver, tl_reader *packet) {
  int64_t number = tl_expand(tl_take(packet, CHUNK_NUMBER_BITS), CHUNK_NUMBER_BITS, receiver->next_chunk);
  size_t start = tl_whole_bytes(packet->bits);
  if (start >= packet->size || number < receiver->next_chunk || number >= receiver->next_chunk + TL_CHUNK_WINDOW)
    return false;
  size_t size = packet->size - start, waiting = size;
  for (size_t i = 0; i < TL_CHUNK_WINDOW; i++) waiting += tl_blob_size(receiver->early[i]);
  tl_blob **chunk = &receiver->early[number % TL_CHUNK_WINDOW];
  if (*chunk || !tl_reserve(memory, &receiver->bytes, receiver->bytes.count + waiting) ||
      !tl_blob_create(memory, packet->bytes + start, size, chunk))
    return false;
  for (; *(chunk = &receiver->early[receiver->next_chunk % TL_CHUNK_WINDOW]); receiver->next_chunk++) {
    tl_append(memory, &receiver->bytes, (*chunk)->bytes, (*chunk)->size);
    tl_blob_assign(memory, chunk, NULL);
  }
  return true;
}

bool tl_receiver_peek(const tl_receiver *receiver, tl_reader *message) {
  uint32_t size;
  if (receiver->bytes.count < SIZE_BYTES) return false;
  memcpy(&size, receiver->bytes.items, SIZE_BYTES);
  bool too_large = size > TL_MESSAGE_BYTES_MAX;
  *message =
      (tl_reader){.bytes = receiver->bytes.items + SIZE_BYTES, .size = too_large ? 0 : size, .failed = too_large};
  return message->size <= receiver->bytes.count - SIZE_BYTES;
}

void tl_receiver_drop(tl_receiver *receiver, const tl_reader *message) {
  tl_drop_front(&receiver->bytes, SIZE_BYTES + message->size);
}

void tl_receiver_destroy(tl_memory *memory, tl_receiver *receiver) {
  tl_release(memory, receiver->bytes.items);
  for (size_t i = 0; i < TL_CHUNK_WINDOW; i++) tl_blob_release(memory, receiver->early[i]);
}
