/* What a tick holds beside its entities. */
#include "recording/tape.h"

enum { CLIENT_TEXT_MAX = 1024 };

bool tl_tape_take_policy(tl_tape *tape, tl_in in) {
  tl_bytes *copy = &tape->policy_block;
  copy->count = 0;
  tape->policy = (tl_note){.type = TL_NOTE_POLICY, .files = tape->files};
  if (in.at == in.end || !tl_append(&tape->memory, copy, in.at, (size_t)(in.end - in.at))) return false;
  in = (tl_in){copy->items, copy->items + copy->count, false};
  tape->policy.version = tl_in_number(&in, INT64_MAX);
  tape->policy.file_count = (size_t)tl_in_number(&in, TL_POLICY_FILES_MAX);
  for (size_t i = 0; i < tape->policy.file_count; i++) {
    const char *name = tl_in_name(&in, TL_POLICY_NAME_MAX);
    tl_in source = tl_in_bytes(&in);
    tape->files[i] = (tl_policy_file){name, (const char *)source.at, (size_t)(source.end - source.at)};
  }
  return !in.failed && in.at == in.end;
}

static const tl_state *take_message(tl_tape *tape, const tl_schema *schema) {
  tl_in *in = &tape->notes;
  tl_unpacked *message = &tape->message;
  if (!schema) return NULL;
  if (message->kind) tl_fields_release(message->kind, message->lanes);
  const tl_kind *kind = message->kind = &schema->kinds.items[tl_in_number(in, schema->kinds.count - 1)];
  memset(message->lanes, 0, kind->lane_count * sizeof *message->lanes);
  tl_in_fields(in, &tape->memory, kind, tl_all_fields(kind), 1, message->lanes);
  double steps[TL_FIELDS_MAX * TL_WIDTH_MAX];
  for (unsigned i = 0; i < kind->smooth_lanes; i++) steps[i] = (double)message->lanes[i].number;
  size_t size = 0;
  TL_EACH_BIT (f, kind->bulk) size += tl_blob_size(message->lanes[kind->fields.items[f].lane].blob);
  if (in->failed || size > TL_EVENT_BYTES_MAX) return NULL;
  bool is_read = tl_reading_fill(&tape->memory, &message->reading, kind, tl_all_fields(kind), steps, message->lanes);
  return is_read ? &message->reading.state : NULL;
}

bool tl_tape_note(tl_tape *tape, tl_note *note) {
  tl_in *in = &tape->notes;
  if (tape->is_policy_unread) {
    *note = tape->policy;
    note->tick = tape->tick;
    return tape->is_policy_unread = false, true;
  }
  if (in->failed || in->at == in->end) return false;
  *note = (tl_note){.type = (tl_note_type)tl_in_number(in, TL_NOTE_SEND), .tick = tape->tick};
  note->client = tl_in_number(in, INT64_MAX);
  if (note->type == TL_NOTE_JOIN) {
    note->identity = tl_in_name(in, CLIENT_TEXT_MAX);
    note->role = tl_in_name(in, CLIENT_TEXT_MAX);
  }
  if (note->type == TL_NOTE_AVATAR || note->type == TL_NOTE_SEND) note->entity = tl_in_number(in, UINT64_MAX);
  if (note->type == TL_NOTE_SEND) note->unreliable = tl_in_number(in, 1);
  if (note->type >= TL_NOTE_INPUT) {
    note->message = take_message(tape, note->type == TL_NOTE_INPUT ? tape->info.inputs : tape->info.events);
    in->failed |= !note->message;
  }
  return !in->failed;
}
