#include "authority/order.h"

const char *const tl_answer_codes[] = {"DONE",          "CLAMPED",           "CONFLICT",      "STALE",
                                       "UNKNOWN_ACTOR", "INVALID_OWNERSHIP", "INVALID_STATE", "RATE_LIMITED"};

void tl_order_write(tl_writer *writer, const tl_order *order) {
  tl_put(writer, TL_MESSAGE_ORDER, 8);
  tl_put_number(writer, order->verb, 0);
  tl_put(writer, (uint64_t)order->sequence, TL_COUNTER_BITS);
  tl_put_number(writer, order->id, 10);
  tl_put(writer, (uint64_t)order->date, TL_DRAWN_BITS);
  tl_put_number(writer, tl_zigzag(order->date / TL_DRAWN_PARTS - order->seen), 4);
  tl_put(writer, 0, (unsigned)(-writer->bits % 8));
}

void tl_order_read(tl_reader *reader, int64_t near_sequence, int64_t near_tick, tl_order *order) {
  reader->bits = 8;
  order->verb = (tl_verb)tl_take_bounded(reader, 0, TL_VERBS - 1);
  order->sequence = tl_expand(tl_take(reader, TL_COUNTER_BITS), TL_COUNTER_BITS, near_sequence);
  order->id = tl_take_number(reader, 10);
  order->date = tl_expand(tl_take(reader, TL_DRAWN_BITS), TL_DRAWN_BITS, near_tick * TL_DRAWN_PARTS);
  order->seen = order->date / TL_DRAWN_PARTS - tl_unzigzag(tl_take_bounded(reader, 4, TL_BIT(50)));
  tl_take(reader, (unsigned)(-reader->bits % 8));
}
