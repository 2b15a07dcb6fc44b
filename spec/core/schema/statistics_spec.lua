-- The tables of core/schema/statistics.c must agree with the public structs, and with the Lua and TypeScript types.
local files = require("spec.support.files")

-- `rowless` are members that the bindings handle themselves, and `added` are keys that Lua adds to the rows'.
local TABLES = {
  HOST = {
    header = "host",
    struct = "tl_host_stats",
    rowless = { "tiers", "tier_count" },
    types = "tidelock",
    class = "HostStats",
    added = { "tiers", "refusals", "conflicts" },
  },
  TIER = { header = "host", struct = "tl_tier_stats", types = "tidelock", class = "TierStats" },
  CLIENT = {
    header = "client",
    struct = "tl_client_stats",
    rowless = { "id" },
    types = "tidelock",
    class = "ClientStats",
  },
  PEER = {
    header = "peer",
    struct = "tl_peer_counts",
    rowless = { "conflicts" },
    types = "peer",
    class = "PeerStats",
    added = { "conflicts" },
  },
  BUFFER = {
    header = "animation_buffer",
    struct = "tl_animation_buffer_stats",
    types = "animation_buffer",
    class = "AnimationBufferStats",
  },
}

local function set_of(text, pattern)
  local set = {}
  for name in text:gmatch(pattern) do
    set[name] = true
  end
  return set
end

local function rows_of(macro)
  local source = files.read("core/schema/statistics.c")
  source = source:gsub("{MEMBER_AS%(" .. TABLES[macro].struct .. ", ", "{" .. macro .. "(")
  local rows = set_of(source, "{" .. macro .. "%(([%w_]+)")
  assert.is_not_nil(next(rows))
  return rows
end

local function members_of(header, struct)
  local source = files.read("core/include/tidelock/" .. header .. ".h"):gsub("/%*.-%*/", ""):gsub("%b[]", "")
  return set_of(source:match("typedef struct " .. struct .. " {(.-)}"), "([%w_]+)[,;]")
end

describe("the statistics tables", function()
  for macro, about in pairs(TABLES) do
    it("have a row for each member of " .. about.struct, function()
      local members = members_of(about.header, about.struct)
      for _, name in ipairs(about.rowless or {}) do
        members[name] = nil
      end
      assert.same(members, rows_of(macro))
    end)

    it("match the Lua class tidelock." .. about.class, function()
      local expected = set_of(table.concat(about.added or {}, " "), "%S+")
      for name in pairs(rows_of(macro)) do
        expected[name] = true
      end
      local source = files.read("bindings/lua/types/" .. about.types .. ".d.lua")
      assert.same(expected, set_of(source:match("@class tidelock%." .. about.class .. "\n(.-)\n\n"), "@field ([%w_]+)"))
    end)
  end

  it("match the TypeScript interface Stats", function()
    local expected = {}
    for name in pairs(rows_of("CLIENT")) do
      expected[name:gsub("_(%l)", string.upper)] = true
    end
    local body = files.read("bindings/web/package/tidelock.d.ts"):match("export interface Stats {(.-)\n}")
    assert.same(expected, set_of(body, "\n  (%w+)%??:"))
  end)
end)
