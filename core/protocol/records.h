/* The layout of a packet's records: which slot each one is for, and whether it updates, adds or removes the entity.
 * The keyframes inside records are in keyframe_codec.h. All is inline, as it runs once for every record. */
#pragma once

#include "protocol/ids.h"
#include "protocol/packet.h"

/* A difference from a baseline starts with the bit 1 if it is plain, and with 01 if it lists changes. Any other record
 * starts with 00, and then one of these as number(1). */
typedef enum tl_record_type {
  TL_RECORD_ENTER,
  TL_RECORD_DIFFERENCE, /* with its age stated */
  TL_RECORD_LEAVE,
  TL_RECORD_FOLLOW, /* a difference from an entry that is not yet acknowledged, which a client without that skips */
  TL_RECORD_BRIEF,  /* both enters and leaves */
  TL_RECORD_MARKER, /* comes before a leave or brief record whose entity has an end marker in the reliable stream */
  TL_RECORD_UNKNOWN /* this and later types give their length, so that they can be skipped */
} tl_record_type;

enum { TL_GAP_UNARY_MAX = 8, TL_GAP_ORDER_MAX = 24, TL_RECORD_LENGTH_ORDER = 5 };

/* Fields that step are sent in the same pattern again and again. So a body may name its slots as those of a recent
 * packet that the client took, with some added and removed. Both ends keep that packet's slots at its sequence modulo
 * this. */
enum { TL_SLOT_SETS = 32, TL_SET_WORDS = 8, TL_SET_SLOTS = 64 * TL_SET_WORDS };
typedef struct tl_slot_set {
  int64_t sequence;
  uint64_t slots[TL_SET_WORDS];
} tl_slot_set;

/* What holds for all the records of a body. */
typedef struct tl_records_head {
  unsigned order;    /* of the code for the number of slots that are skipped before each record or change */
  unsigned back;     /* how many packets before this is the one whose slots it starts from, or 0 for none */
  unsigned changes;  /* how many slots it then adds or removes. Their gaps come before the first record. */
  bool is_all_plain; /* so the records leave out their first bit */
  bool has_ages;     /* a difference with no stated age has a bit for whether it is a tick old */
} tl_records_head;

TL_INLINE tl_records_head tl_code_records_head(tl_coder c, tl_records_head head) {
  /* One of the orders stands for a packet to start from. */
  enum { REPEATS = 5 };
  unsigned order =
      (unsigned)tl_code_number(c, head.back ? REPEATS : head.order + (head.order >= REPEATS), 1, TL_GAP_ORDER_MAX);
  if (order == REPEATS) {
    head.back = 1 + (unsigned)tl_code_number(c, head.back - 1, 3, TL_SLOT_SETS - 1);
    head.changes = (unsigned)tl_code_number(c, head.changes, 2, TL_SET_SLOTS);
    head.order = head.changes ? (unsigned)tl_code_bits(c, head.order, 3) : 0;
  } else {
    head.order = order - (order > REPEATS);
  }
  head.is_all_plain = tl_code_flag(c, head.is_all_plain);
  head.has_ages = tl_code_flag(c, head.has_ages);
  return head;
}

/* The order that suits `count` gaps among `span` slots. */
TL_INLINE unsigned tl_gap_order(uint32_t span, uint32_t count) { return tl_bit_length((span - count) / (2 * count)); }

/* A gap is a Rice code, whose run of zero bits gives way to a number when it is long. */
TL_INLINE void tl_gap_write(tl_writer *writer, unsigned order, uint32_t gap) {
  uint32_t high = gap >> order;
  tl_put(writer, 0, high < TL_GAP_UNARY_MAX ? high : TL_GAP_UNARY_MAX);
  tl_put_number(writer, high < TL_GAP_UNARY_MAX ? 0 : high - TL_GAP_UNARY_MAX, 0);
  tl_put(writer, gap, order);
}

TL_INLINE uint64_t tl_gap_read(tl_reader *reader, unsigned order) {
  uint64_t high = tl_lowest_bit(tl_peek(reader) | TL_BIT(TL_GAP_UNARY_MAX));
  tl_take(reader, (unsigned)high);
  high += tl_take_bounded(reader, 0, TL_SLOTS_MAX);
  return high << order | tl_take(reader, order);
}

TL_INLINE void tl_record_type_write(tl_writer *writer, tl_record_type type) {
  tl_put(writer, 0, 2);
  tl_put_number(writer, type, 1);
}

/* Starts a difference, of which `bits` are the rest. */
TL_INLINE void tl_difference_head_write(tl_writer *writer, tl_records_head head, bool is_plain, uint64_t age) {
  bool states_age = age > head.has_ages;
  if (states_age) tl_record_type_write(writer, TL_RECORD_DIFFERENCE), tl_put_number(writer, age - 1, 0);
  if (!head.is_all_plain) tl_put(writer, is_plain ? 1 : 2, is_plain || states_age ? 1 : 2);
  if (head.has_ages && !states_age) tl_put(writer, age, 1);
}

