-- One of three peers. Each brings a pet of its own, and all tend the same cat.
-- Usage: lua companion.lua FOLDER NAME, where FOLDER is an empty one that the three share.
local tl = require("tidelock")

local OWNERS = {
  ada = { pet = "owl", care = { food = 80 } },
  bo = { pet = "fox", care = { joy = 65 } },
  cy = { pet = "newt", care = { rest = 90, food = 20 } },
}
local PATIENCE_SECONDS = 30

local folder, name = arg[1], arg[2]
local owner = assert(OWNERS[name], "usage: companion.lua FOLDER ada|bo|cy")

local function await(condition)
  local deadline = os.time() + PATIENCE_SECONDS
  while not condition() do
    assert(os.time() < deadline, "the others did not come")
    tl.run(0.02)
  end
end

-- The folder stands in for however players swap public keys and addresses. Secrets stay in each process.
local function publish(file_name, text)
  local path = folder .. "/" .. file_name
  local file = assert(io.open(path .. ".new", "w"))
  assert(file:write(text))
  assert(file:close())
  assert(os.rename(path .. ".new", path))
end

local function fetch(file_name)
  local file
  await(function()
    file = io.open(folder .. "/" .. file_name)
    return file
  end)
  local text = file:read("a")
  file:close()
  return text
end

local secret, key = tl.key_pair()
publish(name .. ".key", key)

-- One address for each pair is enough, so each dials those before it in the alphabet.
local peers = {}
for other in pairs(OWNERS) do
  if other ~= name then
    peers[other] = { key = fetch(other .. ".key"), address = other < name and fetch(other .. ".address") or nil }
  end
end
local policy = arg[0]:gsub("[^/]*$", "policy.lua", 1)
local peer = assert(tl.peer({ name = name, secret = secret, listen = "127.0.0.1:0", peers = peers, policy = policy }))
publish(name .. ".address", peer:stats().address)

peer:set(owner.pet, { state = "idle", animation = "blink", position = { #name, 0 } })
peer:set("cat", { state = "purring", stats = owner.care })

await(function()
  local stats = peer:get("cat").stats
  return #peer:characters() == 4 and stats.food == 80 and stats.joy and stats.rest
end)
for _, id in ipairs({ "fox", "newt", "owl" }) do
  print(("%s is %s, says %s"):format(id, peer:get(id).state, peer:get(id).writer))
end
local cat = assert(peer:get("cat"))
print(("cat is %s: food %g, joy %g, rest %g"):format(cat.state, cat.stats.food, cat.stats.joy, cat.stats.rest))

-- The others may still need this peer's writes.
publish(name .. ".done", "")
for other in pairs(peers) do
  fetch(other .. ".done")
end
peer:close()
