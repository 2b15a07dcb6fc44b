local Folder = require("spec.support.folder")
local Loopback = require("spec.support.net.loopback")
local make_certificate = require("spec.support.net.certificate")
local shell = require("spec.support.shell")

describe("a listener's certificate", function()
  local folder, net, addresses
  local function run(code) shell.output(("set -e; cd %s; %s"):format(shell.quote(folder.path), code)) end
  setup(function()
    folder = Folder.new()
    make_certificate(folder, "old", "IP:127.0.0.1")
    make_certificate(folder, "new", "IP:127.0.0.1")
  end)
  teardown(function() folder:remove() end)
  before_each(function()
    net = Loopback.new()
    run("rm -rf live; mkdir live")
  end)
  after_each(function() net:close() end)

  local function route(transport, label)
    local trusted = ("%s/%s.pem"):format(folder.path, label)
    return { transport = transport, address = addresses[transport], tls = true, trusted = trusted }
  end

  -- Returns a player on each transport, who trusts only that certificate.
  local function join_both(label)
    return { net:join(nil, route("tcp", label)), net:join(nil, route("websocket", label)) }
  end

  local function serve(prepare)
    run(prepare or "cp old.pem live/chain; cp old.key live/key")
    local host, live = net:serve(), folder.path .. "/live/"
    addresses = {}
    for _, transport in ipairs({ "tcp", "websocket" }) do
      addresses[transport] = assert(host:listen({
        transport = transport,
        address = "127.0.0.1:0",
        key = net.key,
        certificate = live .. "chain",
        private_key = live .. "key",
      }))
    end
    return join_both("old")
  end

  local function change(code, pattern)
    net.logged = {}
    run(code)
    for _, address in pairs(addresses) do
      net:await(pattern, function() return net:find_log(pattern .. " for " .. address) end)
    end
  end

  for way, steps in pairs({
    ["in place"] = { nil, "cat new.pem >live/chain; cat new.key >live/key" },
    ["by a rename"] = { nil, "cp new.pem a; cp new.key b; mv a live/chain; mv b live/key" },
    ["by new links, as certbot does"] = {
      "ln -s ../old.pem live/chain; ln -s ../old.key live/key",
      "ln -sf ../new.pem live/chain; ln -sf ../new.key live/key",
    },
    ["by a folder's link, as Kubernetes does"] = {
      "cd live; for v in old new; do mkdir $v; cp -p ../$v.pem $v/chain; cp -p ../$v.key $v/key; done;"
        .. "ln -s old ..data; ln -s ..data/chain ..data/key .",
      "cd live; ln -s new next; mv -T next ..data; rm -r old",
    },
  }) do
    it("is renewed " .. way .. ", and players stay", function()
      local players = serve(steps[1])
      change(steps[2], "reloaded the certificate")
      join_both("new")
      assert.equal("TLS_FAILED", net:ending(net:dial(nil, route("websocket", "old"))))
      assert.same({ "connected", "connected" }, { players[1]:stats().connection, players[2]:stats().connection })
      assert.same({}, net.left)
    end)
  end

  it("may change its type of key, and come with a chain", function()
    local request = "openssl req -x509 -nodes -days 2 -subj /CN=%s -out %s.pem -keyout %s.key %s 2>/dev/null;"
    local function make(name, words) return request:format(name, name, name, words) end
    run(
      make("middle", "-newkey ed25519 -CA new.pem -CAkey new.key")
        .. make("leaf", "-newkey rsa:2048 -CA middle.pem -CAkey middle.key -addext subjectAltName=IP:127.0.0.1")
    )
    serve()
    change("cat leaf.pem middle.pem >live/chain; cp leaf.key live/key", "reloaded the certificate")
    join_both("new")
  end)

  it("stays while the files are half written, mismatched or gone", function()
    serve()
    change("head -c 300 new.pem >live/chain", "chain as a PEM certificate.*stays")
    change("cp new.pem live/chain", "key as the certificate's PEM private key.*stays")
    change("rm live/key; mkfifo live/key", "key: it is missing.*stays")
    join_both("old")
    change("rm live/key; cp new.key live/key", "reloaded the certificate")
    join_both("new")
  end)
end)
