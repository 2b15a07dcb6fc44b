-- Headless Chromium, for the specs of pages. Each request waits for its answer.
local Folder = require("spec.support.folder")
local json = require("dkjson")
local shell = require("spec.support.shell")
local socket = require("socket")

local PATIENCE_SECONDS = 30

local Browser, Page = {}, {}
Browser.__index, Page.__index = Browser, Page

function Browser.launch()
  -- A pipe from io.popen goes one way, so the requests take a named one.
  local folder = Folder.new()
  local path = folder.path .. "/requests"
  shell.output(("mkfifo '%s'"):format(path))
  local answers = shell.start(("exec node spec/web/support/browser.js <'%s'"):format(path))
  local requests = assert(io.open(path, "w"))
  return setmetatable({ folder = folder, answers = answers, requests = requests }, Browser)
end

-- `meanwhile` is called over and over until the request is done, which the driver shows by making a file.
function Browser:ask(request, meanwhile)
  request.done = meanwhile and self.folder.path .. "/done"
  assert(self.requests:write(json.encode(request), "\n"))
  assert(self.requests:flush())
  local deadline = socket.gettime() + 2 * PATIENCE_SECONDS
  while meanwhile and not os.remove(request.done) and socket.gettime() < deadline do
    meanwhile()
  end
  local answer = json.decode((assert(self.answers:read_line(), "the browser has gone")))
  if answer.error then error(answer.error, 3) end
  return answer.value
end

-- `options` has `width`, `height`, and `scripts`: files to run in the page before its own.
-- A page that this process serves needs `meanwhile`, a function that runs the server for a moment.
function Browser:open(url, options)
  local request = { verb = "open", url = url, width = 1280, height = 720, scripts = {} }
  for key, value in pairs(options or {}) do
    request[key] = value
  end
  local meanwhile = request.meanwhile
  request.meanwhile = nil
  return setmetatable({ browser = self, tab = self:ask(request, meanwhile) }, Page)
end

function Browser:close()
  self.requests:write(json.encode({ verb = "quit" }), "\n")
  self.requests:close()
  self.answers:finish()
  self.folder:remove()
end

-- Calls a method of Playwright's Page, such as "click", "keyboard.down", "screenshot" or "close".
function Page:call(method, ...)
  return self.browser:ask({ verb = "call", tab = self.tab, method = method, values = { ... } })
end

-- The value of a JavaScript expression, or of the promise that it gives.
function Page:eval(expression) return self:call("evaluate", expression) end

function Page:text(selector) return self:call("textContent", selector) end

-- Waits for a JavaScript expression to be truthy, and returns its value.
function Page:await(expression)
  local deadline = socket.gettime() + PATIENCE_SECONDS
  while true do
    local value = self:eval(("(%s) || null"):format(expression))
    if value then return value end
    if socket.gettime() > deadline then
      local shown, problems = self:eval("document.body.innerText"), table.concat(self:problems(), "\n")
      error(("never true: %s\nThe page shows:\n%s\n%s"):format(expression, shown, problems), 2)
    end
    socket.sleep(0.03)
  end
end

-- The bytes that the page's scripts hold, after a collection.
function Page:heap() return self.browser:ask({ verb = "heap", tab = self.tab }) end

-- Uncaught exceptions and the console's errors so far.
function Page:problems() return self.browser:ask({ verb = "problems", tab = self.tab }) end

return Browser
