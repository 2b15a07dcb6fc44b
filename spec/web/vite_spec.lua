local Browser = require("spec.web.support.browser")
local Project = require("spec.web.support.node")
local command = require("spec.support.command")
local shell = require("spec.support.shell")

-- Nothing here depends on the Lua that runs it.
if shell.INTERPRETER == "luajit" then return pending("the npm package under Vite (one Lua is enough for it)") end

describe("the package in a Vite project with no configuration", function()
  local project, browser, host, address, server
  local vite = shell.quote(shell.output("realpath spec/web/node_modules/vite/bin/vite.js"):match("[^\n]+"))

  setup(function()
    project, browser = Project.install(), Browser.launch()
    project:shell('cp "$root"/spec/web/support/vite_app/* .')
    local key = "--key=" .. project.folder.path .. "/.key"
    host = command.start({
      "serve",
      "--listen=127.0.0.1:0",
      "--web=127.0.0.1:0",
      "--guests",
      "--origins=*",
      "--seconds=120",
      key,
    })
    host:read_line()
    address = host:read_line():match("^web on http://(.*)/$")
  end)
  after_each(function()
    if server then os.execute("kill " .. server.id) end
    if server then server.job:finish() end
    server = nil
  end)
  teardown(function()
    browser:close()
    host:finish("TERM")
    project:remove()
  end)

  local function assert_works(verb)
    local line = "cd '%s'; echo $$; NO_COLOR=1 exec timeout 120 node %s %s --host 127.0.0.1 </dev/null 2>&1"
    local job = shell.start(line:format(project.folder.path, vite, verb))
    server = { job = job, id = job:read_line() }
    local url
    repeat
      url = assert(job:read_line(), "Vite has ended"):match("http://%S+")
    until url
    local page = browser:open(url)
    page:await("!!window.visitAll")
    local seen = page:eval(("visitAll(%q)"):format(address))
    assert.matches('/absent.wasm: got %d+ bytes of text/html that start with "<!doctype', seen.mislocated)
    seen.mislocated = nil
    assert.same({ page = "connected", worker = "connected", located = "connected" }, seen)
    assert.same({}, page:problems())
    page:call("close")
  end

  it("works under the dev server", function() assert_works("dev") end)

  it("works once built", function()
    project:shell(("node %s build"):format(vite))
    assert_works("preview")
  end)
end)
