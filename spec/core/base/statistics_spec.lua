-- The tables of core/base/statistics.c must agree with the public structs, and with the Lua and TypeScript declarations.
local files = require("spec.support.files")

local C_TYPES = {
  UINT64 = "uint64_t",
  UINT32 = "uint32_t",
  DOUBLE = "double",
  ID = "tl_id",
  TEXT = "char*",
  CHARS = "char[]",
  CONNECTION = "tl_connection",
}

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

-- The C type of each row of a table, by name.
local function rows_of(macro)
  local rows = {}
  for name, type in files.read("core/base/statistics.c"):gmatch("{" .. macro .. "%(([%w_]+), (%w+)%)") do
    assert.is_nil(rows[name], name .. " has two rows")
    rows[name] = assert(C_TYPES[type], type)
  end
  assert.is_not_nil(next(rows))
  return rows
end

-- The C type of each member of a struct, by name.
local function members_of(header, struct)
  local source = files.read("core/include/tidelock/" .. header .. ".h"):gsub("/%*.-%*/", ""):gsub("const ", "")
  local members = {}
  for type, names in source:match("typedef struct " .. struct .. " {(.-)}"):gmatch("([%w_]+) ([^;]+);") do
    for star, name, bracket in names:gmatch("(%*?)([%a_][%w_]*)(%[?)") do
      members[name] = type .. star .. (bracket == "[" and "[]" or "")
    end
  end
  return members
end

local function set_of(text, pattern)
  local set = {}
  for name in text:gmatch(pattern) do
    set[name] = true
  end
  return set
end

describe("the statistics tables", function()
  for macro, about in pairs(TABLES) do
    it("have a row of the right type for each member of " .. about.struct, function()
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
