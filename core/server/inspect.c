#include "server/inspect.h"

#include "protocol/keyframe_codec.h"
#include "server/interest/interest.h"
#include "server/send/send.h"

enum { SAMPLE_SLOTS = 256, RECORD_PREFIX_BITS = 2 };

static tl_wait_reason why_it_waits(const tl_session *session, const tl_slot *slot) {
  const tl_throttle *throttle = &session->scheduler.pacer.throttle;
  if (slot->is_withheld || !session->scheduler.has_throttle) return TL_WAIT_POLICY;
  if (!session->view.is_urgent && !session->player.is_blocked)
    return TL_WAIT_RATE; /* it goes in the next tick's packet */
  bool is_throttled = throttle->budget > 0 || throttle->down_rate > 0;
  bool is_link_short = session->player.is_blocked || session->scheduler.is_short_of_link ||
                       session->link.sequence - session->link.acknowledged >= TL_WINDOW / 2;
  return is_throttled && !is_link_short ? TL_WAIT_BUDGET : TL_WAIT_LINK;
}

static tl_wait_reason wait_reason(const tl_server *server, const tl_session *session, uint32_t index) {
  const tl_slot *slot = tl_slot_at(session, index);
  const tl_world *world = server->world;
  if (slot->was_sent && slot->sent_tick == (uint32_t)world->tick) return TL_WAIT_NONE;
  if (slot->is_withheld || tl_bit_test(session->view.pending.items, index)) return why_it_waits(session, slot);
  tl_track track = *slot->track;
  const tl_entity *entity = &world->entities.items[slot->entity];
  track.was_postponed = true;
  tl_keyframe_due due = tl_track_keyframe_due(&server->tracks, &track, entity, tl_kind_of(world, entity));
  return due >= TL_DUE_SOON ? TL_WAIT_RATE : due != TL_NOT_DUE ? TL_WAIT_TOLERANCE : TL_WAIT_REST;
}

static double bytes_per_second(const tl_server *server, const tl_session *session, uint32_t index) {
  const tl_slot *slot = tl_slot_at(session, index);
  int64_t tick = server->world->tick, entered = tl_cold_at(session, index)->entered;
  unsigned shift = tl_epoch_shift(server);
  double epoch = (double)TL_BIT(shift), ticks = (double)(tick - tl_max(entered, tick >> shift << shift) + 1);
  /* Each earlier epoch counts for half of the one after it. */
  for (int64_t end = tick >> shift << shift, halves = 1; end > entered && halves < 16; end -= (int64_t)epoch, halves++)
    ticks += fmin(epoch, (double)(end - entered)) / (double)TL_BIT(halves);
  return tl_slot_recent_bits(slot, (uint32_t)tick, shift) / 8.0 / fmax(ticks / server->rules->tick_rate, 0.25);
}

tl_session_report tl_session_inspect(const tl_session *session) {
  return (tl_session_report){session->link.acknowledged_tick != TL_NEVER,
                             session->link.rtt,
                             session->link.congestion.loss,
                             session->scheduler.pacer.throttle.budget,
                             session->view.slots.count,
                             session->interest.viewpoint_count,
                             session->interest.viewpoints->at};
}

uint32_t tl_session_slot_of(const tl_session *session, uint32_t entity) { return tl_slot_of(session, entity); }

tl_slot_report tl_slot_inspect(const tl_server *server, const tl_session *session, uint32_t index) {
  const tl_slot *slot = tl_slot_at(session, index);
  if (slot->state != TL_SLOT_VIEWED) return (tl_slot_report){.tier = slot->tier};
  const tl_tier *tier = tl_tier_at(server->rules, slot->track->tier);
  return (tl_slot_report){slot->entity, tl_slot_at(session, index)->is_kept, slot->tier,
                          (uint8_t)(tier - server->rules->tiers)};
}

tl_relevance_report tl_relevance_inspect(tl_server *server, tl_session *session, uint32_t index) {
  const tl_entity *entity = &server->world->entities.items[index];
  uint32_t place = tl_slot_of(session, index), kept = tl_kept_slot(session, entity->id);
  tl_viewer viewer = tl_viewer_of(server->workers, session);
  tl_view_test relevance = tl_relevance_test_view(&viewer, index, place != 0);
  tl_relevance_report report = {
      .is_shown = place,
      .is_kept = kept && tl_slot_at(session, kept - 1)->entity == index,
      .in_layer = relevance.in_layer,
      .in_view = relevance.in_view,
      .distance = sqrt(relevance.squared),
      .unknown_parent = tl_relevance_unknown_parent(&viewer, index),
      .lacks_parent = tl_relevance_follows_parent(&viewer, index) && !tl_session_has(session, entity->parent),
      .carries_child = tl_family_tiers(&session->view.family, index),
      .last_sent = -1};
  if (!place) return report;
  const tl_slot *slot = tl_slot_at(session, place - 1);
  report.tier = tl_slot_inspect(server, session, place - 1).sending_tier;
  report.wait_reason = wait_reason(server, session, place - 1);
  report.bytes_per_second = bytes_per_second(server, session, place - 1);
  if (slot->was_sent) report.last_sent = ((uint32_t)server->world->tick - slot->sent_tick) / server->rules->tick_rate;
  return report;
}

/* Measures again what a run of one client's slots was sent on this tick. Their baselines have not moved since. */
void tl_server_sample_bits(const tl_server *server, uint64_t random, tl_kind_bits *kinds) {
  if (!server->sessions.count) return;
  const tl_session *session = server->sessions.items[(random >> 20) % server->sessions.count];
  uint32_t count = (uint32_t)tl_min(session->view.slots.count, SAMPLE_SLOTS);
  if (session->player.sink->encode || !count) return;
  double weight = (double)session->view.slots.count / count;
  for (uint32_t i = 0, at = (uint32_t)(random & 0xFFFFF) % session->view.slots.count; i < count; i++, at++) {
    if (at == session->view.slots.count) at = 0;
    const tl_slot *slot = tl_slot_at(session, at);
    if (slot->state != TL_SLOT_VIEWED || !slot->sent || slot->sent_tick != (uint32_t)server->world->tick) continue;
    tl_baselines baselines = tl_slot_baselines(session, at);
    bool is_entry = !baselines.base || slot->absolutes_owed;
    tl_keyframe_context context = {.kind = tl_keyframe_kind(server->world, slot->sent),
                                   .base = is_entry ? server->blank : baselines.base,
                                   .older = is_entry ? NULL : baselines.older,
                                   .tick = tl_slot_date(session, at, slot->sent),
                                   .glide_shift = server->tracks.glide_shift};
    context.jumps_after = is_entry ? tl_cold_at(session, at)->entered : context.base->tick;
    uint32_t bits[TL_FIELDS_MAX + 1] = {[TL_FIELDS_MAX] = RECORD_PREFIX_BITS};
    tl_keyframe_measure(&context, slot->sent, bits);
    double *sums = kinds[slot->sent->kind].of;
    for (uint32_t f = 0; f < context.kind->fields.count; f++) sums[f] += weight * bits[f];
    sums[TL_FIELDS_MAX] += weight * bits[TL_FIELDS_MAX];
  }
}
