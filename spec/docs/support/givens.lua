-- What a sample that is not a whole program takes for granted, by words that only it contains.
-- `before` and `after` surround it; `prepare` is shell code, run first in the page's folder.
local HOST = [[
local tl = require("tidelock")
local host, key = tl.host({ schema = { player = { position = "position" } } }), tl.key()
]]

local CONNECTS = [[
for _ = 1, 600 do if not client.id then tl.run(0.05) end end
assert(client:stats().connection == "connected", client:stats().reason)
]]

local TRACE = [[awk 'BEGIN { print "time,id,x,y,z,yaw"
  for (t = 0; t < 90; t++) for (id = 7; id < 9; id++)
    print t / 30 "," id "," id * sin(t / 20) "," t / 9 ",0," t }' >match.csv
for name in old new policy; do echo 'return { tiers = { { name = "all", rate = 10 } } }' >$name.lua; done]]

-- A C program with a host, a boat and a client, in which `body` runs on each frame until it returns.
local function boat_program(body)
  return ([[
#include <assert.h>
#include <threads.h>
static tl_host *host;
static tl_client *client;
static tl_client_id player;
static void down(void *context, const uint8_t *bytes, size_t size) { tl_client_receive(client, bytes, size, NULL); }
static void up(void *context, const uint8_t *bytes, size_t size) { tl_host_receive(host, player, bytes, size, NULL); }
static bool is_done(tl_id id) { %s }
int main(void) {
  tl_schema *schema;
  tl_id id;
  tl_field_options position = {sizeof position, TL_POSITION}, yaw = {sizeof yaw, TL_ANGLE};
  assert(!tl_schema_create(&schema, NULL) && !tl_schema_add_kind(schema, "boat", NULL));
  assert(!tl_schema_add_field(schema, "boat", "position", &position, NULL));
  assert(!tl_schema_add_field(schema, "boat", "yaw", &yaw, NULL));
  assert(!tl_host_create(&(tl_host_options){sizeof(tl_host_options), schema}, &host, NULL));
  assert(!tl_host_spawn(host, "boat", &(tl_field_value){"position", tl_vec3(1, 2, 3)}, 1, &id, NULL));
  assert(!tl_client_connect(&(tl_client_options){sizeof(tl_client_options), .send = up}, &client, NULL));
  assert(!tl_host_attach(host, &(tl_attach_options){sizeof(tl_attach_options), .send = down}, &player, NULL));
  for (int frame = 0; !is_done(id); frame++) {
    assert(frame < 600);
    tl_host_tick(host), tl_client_frame(client), thrd_sleep(&(struct timespec){.tv_nsec = 16000000}, NULL);
  }
  tl_client_destroy(client), tl_host_destroy(host), tl_schema_destroy(schema);
}
]]):format(body)
end

return {
  ["tl_status steer("] = {
    after = boat_program([[boat_handles boat;
      assert(!find_handles(host, &boat, NULL) && !steer(host, &boat, id, 7, 8, 90, NULL));
      return tl_host_get(host, id)->world_position[1] == 8;]]),
  },
  ["tl_status sample_fleet("] = {
    after = boat_program([[static fleet boats;
      boats.count = 1, boats.ids[0] = id;
      return !tl_client_find_field(client, "boat", "world_position", &boats.world_position, NULL) &&
        !tl_client_find_field(client, "boat", "yaw", &boats.yaw, NULL) && !sample_fleet(client, &boats, NULL) &&
        boats.present[0] && boats.places[2] == 3;]]),
  },
  ["dialects = {\n  actor = {"] = {
    before = [[return { admit = function() return true end,
      schema = { player = { position = "position", yaw = "angle", health = "int" } },
      inputs = { move = { right = "bool", jump = "bool" } },]],
    after = "}",
  },
  ['certificate = "chain.pem"'] = {
    prepare = [[openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=localhost \
      -addext subjectAltName=DNS:localhost -out chain.pem -keyout key.pem; export SSL_CERT_FILE=chain.pem]],
    before = HOST,
    after = CONNECTS,
  },
  ["log_in()"] = {
    before = HOST .. [[local address = host:listen({ address = "127.0.0.1:0", key = key })
      local function log_in() return tl.token({ key = key, address = address }) end
      local function load_ticket() return ("5e"):rep(16) end
      local function save_ticket(ticket) assert(ticket == load_ticket()) end]],
    after = CONNECTS,
  },
  ["void load_connected("] = {
    after = [[static void drop(void *context, const uint8_t *bytes, size_t size) {}
      static void load(void) { thrd_yield(); }
      int main(void) {
        tl_client *client;
        if (tl_client_connect(&(tl_client_options){sizeof(tl_client_options), .send = drop}, &client, NULL)) return 1;
        load_connected(client, load);
        tl_client_destroy(client);
      }]],
  },
  ['host:attach({ dialect = "quantized"'] = {
    before = HOST .. 'local mapping, bytes = { kinds = { player = { position = "position" } } }, "\\0"',
    after = "assert(id > 0)",
  },
  ['id = "76561197960287930"'] = { before = HOST, only = "luajit" },
  ['client:send("chat"'] = { after = 'sim:step(60) assert(client:events()[2].fields.text == "hi")' },
  ["kinds = { character = {"] = {
    run = [[lua -e 'local tl = require("tidelock")
local others = { b = { key = select(2, tl.key_pair()) } }
local peer = assert(tl.peer({ name = "a", secret = tl.key_pair(), peers = others, policy = "sample.lua" }))
assert(#peer:events() == 0)']],
  },
  ["key_of_b"] = {
    prepare = "echo 'return {}' >policy.lua",
    before = 'local tl = require("tidelock") local key_of_b = select(2, tl.key_pair())',
    after = 'assert(peer:get("cat").writer == "a")',
  },
  ['if name ~= "shoot"'] = {
    before = [[local tl = require("tidelock")
      local host = tl.host({ schema = { player = { position = "position", health = "int" } },
        inputs = { shoot = { aim = "vec3" } },]],
    after = [[})
      local target, sim = host:spawn("player", { position = { 9, 0, 0 }, health = 5 }), tl.sim(host)
      local client = sim:connect({ avatar = host:spawn("player") })
      sim:step(60) client:input("shoot", { aim = { 1, 0, 0 } }) sim:step(30)
      assert(host:get(target).health == 0)]],
  },
  ["rewind = { max"] = { before = "return {", after = "}" },
  ["local schema = {\n  player"] = { after = "return { schema = schema }" },
  ["tl_state_update_decode(bytes"] = {
    before = [[#include <stdio.h>
      #include <tidelock/tidelock.h>
      int main(void) { const uint8_t bytes[1] = {0}; size_t size = 1;]],
    after = "else return 1; }",
  },
  ["--trace match.csv --tick-rate 30"] = { prepare = TRACE },
  ["time,id,x,y,z,yaw"] = { run = "tidelock sim --trace sample.csv" },
  ["hidng"] = {
    prepare = "tidelock init .; sed -i 's/15, rate/15, rat/; s/entity.hiding/entity.hidng/' policy.lua",
  },
  ['it("shows a wolf nearby"'] = { run = "tidelock init wolf; cd wolf; cp ../sample.lua spec/wolf_spec.lua; busted" },
  ['name = "wolves", kind = "wolf"'] = { run = [[sed '/name = "near"/r sample.lua' policy.lua >wolves.lua]] },
  ['it("gives distant wolves'] = {
    run = "sed -i '$d' spec/policy_spec.lua; (cat sample.lua; echo 'end)') >>spec/policy_spec.lua; busted",
  },
}
