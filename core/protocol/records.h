/* The layout of a packet's records: which slot each one is for, and whether it updates, adds or removes the entity.
 * The keyframes inside records are in keyframe_codec.h. All is inline, as it runs once for every record. */
#pragma once

#include "protocol/ids.h"
#include "protocol/packet.h"

/* A record starts with the bit 1 if it is a plain difference, with 01 if it lists changes, and otherwise with 001, one
 * of these in two bits, and an age. A brief record both enters and leaves. */
typedef enum tl_special { TL_RECORD_LATE, TL_RECORD_ENTER, TL_RECORD_LEAVE, TL_RECORD_BRIEF } tl_special;

enum { TL_SPECIAL_BITS = 5, TL_SKIP_BITS = 3 };

/* How a body gives the number of slots that are skipped before each record. */
typedef struct tl_addressing {
  bool is_dense;  /* each skipped slot takes TL_SKIP_BITS zero bits, which begin no record */
  unsigned order; /* otherwise the gap is number(order) */
} tl_addressing;

TL_INLINE tl_addressing tl_code_addressing(tl_coder c, tl_addressing addressing) {
  addressing.is_dense = tl_code_flag(c, addressing.is_dense);
  if (!addressing.is_dense) addressing.order = (unsigned)tl_code_number(c, addressing.order, 1, 24);
  return addressing;
}

TL_INLINE void tl_special_write(tl_writer *writer, tl_special special, int64_t age) {
  tl_put(writer, (uint64_t)special << 3 | 4, TL_SPECIAL_BITS);
  tl_put_number(writer, (uint64_t)age, 0);
}

/* The bits that tl_record_put spends on an age. */
TL_INLINE size_t tl_late_width(uint32_t age) { return age ? TL_SPECIAL_BITS + tl_number_width(age, 0) : 0; }

/* Copies an encoded record of `bits` bits into a body, behind its gap and, if `age` is not 0, a late mark. */
TL_INLINE void tl_record_put(tl_writer *writer, tl_addressing addressing, uint32_t gap, uint32_t age,
                             const uint8_t *record, uint32_t bits) {
  const bool is_dense = addressing.is_dense;
  const unsigned order = addressing.order;
  unsigned length = tl_bit_length(gap >> order), width = is_dense ? TL_SKIP_BITS * gap : tl_number_width(gap, order);
  if (TL_UNLIKELY(age || width + bits > 56)) {
    for (uint32_t i = 0; is_dense && i < gap; i++) tl_put(writer, 0, TL_SKIP_BITS);
    if (!is_dense) tl_put_number(writer, gap, order);
    if (age) tl_special_write(writer, TL_RECORD_LATE, age);
    tl_put_stream(writer, record, bits);
    return;
  }
  uint64_t address = is_dense ? 0 : tl_low_bits(((uint64_t)gap << 1 | 1) << length, width);
  tl_put(writer, address | tl_load_le(record, 8) << width, width + bits);
}

TL_INLINE uint64_t tl_gap_read(tl_reader *reader, tl_addressing addressing) {
  if (!addressing.is_dense) return tl_take_bounded(reader, addressing.order, TL_SLOTS_MAX);
  uint64_t gap = 0;
  for (; !reader->failed && !tl_low_bits(tl_peek(reader), TL_SKIP_BITS); gap++) tl_take(reader, TL_SKIP_BITS);
  return gap;
}

/* What a record says before its keyframe. Ages count back from the packet's tick. */
typedef struct tl_record_head {
  tl_special type; /* TL_RECORD_LATE for any difference from a baseline, even with an age of 0 */
  bool is_plain;   /* a difference that lists no changes */
  bool has_marker; /* a leave or brief record whose entity has an end marker in the reliable stream */
  bool has_birth;
  int64_t age;
  int64_t end_age;   /* of a brief record */
  int64_t birth_age; /* counts back from the record's own tick */
  tl_id id;          /* of an enter or brief record, as is the kind */
  uint32_t kind;
} tl_record_head;

/* What follows the age in an enter or brief record. */
TL_INLINE void tl_code_entry(tl_coder c, tl_record_head *head, uint32_t kind_count) {
  if (head->type == TL_RECORD_BRIEF) head->end_age = tl_code_ticks(c, head->end_age, 0);
  head->id = tl_code_id(c, head->id);
  head->kind = (uint32_t)tl_code_bits(c, head->kind, tl_bit_length(kind_count - 1));
  if ((head->has_birth = tl_code_flag(c, head->has_birth))) head->birth_age = tl_code_ticks(c, head->birth_age, 0);
  tl_code_require(c, head->id && head->kind < kind_count);
}

/* Starts a difference. Its age is left to tl_record_put. */
TL_INLINE void tl_difference_head_write(tl_writer *writer, bool is_plain) {
  tl_put(writer, is_plain ? 1 : 2, is_plain ? 1 : 2);
}

/* Starts an enter, leave or brief record. No record is late by 0 ticks, so that stands for an end marker. */
TL_INLINE void tl_record_head_write(tl_writer *writer, tl_record_head *head, uint32_t kind_count) {
  TL_ASSERT(head->type != TL_RECORD_LATE);
  if (head->has_marker) tl_special_write(writer, TL_RECORD_LATE, 0);
  tl_special_write(writer, head->type, head->age);
  if (head->type != TL_RECORD_LEAVE) tl_code_entry(TL_WRITING(writer), head, kind_count);
}

TL_INLINE void tl_special_read(tl_reader *reader, tl_record_head *head) {
  uint64_t bits = tl_take(reader, TL_SPECIAL_BITS);
  reader->failed |= tl_low_bits(bits, 3) != 4;
  head->type = (tl_special)(bits >> 3);
  head->age = tl_code_ticks(TL_READING(reader), 0, 0);
}

/* Reads the start of any record. */
TL_INLINE tl_record_head tl_record_head_read(tl_reader *reader, uint32_t kind_count) {
  tl_record_head head = {.type = TL_RECORD_LATE};
  if (!tl_low_bits(tl_peek(reader), 2)) {
    tl_special_read(reader, &head);
    if ((head.has_marker = head.type == TL_RECORD_LATE && !head.age)) {
      tl_special_read(reader, &head);
      reader->failed |= head.type != TL_RECORD_LEAVE && head.type != TL_RECORD_BRIEF;
    }
    if (head.type == TL_RECORD_ENTER || head.type == TL_RECORD_BRIEF)
      tl_code_entry(TL_READING(reader), &head, kind_count);
    if (head.type != TL_RECORD_LATE) return head;
  }
  head.is_plain = tl_take(reader, 1);
  reader->failed |= !head.is_plain && !tl_take(reader, 1);
  return head;
}