/* Writes a gap, a difference's head and its keyframe in one step, after something else. False, with nothing written, if
 * they are too long. */
TL_INLINE bool tl_short_difference_write(tl_writer *writer, tl_records_head head, uint32_t gap, bool is_plain,
                                         uint32_t age, uint64_t keyframe, unsigned bits) {
  unsigned first = (2U - is_plain) & (head.is_all_plain ? 0 : 3), width = first + head.has_ages + bits;
  uint64_t record = (keyframe << head.has_ages | age) << first | first;
  uint32_t high = head.back ? 0 : gap >> head.order;
  if (!head.back) width += high + 1 + head.order;
  if (TL_UNLIKELY(high >= TL_GAP_UNARY_MAX) || TL_UNLIKELY(age > head.has_ages) || TL_UNLIKELY(width > TL_WORD_BITS))
    return false;
  if (!head.back) record = ((record << head.order | tl_low_bits(gap, head.order)) << 1 | 1) << high;
  return tl_put_next(writer, record, width), true;
}

/* What a record says before its keyframe. Ages count back from the packet's tick. */
typedef struct tl_record_head {
  tl_record_type type;
  bool is_plain;   /* of a difference or a follow record */
  bool has_marker; /* of a leave or brief record */
  bool has_birth;
  int64_t age;
  int64_t end_age;   /* of a brief record */
  int64_t birth_age; /* counts back from the record's own tick */
  tl_id id;          /* of an enter or brief record, as is the kind */
  uint32_t kind;
  uint32_t length; /* the bits that are left of a follow record, or of an unknown one */
} tl_record_head;

/* What follows the type, in any record but a difference. */
TL_INLINE void tl_code_record_head(tl_coder c, tl_record_head *head, uint32_t kind_count) {
  if (head->type != TL_RECORD_UNKNOWN) head->age = tl_code_ticks(c, head->age, 0);
  if (head->type == TL_RECORD_FOLLOW) head->is_plain = tl_code_flag(c, head->is_plain);
  if (head->type == TL_RECORD_FOLLOW || head->type == TL_RECORD_UNKNOWN)
    head->length = (uint32_t)tl_code_number(c, head->length, TL_RECORD_LENGTH_ORDER, TL_BIT(24));
  if (head->type != TL_RECORD_ENTER && head->type != TL_RECORD_BRIEF) return;
  if (head->type == TL_RECORD_BRIEF) head->end_age = tl_code_ticks(c, head->end_age, 0);
  head->id = tl_code_id(c, head->id);
  head->kind = (uint32_t)tl_code_bits(c, head->kind, tl_bit_length(kind_count - 1));
  if ((head->has_birth = tl_code_flag(c, head->has_birth))) head->birth_age = tl_code_ticks(c, head->birth_age, 0);
  tl_code_require(c, head->id && head->kind < kind_count);
}

/* Starts any record but a difference. */
TL_INLINE void tl_record_head_write(tl_writer *writer, tl_record_head *head, uint32_t kind_count) {
  TL_ASSERT(head->type != TL_RECORD_DIFFERENCE);
  if (head->has_marker) tl_record_type_write(writer, TL_RECORD_MARKER);
  tl_record_type_write(writer, head->type);
  tl_code_record_head(TL_WRITING(writer), head, kind_count);
}

/* Reads the start of any record. */
TL_INLINE tl_record_head tl_record_head_read(tl_reader *reader, tl_records_head body, uint32_t kind_count) {
  tl_record_head head = {TL_RECORD_DIFFERENCE, .is_plain = body.is_all_plain || tl_take(reader, 1)};
  if (head.is_plain || tl_take(reader, 1)) return head.age = (int64_t)tl_take(reader, body.has_ages), head;
  uint64_t type = tl_take_bounded(reader, 1, UINT16_MAX);
  if ((head.has_marker = type == TL_RECORD_MARKER)) {
    reader->failed |= tl_take(reader, 2) != 0;
    type = tl_take_number(reader, 1);
    reader->failed |= type != TL_RECORD_LEAVE && type != TL_RECORD_BRIEF;
  }
  head.type = type < TL_RECORD_UNKNOWN ? (tl_record_type)type : TL_RECORD_UNKNOWN;
  if (head.type != TL_RECORD_DIFFERENCE) return tl_code_record_head(TL_READING(reader), &head, kind_count), head;
  head.age = 1 + tl_code_ticks(TL_READING(reader), 0, 0);
  head.is_plain = tl_take(reader, 1);
  return head;
}
