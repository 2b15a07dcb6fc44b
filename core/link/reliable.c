#include "link/reliable.h"

bool tl_sender_begin(tl_memory *memory, tl_sender *sender, tl_message type, size_t most, tl_writer *writer) {
  if (!tl_reserve(memory, &sender->bytes, sender->bytes.count + TL_RELIABLE_SIZE_BYTES + 1 + most + TL_WRITER_SLACK))
    return false;
  *writer = (tl_writer){.bytes = sender->bytes.items + sender->bytes.count + TL_RELIABLE_SIZE_BYTES};
  tl_code_message_type(TL_WRITING(writer), type);
  return true;
}

void tl_sender_finish(tl_sender *sender, const tl_writer *writer) {
  uint32_t size = (uint32_t)tl_whole_bytes(writer->bits);
  TL_ASSERT(sender->bytes.count + TL_RELIABLE_SIZE_BYTES + size <= sender->bytes.capacity);
  tl_store_le(writer->bytes - TL_RELIABLE_SIZE_BYTES, size, TL_RELIABLE_SIZE_BYTES);
  sender->bytes.count += TL_RELIABLE_SIZE_BYTES + size;
}

bool tl_sender_add(tl_memory *memory, tl_sender *sender, const uint8_t *message, size_t size) {
  return tl_message_append(memory, &sender->bytes, TL_RELIABLE_SIZE_BYTES, message, size);
}

