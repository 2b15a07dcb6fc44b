#include "schema/handles.h"

#include "base/error.h"

static const char *const member_names[] = {"id",       "owner",         "parent", "layer", "world_position",
                                           "velocity", "world_rotation"};

static bool has_number(const tl_kind *kind, unsigned number) {
  if (number < TL_FIELDS_MAX) return number < kind->fields.count;
  return number < (kind->position == TL_NO_FIELD ? TL_MEMBER_WORLD_POSITION : TL_MEMBERS_END);
}

int tl_kind_find_number(const tl_kind *kind, const char *name) {
  int f = tl_kind_find(kind, name);
  for (unsigned member = TL_MEMBER_ID; f == TL_NO_FIELD && name && has_number(kind, member); member++)
    if (!strcmp(name, tl_kind_name_of(kind, member))) return (int)member;
  return f;
}

const char *tl_kind_name_of(const tl_kind *kind, unsigned number) {
  TL_ASSERT(has_number(kind, number));
  return number < TL_FIELDS_MAX ? kind->fields.items[number].name : member_names[number - TL_FIELDS_MAX];
}

unsigned tl_kind_width_of(const tl_kind *kind, unsigned number) {
  if (number < TL_FIELDS_MAX) return kind->bulk >> number & 1 ? 0 : kind->fields.items[number].width;
  if (number == TL_MEMBER_WORLD_ROTATION) return 4;
  return number < TL_MEMBER_WORLD_POSITION ? 1 : kind->fields.items[kind->position].width;
}

tl_status tl_schema_find_kind(const tl_schema *schema, const char *name, tl_kind_handle *handle, tl_error *error) {
  const tl_kind *kind;
  TL_TRY(tl_schema_require(schema, name, &kind, error));
  *handle = tl_handle_of_kind(kind);
  return TL_OK;
}

tl_status tl_schema_find_field(const tl_schema *schema, const char *kind_name, const char *name,
                               tl_field_handle *handle, tl_error *error) {
  const tl_kind *kind;
  TL_TRY(tl_schema_require(schema, kind_name, &kind, error));
  int number = tl_kind_find_number(kind, name);
  if (number == TL_NO_FIELD)
    return tl_fail(error, TL_INVALID, "%s.%.100s: unknown field", kind->name, name ? name : "");
  handle->bits = tl_handle_of_kind(kind).bits + (unsigned)number;
  return TL_OK;
}

static tl_status foreign(uint64_t bits, tl_error *error) {
  return tl_fail(error, TL_INVALID, bits ? "the handle is of another schema" : "the handle has not been looked up");
}

tl_status tl_handle_to_kind(const tl_schema *schema, tl_kind_handle handle, const tl_kind **kind, tl_error *error) {
  uint64_t index = handle.bits / TL_HANDLE_FIELDS % TL_KINDS_MAX;
  if (index >= schema->kinds.count || tl_handle_of_kind(&schema->kinds.items[index]).bits != handle.bits)
    return foreign(handle.bits, error);
  *kind = &schema->kinds.items[index];
  return TL_OK;
}

tl_status tl_handle_to_name(const tl_kind *kind, tl_field_handle field, const char **name, tl_error *error) {
  const tl_kind *own;
  TL_TRY(tl_handle_to_kind(kind->schema, tl_handle_kind(field), &own, error));
  if (!has_number(own, tl_handle_number(field))) return foreign(field.bits, error);
  *name = tl_kind_name_of(own, tl_handle_number(field));
  if (own == kind) return TL_OK;
  return tl_fail(error, TL_INVALID, "the handle of %s.%s is not for the kind \"%s\"", own->name, *name, kind->name);
}

/* A copy may outlive its schema, so only the state itself is read. */
tl_status tl_state_field_by_handle(const tl_state *state, tl_field_handle field, const tl_value **value,
                                   tl_error *error) {
  unsigned f = tl_handle_number(field);
  *value = NULL;
  if (!field.bits) return foreign(0, error);
  if (!state) return TL_OK;
  if (tl_handle_kind(field).bits != state->kind_handle.bits)
    return tl_fail(error, TL_INVALID, "the handle is of another kind or schema than this \"%s\"",
                   state->kind ? state->kind : "");
  if (f >= TL_FIELDS_MAX) return tl_fail(error, TL_INVALID, "the handle is of a member of tl_state, not of a field");
  if (state->field_mask >> f & 1) *value = &state->fields[tl_count_bits(state->field_mask & (TL_BIT(f) - 1))].value;
  return TL_OK;
}
