#include "base/statistics.h"

#include <string.h>

#include "tidelock/animation_buffer.h"
#include "tidelock/client.h"
#include "tidelock/host.h"
#include "tidelock/peer.h"

#define MEMBER(owner, member, type_name) \
  .name = #member, .offset = offsetof(owner, member), .type = TL_STATISTIC_##type_name
#define HOST(member, type) MEMBER(tl_host_stats, member, type)
#define TIER(member, type) MEMBER(tl_tier_stats, member, type)
#define CLIENT(member, type) MEMBER(tl_client_stats, member, type)
#define PEER(member, type) MEMBER(tl_peer_counts, member, type)
#define BUFFER(member, type) MEMBER(tl_animation_buffer_stats, member, type)

/* `tiers` has no row: it is an array, which the next table describes. */
const tl_statistic tl_host_statistic_table[] = {
    {HOST(entities, UINT64), "entities", "Entities in the world."},
    {HOST(clients, UINT64), "clients", "Clients with a place."},
    {HOST(ticks, UINT64), "ticks_total", "Ticks run."},
    {HOST(tick_seconds, DOUBLE)},
    {HOST(allocations, UINT64)},
    {HOST(state_bytes, UINT64), "state_bytes_total", "Bytes of entities' state sent."},
    {HOST(wire_bytes, UINT64), "wire_bytes_total", "All bytes sent."},
    {HOST(packets, UINT64), "packets_total", "Packets sent."},
    {HOST(policy_error, TEXT), "policy_error", "1 if there has been an error since a policy last loaded."},
    {HOST(policy_calls, UINT64), "policy_calls_total", "Calls of the policy's Lua functions."},
    {HOST(rollbacks, UINT64), "policy_rollbacks_total", "Returns to an earlier policy."},
    {HOST(malformed, UINT64), "malformed_total", "Datagrams dropped as malformed."},
    {HOST(forged, UINT64), "forged_total", "Datagrams dropped as forged."},
    {HOST(replayed, UINT64), "replayed_total", "Datagrams dropped as replayed."},
    {HOST(denied, UINT64), "denied_total", "Requests to join a full host."},
    {HOST(dropped, UINT64), "dropped_total", "Streams refused or ended by the host."},
    {HOST(limited, UINT64), "limited_total", "Messages ignored for their rate."},
    {HOST(kicks, UINT64), "kicks_total", "Clients kicked, by the game or for refused writes."},
    {HOST(snapshots, UINT64), "snapshots_total", "States sent again on request."},
    {HOST(reconnections, UINT64), "reconnections_total", "Clients that came back to their place."},
    {0},
};

const tl_statistic tl_tier_statistic_table[] = {
    {TIER(name, CHARS)},
    {TIER(state_bytes, UINT64), "tier_state_bytes_total", "Bytes of state sent since the policy was loaded."},
    {TIER(updates, UINT64), "tier_updates_total", "Updates sent since the policy was loaded."},
    {0},
};

/* `id` has no row: the bindings show it as a property of the client. */
const tl_statistic tl_client_statistic_table[] = {
    {CLIENT(connection, CONNECTION)},
    {CLIENT(reason, TEXT)},
    {CLIENT(avatar, ID)},
    {CLIENT(state_bytes, UINT64)},
    {CLIENT(wire_bytes, UINT64)},
    {CLIENT(packets, UINT64)},
    {CLIENT(packets_sent, UINT64)},
    {CLIENT(updates, UINT64)},
    {CLIENT(dropped, UINT64)},
    {CLIENT(lost_events, UINT64)},
    {CLIENT(corrections, UINT64)},
    {CLIENT(resets, UINT64)},
    {CLIENT(acknowledged, UINT64)},
    {CLIENT(desyncs, UINT64)},
    {CLIENT(reconnections, UINT64)},
    {CLIENT(tick_rate, DOUBLE)},
    {CLIENT(rtt, DOUBLE)},
    {CLIENT(jitter, DOUBLE)},
    {CLIENT(loss, DOUBLE)},
    {CLIENT(delay, DOUBLE)},
    {CLIENT(time, DOUBLE)},
    {0},
};

/* `conflicts` has no row: it is a matrix, by strategy and outcome. */
const tl_statistic tl_peer_statistic_table[] = {
    {PEER(address, TEXT)},
    {PEER(discovery_address, TEXT)},
    {PEER(characters, UINT32)},
    {PEER(links, UINT32)},
    {PEER(held, UINT32)},
    {PEER(other_policies, UINT32)},
    {PEER(character_bytes, UINT64)},
    {PEER(sent, UINT64)},
    {PEER(received, UINT64)},
    {PEER(refused, UINT64)},
    {PEER(duplicates, UINT64)},
    {PEER(lost_events, UINT64)},
    {PEER(policy_version, UINT64)},
    {0},
};

const tl_statistic tl_animation_buffer_statistic_table[] = {
    {BUFFER(entities, UINT64)},   {BUFFER(waiting, UINT64)},
    {BUFFER(received, UINT64)},   {BUFFER(released, UINT64)},
    {BUFFER(duplicates, UINT64)}, {BUFFER(stale, UINT64)},
    {BUFFER(overflowed, UINT64)}, {BUFFER(refused, UINT64)},
    {BUFFER(cleared, UINT64)},    {BUFFER(late, UINT64)},
    {BUFFER(mistimed, UINT64)},   {BUFFER(malformed, UINT64)},
    {BUFFER(evicted, UINT64)},    {0},
};

static tl_value integer_value(uint64_t integer) {
  return (tl_value){.type = TL_VALUE_INT, .integer = (int64_t)integer};
}

static tl_value text_value(const char *text) {
  if (!text) return (tl_value){.type = TL_VALUE_NIL};
  return (tl_value){.type = TL_VALUE_BYTES, .count = (uint32_t)strlen(text), .as.bytes = text};
}

tl_value tl_statistic_read(const tl_statistic *row, const void *stats) {
  static const char *const connections[] = {"connecting", "connected", "disconnected", "reconnecting"};
  const void *member = (const char *)stats + row->offset;
  switch (row->type) {
    case TL_STATISTIC_UINT64: return integer_value(*(const uint64_t *)member);
    case TL_STATISTIC_UINT32: return integer_value(*(const uint32_t *)member);
    case TL_STATISTIC_DOUBLE: return (tl_value){.type = TL_VALUE_NUMBER, .as.number = *(const double *)member};
    case TL_STATISTIC_ID: return *(const tl_id *)member ? integer_value(*(const tl_id *)member) : text_value(NULL);
    case TL_STATISTIC_TEXT: return text_value(*(const char *const *)member);
    case TL_STATISTIC_CHARS: return text_value(member);
    default: return text_value(connections[*(const tl_connection *)member]);
  }
}