bool tl_sender_add_part(tl_memory *memory, tl_sender *sender, tl_substream substream, const tl_blob *message,
                        uint32_t *added, size_t most) {
  TL_ASSERT(*added < message->size);
  size_t left = message->size - *added;
  size_t size = tl_message_needs_parts(left, most) ? (size_t)tl_max((int64_t)most, TL_PART_BYTES_MIN) : left;
  if (size == message->size) {
    if (!tl_sender_add(memory, sender, message->bytes, size)) return false;
  } else {
    tl_writer writer;
    if (!tl_sender_begin(memory, sender, TL_MESSAGE_PART, 1 + size, &writer)) return false;
    tl_code_part_head(TL_WRITING(&writer), &(tl_part_head){substream, size == left});
    tl_put_tail(&writer, message->bytes + *added, size);
    tl_sender_finish(sender, &writer);
  }
  *added += (uint32_t)size;
  return true;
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
  TL_ASSERT(sender->cut <= tl_sender_end(sender));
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

uint16_t tl_sender_write(tl_sender *sender, tl_chunk *chunk, int64_t sequence, tl_writer *writer) {
  const tl_ring *chunks = &sender->chunks;
  uint64_t index = (uint64_t)(chunk - (tl_chunk *)chunks->items);
  uint64_t number = chunks->head + ((index - chunks->head) & (chunks->capacity - 1));
  TL_ASSERT(number < chunks->tail && chunk->offset >= sender->delivered);
  tl_code_chunk_number(TL_WRITING(writer), (int64_t)number, 0);
  tl_put_tail(writer, sender->bytes.items + (chunk->offset - sender->delivered), chunk->size);
  chunk->sequence = sequence;
  chunk->state = TL_CHUNK_IN_FLIGHT;
  return (uint16_t)number;
}

static void drop_delivered(tl_sender *sender) {
  tl_ring *chunks = &sender->chunks;
  size_t size = 0;
  for (; chunks->head != chunks->tail && tl_ring_at(chunks, tl_chunk, chunks->head)->state == TL_CHUNK_DELIVERED;
       chunks->head++)
    size += tl_ring_at(chunks, tl_chunk, chunks->head)->size;
  tl_drop_front(&sender->bytes, size);
  sender->delivered += size;
  TL_ASSERT(sender->delivered <= sender->cut);
}

void tl_sender_resolve(tl_sender *sender, uint16_t number, int64_t sequence, bool was_received) {
  uint64_t at = sender->chunks.head + (uint16_t)(number - sender->chunks.head);
  if (at >= sender->chunks.tail) return;
  tl_chunk *chunk = tl_ring_at(&sender->chunks, tl_chunk, at);
  if (was_received)
    chunk->state = TL_CHUNK_DELIVERED;
  else if (chunk->state == TL_CHUNK_IN_FLIGHT && chunk->sequence == sequence)
    chunk->state = TL_CHUNK_WAITING;
  drop_delivered(sender);
}

void tl_sender_acknowledge(tl_sender *sender, uint64_t next_low_bits, uint64_t early) {
  int64_t next = tl_expand(next_low_bits, TL_COUNTER_BITS, (int64_t)sender->chunks.head);
  for (uint64_t at = sender->chunks.head; at != sender->chunks.tail; at++) {
    int64_t ahead = (int64_t)at - next;
    if (ahead < 0 || (ahead > 0 && ahead <= 64 && early >> (ahead - 1) & 1))
      tl_ring_at(&sender->chunks, tl_chunk, at)->state = TL_CHUNK_DELIVERED;
  }
  drop_delivered(sender);
}

void tl_sender_expire(tl_sender *sender, int64_t before) {
  for (uint64_t at = sender->chunks.head; at != sender->chunks.tail; at++) {
    tl_chunk *chunk = tl_ring_at(&sender->chunks, tl_chunk, at);
    if (chunk->state == TL_CHUNK_IN_FLIGHT && chunk->sequence < before) chunk->state = TL_CHUNK_WAITING;
  }
}

void tl_sender_destroy(tl_sender *sender) {
  tl_release_all(sender->bytes.items, sender->chunks.items);
  tl_blob_release(sender->value);
}

bool tl_receiver_read(tl_memory *memory, tl_receiver *receiver, tl_reader *packet) {
  int64_t number = tl_code_chunk_number(TL_READING(packet), 0, receiver->next_chunk);
  tl_reader data = tl_tail_of(packet);
  if (!data.size || number >= receiver->next_chunk + TL_CHUNK_WINDOW) return false;
  if (number < receiver->next_chunk || receiver->early[number % TL_CHUNK_WINDOW]) return true;
  size_t waiting = data.size;
  for (size_t i = 0; i < TL_CHUNK_WINDOW; i++) waiting += tl_blob_size(receiver->early[i]);
  tl_blob **chunk = &receiver->early[number % TL_CHUNK_WINDOW];
  if (!tl_reserve(memory, &receiver->bytes, receiver->bytes.count + waiting) ||
      !tl_blob_create(memory, data.bytes, data.size, chunk))
    return false;
  for (; *(chunk = &receiver->early[receiver->next_chunk % TL_CHUNK_WINDOW]); receiver->next_chunk++) {
    TL_ASSERT(receiver->bytes.count + (*chunk)->size <= receiver->bytes.capacity);
    tl_append(memory, &receiver->bytes, (*chunk)->bytes, (*chunk)->size);
    tl_blob_assign(chunk, NULL);
  }
  return true;
}

uint64_t tl_receiver_early(const tl_receiver *receiver) {
  uint64_t early = 0;
  for (int64_t ahead = 1; ahead < TL_CHUNK_WINDOW; ahead++)
    early |= (uint64_t)(receiver->early[(receiver->next_chunk + ahead) % TL_CHUNK_WINDOW] != NULL) << (ahead - 1);
  return early;
}

bool tl_receiver_peek(const tl_receiver *receiver, tl_reader *message) {
  uint32_t left = receiver->bytes.count - receiver->dropped;
  if (left < TL_RELIABLE_SIZE_BYTES) return false;
  const uint8_t *start = receiver->bytes.items + receiver->dropped;
  size_t size = (size_t)tl_load_le(start, TL_RELIABLE_SIZE_BYTES);
  bool too_large = size > TL_MESSAGE_BYTES_MAX;
  *message = (tl_reader){.bytes = start + TL_RELIABLE_SIZE_BYTES, .size = too_large ? 0 : size, .failed = too_large};
  return message->size <= left - TL_RELIABLE_SIZE_BYTES;
}

void tl_receiver_drop(tl_receiver *receiver, const tl_reader *message) {
  receiver->dropped += (uint32_t)(TL_RELIABLE_SIZE_BYTES + message->size);
  TL_ASSERT(receiver->dropped <= receiver->bytes.count);
  if (receiver->dropped < receiver->bytes.count / 2) return;
  tl_drop_front(&receiver->bytes, receiver->dropped);
  receiver->dropped = 0;
}

bool tl_receiver_take_part(tl_memory *memory, tl_receiver *receiver, tl_reader *part, tl_reader *whole) {
  tl_part_head head = {0};
  tl_code_part_head(TL_READING(part), &head);
  *whole = (tl_reader){0};
  if (part->failed || head.substream >= TL_SUBSTREAMS) return !part->failed;
  tl_bytes *parts = &receiver->parts[head.substream];
  tl_reader data = tl_tail_of(part);
  if (!data.size || parts->count + data.size > TL_MESSAGE_BYTES_MAX || !tl_append(memory, parts, data.bytes, data.size))
    return false;
  *whole = (tl_reader){.bytes = parts->items, .size = head.is_last ? parts->count : 0};
  if (head.is_last) parts->count = 0;
  return true;
}

void tl_receiver_destroy(tl_receiver *receiver) {
  for (size_t substream = 0; substream < TL_SUBSTREAMS; substream++) tl_release(receiver->parts[substream].items);
  tl_release(receiver->bytes.items);
  for (size_t i = 0; i < TL_CHUNK_WINDOW; i++) tl_blob_release(receiver->early[i]);
}
