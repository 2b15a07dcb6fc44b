/* What a tick holds beside its entities. */
#include "recording/reader.h"

enum { CLIENT_TEXT_MAX = 1024 };

bool tl_recording_reader_take_policy(tl_recording_reader *reader, tl_in in) {
  tl_bytes *copy = &reader->policy_block;
  copy->count = 0;
  reader->policy = (tl_note){.type = TL_NOTE_POLICY, .files = reader->files};
  if (in.at == in.end || !tl_append(&reader->memory, copy, in.at, (size_t)(in.end - in.at))) return false;
  in = (tl_in){copy->items, copy->items + copy->count, false};
  reader->policy.version = tl_in_number(&in, INT64_MAX);
  reader->policy.file_count = (size_t)tl_in_number(&in, TL_POLICY_FILES_MAX);
  for (size_t i = 0; i < reader->policy.file_count; i++) {
    const char *name = tl_in_name(&in, TL_POLICY_NAME_MAX);
    tl_in source = tl_in_bytes(&in);
    reader->files[i] = (tl_policy_file){name, (const char *)source.at, (size_t)(source.end - source.at)};
  }
  return !in.failed && in.at == in.end;
}

static const tl_state *take_message(tl_recording_reader *reader, const tl_schema *schema) {
  tl_in *in = &reader->notes;
  tl_unpacked *message = &reader->message;
  if (!schema) return NULL;
  if (message->kind) tl_fields_release(message->kind, message->lanes);
  const tl_kind *kind = message->kind = &schema->kinds.items[tl_in_number(in, schema->kinds.count - 1)];
  memset(message->lanes, 0, kind->lane_count * sizeof *message->lanes);
  tl_in_fields(in, &reader->memory, kind, tl_all_fields(kind), 1, message->lanes);
  double steps[TL_FIELDS_MAX * TL_WIDTH_MAX];
  for (unsigned i = 0; i < kind->smooth_lanes; i++) steps[i] = (double)message->lanes[i].number;
  size_t size = 0;
  TL_EACH_BIT (f, kind->bulk) size += tl_blob_size(message->lanes[kind->fields.items[f].lane].blob);
  if (in->failed || size > TL_EVENT_BYTES_MAX) return NULL;
  bool is_read =
      tl_state_buffer_fill(&reader->memory, &message->state_buffer, kind, tl_all_fields(kind), steps, message->lanes);
  return is_read ? &message->state_buffer.state : NULL;
}

bool tl_recording_reader_note(tl_recording_reader *reader, tl_note *note) {
  tl_in *in = &reader->notes;
  if (reader->is_policy_unread) {
    *note = reader->policy;
    note->tick = reader->tick;
    return reader->is_policy_unread = false, true;
  }
  if (in->failed || in->at == in->end) return false;
  *note = (tl_note){.type = (tl_note_type)tl_in_number(in, TL_NOTE_SEND), .tick = reader->tick};
  note->client = tl_in_number(in, INT64_MAX);
  if (note->type == TL_NOTE_JOIN) {
    note->identity = tl_in_name(in, CLIENT_TEXT_MAX);
    note->role = tl_in_name(in, CLIENT_TEXT_MAX);
  }
  if (note->type == TL_NOTE_AVATAR || note->type == TL_NOTE_SEND) note->entity = tl_in_number(in, UINT64_MAX);
  if (note->type == TL_NOTE_SEND) note->unreliable = tl_in_number(in, 1);
  if (note->type >= TL_NOTE_INPUT) {
    note->message = take_message(reader, note->type == TL_NOTE_INPUT ? reader->info.inputs : reader->info.events);
    in->failed |= !note->message;
  }
  return !in->failed;
}
