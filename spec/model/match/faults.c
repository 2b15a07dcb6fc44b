/* Faults to plant between a match and the library, each as a player would meet it. */
#include "../faults.h"

#include "../../support/wrap.h"
#include "match.h"

#define ONSET_SECONDS 3.0

enum { LAG_INPUTS = 12 };

static bool has_set_in(fault which) { return planted == which && the.now > ONSET_SECONDS; }

WRAP(tl_status, tl_host_set, tl_host *host, tl_id id, const tl_field_value *fields, size_t count, tl_error *error) {
  bool is_health = count && !strcmp(fields->name, "health");
  if ((has_set_in(FAULT_forgotten_entity) && is_health && id == id_of(game.viewers->cart)) ||
      (has_set_in(FAULT_stale_health) && is_health && !fields->value.integer) ||
      (has_set_in(FAULT_starved_large) && id >= book_id(0)))
    return TL_OK;
  return REAL(tl_host_set)(host, id, fields, count, error);
}

WRAP(tl_status, tl_host_send, tl_host *host, const char *name, const tl_field_value *fields, size_t count,
     const tl_send_options *options, tl_error *error) {
  if (has_set_in(options->unreliable ? FAULT_starved_unreliable : FAULT_starved_reliable)) return TL_OK;
  if (has_set_in(FAULT_early_despawn) && options->about) return TL_OK;
  return REAL(tl_host_send)(host, name, fields, count, options, error);
}

WRAP(tl_status, tl_client_receive, tl_client *client, const uint8_t *bytes, size_t size, tl_error *error) {
  return has_set_in(FAULT_frozen_state) ? TL_OK : REAL(tl_client_receive)(client, bytes, size, error);
}

/* The serial is the last field. */
WRAP(tl_status, tl_client_input, tl_client *client, const char *name, const tl_field_value *fields, size_t count,
     uint64_t *sequence, tl_error *error) {
  int64_t serial = count ? fields[count - 1].value.integer : 0;
  if (has_set_in(FAULT_skipped_input) && serial % 4 == 0) return TL_OK;
  if (planted != FAULT_lagging_input) return REAL(tl_client_input)(client, name, fields, count, sequence, error);
  tl_field_value late[] = {fields[0], fields[1], {"serial", tl_int(serial - LAG_INPUTS)}};
  return serial > LAG_INPUTS ? REAL(tl_client_input)(client, name, late, TL_COUNT(late), sequence, error) : TL_OK;
}

WRAP(void, tl_host_tick, tl_host *host) {
  game.viewers->is_hasty |= planted == FAULT_doubled_step;
  if (has_set_in(FAULT_doubled_step) && the.tick % 4 == 0) REAL(tl_host_tick)(host);
  REAL(tl_host_tick)(host);
}

WRAP(const tl_event *, tl_client_next_event, tl_client *client) {
  const tl_event *event = REAL(tl_client_next_event)(client);
  bool is_lost = has_set_in(FAULT_missing_despawn) && event && event->type == TL_EVENT_DESPAWN;
  return is_lost ? REAL(tl_client_next_event)(client) : event;
}

WRAP(const tl_state *, tl_client_sample, tl_client *client, tl_id id) {
  if (has_set_in(FAULT_stepping_avatar)) return tl_client_get(client, id);
  tl_state *drawn = (tl_state *)REAL(tl_client_sample)(client, id);
  if (!drawn || (planted != FAULT_missing_parent && planted != FAULT_sudden_correction)) return drawn;
  tl_value *position = (tl_value *)tl_state_field(drawn, "position");
  if (planted == FAULT_missing_parent) memcpy(drawn->world_position, position->as.vector, sizeof drawn->world_position);
  if (planted == FAULT_sudden_correction)
    *position->as.vector += (double)(tl_client_statistics(client)->corrections % 2);
  return drawn;
}
