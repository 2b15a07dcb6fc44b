#include "schema/statistics.h"

#include "tidelock/animation_buffer.h"
#include "tidelock/client.h"
#include "tidelock/host.h"

/* clang-format off */
#define TYPE_OF(member) _Generic((member), uint64_t: TL_STATISTIC_UINT64, uint32_t: TL_STATISTIC_UINT32, \
    double: TL_STATISTIC_DOUBLE, const char *: TL_STATISTIC_TEXT, char *: TL_STATISTIC_CHARS)

/* The start of a row. MEMBER takes the type from the struct, and MEMBER_AS is for those that C cannot tell apart. */
#define MEMBER_AS(owner, member, as) .name = #member, .offset = offsetof(owner, member), .type = (as)
#define MEMBER(owner, member) MEMBER_AS(owner, member, TYPE_OF(((owner *)0)->member))
#define HOST(member) MEMBER(tl_host_stats, member)
#define TIER(member) MEMBER(tl_tier_stats, member)
#define CLIENT(member) MEMBER(tl_client_stats, member)
#define PEER(member) MEMBER(tl_peer_counts, member)
#define BUFFER(member) MEMBER(tl_animation_buffer_stats, member)

/* `tiers` has no row: it is an array, which the next table describes. */
const tl_statistic tl_host_statistic_table[] = {
    {HOST(entities), "entities", "Entities in the world."},
    {HOST(clients), "clients", "Clients with a place."},
    {HOST(ticks), "ticks_total", "Ticks run."},
    {HOST(tick_seconds)},
    {HOST(allocations)},
    {HOST(state_bytes), "state_bytes_total", "Bytes of entities' state sent."},
    {HOST(wire_bytes), "wire_bytes_total", "All bytes sent."},
    {HOST(packets), "packets_total", "Packets sent."},
    {HOST(policy_error), "policy_error", "1 if there has been an error since a policy last loaded."},
    {HOST(policy_calls), "policy_calls_total", "Calls of the policy's Lua functions."},
    {HOST(rollbacks), "policy_rollbacks_total", "Returns to an earlier policy."},
    {HOST(malformed), "malformed_total", "Datagrams dropped as malformed."},
    {HOST(forged), "forged_total", "Datagrams dropped as forged."},
    {HOST(replayed), "replayed_total", "Datagrams dropped as replayed."},
    {HOST(denied), "denied_total", "Requests to join a full host."},
    {HOST(dropped), "dropped_total", "Streams refused or ended by the host."},
    {HOST(limited), "limited_total", "Messages ignored for their rate."},
    {HOST(kicks), "kicks_total", "Clients kicked, by the game or for refused writes."},
    {HOST(snapshots), "snapshots_total", "States sent again on request."},
    {HOST(reconnections), "reconnections_total", "Clients that came back to their place."},
    {0},
};

const tl_statistic tl_tier_statistic_table[] = {
    {TIER(name)},
    {TIER(state_bytes), "tier_state_bytes_total", "Bytes of state sent since the policy was loaded."},
    {TIER(updates), "tier_updates_total", "Updates sent since the policy was loaded."},
    {0},
};

/* `id` has no row: the bindings show it as a property of the client. */
const tl_statistic tl_client_statistic_table[] = {
    {MEMBER_AS(tl_client_stats, connection, TL_STATISTIC_CONNECTION)}, {CLIENT(reason)},
    {MEMBER_AS(tl_client_stats, avatar, TL_STATISTIC_ID)},
    {CLIENT(state_bytes)}, {CLIENT(wire_bytes)}, {CLIENT(packets)}, {CLIENT(packets_sent)}, {CLIENT(updates)},
    {CLIENT(dropped)}, {CLIENT(lost_events)},
    {CLIENT(corrections)}, {CLIENT(resets)}, {CLIENT(acknowledged)}, {CLIENT(desyncs)}, {CLIENT(reconnections)},
    {CLIENT(resumptions)},
    {CLIENT(tick_rate)}, {CLIENT(rtt)}, {CLIENT(jitter)}, {CLIENT(loss)}, {CLIENT(delay)}, {CLIENT(time)},
    {0},
};

/* `conflicts` has no row: it is a matrix, by strategy and outcome. */
const tl_statistic tl_peer_statistic_table[] = {
    {PEER(address)}, {PEER(discovery_address)},
    {PEER(characters)}, {PEER(character_bytes)}, {PEER(links)}, {PEER(held)},
    {PEER(sent)}, {PEER(received)}, {PEER(refused)}, {PEER(duplicates)}, {PEER(lost_events)},
    {PEER(policy_version)}, {PEER(other_policies)},
    {0},
};

const tl_statistic tl_animation_buffer_statistic_table[] = {
    {BUFFER(entities)}, {BUFFER(waiting)}, {BUFFER(received)}, {BUFFER(released)},
    {BUFFER(duplicates)}, {BUFFER(stale)}, {BUFFER(overflowed)}, {BUFFER(refused)}, {BUFFER(cleared)},
    {BUFFER(late)}, {BUFFER(mistimed)}, {BUFFER(malformed)}, {BUFFER(evicted)},
    {0},
};
/* clang-format on */

tl_value tl_statistic_read(const tl_statistic *row, const void *stats) {
  static const char *const connections[] = {"connecting", "connected", "disconnected", "reconnecting"};
  const void *member = (const char *)stats + row->offset;
  switch (row->type) {
    case TL_STATISTIC_UINT64: return tl_int(*(const int64_t *)member);
    case TL_STATISTIC_UINT32: return tl_int(*(const uint32_t *)member);
    case TL_STATISTIC_DOUBLE: return tl_number(*(const double *)member);
    case TL_STATISTIC_ID:
      return *(const tl_id *)member ? tl_int(*(const int64_t *)member) : (tl_value){.type = TL_VALUE_NIL};
    case TL_STATISTIC_TEXT: return tl_string(*(const char *const *)member);
    case TL_STATISTIC_CHARS: return tl_string(member);
    default: return tl_string(connections[*(const tl_connection *)member]);
  }
}
