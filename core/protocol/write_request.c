#include "protocol/write_request.h"

const char *const tl_answer_codes[] = {"DONE",          "CLAMPED",           "CONFLICT",      "STALE",
                                       "UNKNOWN_ACTOR", "INVALID_OWNERSHIP", "INVALID_STATE", "RATE_LIMITED"};

void tl_write_request_write(tl_writer *writer, const tl_write_request *request) {
  tl_put(writer, TL_MESSAGE_WRITE_REQUEST, 8);
  tl_put_number(writer, request->verb, 0);
  tl_put(writer, (uint64_t)request->sequence, TL_COUNTER_BITS);
  tl_put_number(writer, request->id, 10);
  tl_put(writer, (uint64_t)request->date, TL_DRAWN_BITS);
  tl_put_number(writer, tl_zigzag(request->date / TL_DRAWN_PARTS - request->seen), 4);
  tl_put(writer, 0, (unsigned)(-writer->bits % 8));
}

void tl_write_request_read(tl_reader *reader, int64_t near_sequence, int64_t near_tick, tl_write_request *request) {
  reader->bits = 8;
  request->verb = (tl_verb)tl_take_bounded(reader, 0, TL_VERBS - 1);
  request->sequence = tl_expand(tl_take(reader, TL_COUNTER_BITS), TL_COUNTER_BITS, near_sequence);
  request->id = tl_take_number(reader, 10);
  request->date = tl_expand(tl_take(reader, TL_DRAWN_BITS), TL_DRAWN_BITS, near_tick * TL_DRAWN_PARTS);
  request->seen = request->date / TL_DRAWN_PARTS - tl_unzigzag(tl_take_bounded(reader, 4, TL_BIT(50)));
  tl_take(reader, (unsigned)(-reader->bits % 8));
}
