/* The nine components. Each is a run of fields of one width, as its member of the union is. */
#include "formats/binary.h"

typedef struct layout {
  const char *name;
  size_t size, width;
} layout;

static const layout layouts[] = {
    [TL_COMPONENT_POSITION] = {"position", 16, 8}, [TL_COMPONENT_VELOCITY] = {"velocity", 16, 8},
    [TL_COMPONENT_HEALTH] = {"health", 16, 8},     [TL_COMPONENT_STATS] = {"stats", 24, 8},
    [TL_COMPONENT_TEAM] = {"team", 8, 8},          [TL_COMPONENT_LEVEL] = {"level", 8, 4},
    [TL_COMPONENT_INPUT] = {"input", 2, 1},        [TL_COMPONENT_ATTACK] = {"attack", 8, 8},
    [TL_COMPONENT_ITEM] = {"item", 8, 8},
};

const char *tl_component_name(tl_component_type type) {
  return (size_t)type < TL_COUNT(layouts) ? layouts[type].name : NULL;
}

static tl_status check_type(tl_component_type type, tl_error *error) {
  return tl_component_name(type) ? TL_OK : tl_fail(error, TL_INVALID, "there is no component type %d", (int)type);
}

/* Between the wire's byte order and the processor's, either way. */
static void copy_fields(void *to, const void *from, const layout *fields) {
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
  for (size_t i = 0; i < fields->size; i++) ((uint8_t *)to)[i] = ((const uint8_t *)from)[i ^ (fields->width - 1)];
#else
  memcpy(to, from, fields->size);
#endif
}

tl_status tl_component_encode(const tl_component *component, uint8_t *bytes, size_t room, size_t *size,
                              tl_error *error) {
  TL_TRY(check_type(component->type, error));
  const layout *fields = &layouts[component->type];
  TL_TRY(tl_check_room(fields->name, fields->size, room, size, error));
  copy_fields(bytes, &component->as, fields);
  return TL_OK;
}

tl_status tl_component_decode(tl_component_type type, const uint8_t *bytes, size_t size, tl_component *component,
                              tl_error *error) {
  TL_TRY(check_type(type, error));
  const layout *fields = &layouts[type];
  if (size != fields->size)
    return tl_fail(error, TL_INVALID, "wrong length: %s takes %zu bytes, not %zu", fields->name, fields->size, size);
  *component = (tl_component){.type = type};
  copy_fields(&component->as, bytes, fields);
  return TL_OK;
}
