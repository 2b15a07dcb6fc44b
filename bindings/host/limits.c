/* The limits among a host's options: their defaults, and how far each may be moved. */
#include <math.h>

#include "base/error.h"
#include "formats/actor.h"
#include "host/host.h"

static tl_status take_count(uint32_t *count, const char *name, uint32_t fallback, uint32_t least, uint32_t most,
                            tl_error *error) {
  if (!*count) *count = fallback;
  if (*count < least) return tl_fail(error, TL_INVALID, "%s is at least %u", name, least);
  return *count > most ? tl_fail(error, TL_INVALID, "%s is at most %u", name, most) : TL_OK;
}

static tl_status take_fuel(double seconds, const char *name, int64_t *fuel, tl_error *error) {
  if (seconds == 0) return TL_OK;
  if (!(seconds >= 0.0001 && seconds <= 60))
    return tl_fail(error, TL_INVALID, "%s must be from 0.0001 to 60, got %g", name, seconds);
  *fuel = llround(seconds * 1000 * TL_FUEL_PER_MS);
  return TL_OK;
}

static tl_status take_policy_limits(tl_host_options *options, tl_policy_limits *limits, tl_error *error) {
  *limits = TL_POLICY_LIMITS;
  TL_TRY(take_count(&options->max_policy_source, "max_policy_source", limits->source, 1, 16 << 20, error));
  TL_TRY(take_count(&options->max_policy_memory, "max_policy_memory", limits->memory, 1 << 20, 1 << 30, error));
  limits->source = options->max_policy_source;
  limits->memory = options->max_policy_memory;
  TL_TRY(take_fuel(options->max_policy_load, "max_policy_load", &limits->load_fuel, error));
  return take_fuel(options->max_policy_call, "max_policy_call", &limits->call_fuel, error);
}

static tl_status check_fields(const tl_schema *schema, uint32_t most, tl_error *error) {
  for (uint32_t k = 0; schema && k < schema->kinds.count; k++)
    if (schema->kinds.items[k].fields.count > most)
      return tl_fail(error, TL_LIMIT, "%s: a kind has at most %u fields", schema->kinds.items[k].name, most);
  return TL_OK;
}

tl_status tl_host_take_limits(tl_host *host, tl_host_options *options, tl_error *error) {
  TL_TRY(take_count(&options->max_entities, "max_entities", 1000000, 1, 1 << 26, error));
  TL_TRY(take_count(&options->max_clients, "max_clients", 16384, 1, 1 << 20, error));
  TL_TRY(take_count(&options->max_fields, "max_fields", TL_FIELDS_MAX, 1, TL_FIELDS_MAX, error));
  TL_TRY(take_count(&options->max_state, "max_state", TL_BLOB_MAX, 1, TL_BLOB_MAX, error));
  TL_TRY(take_count(&options->max_event, "max_event", TL_EVENT_BYTES_MAX, 1, TL_EVENT_BYTES_MAX, error));
  TL_TRY(take_count(&options->max_json_depth, "max_json_depth", TL_ACTOR_DEPTH_MAX, 1, TL_ACTOR_DEPTH_MAX, error));
  TL_TRY(check_fields(options->schema, options->max_fields, error));
  return take_policy_limits(options, &host->policy_limits, error);
}
