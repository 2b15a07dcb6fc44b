-- A real nginx that needs no root, and keeps its files in a folder.
local compat = require("spec.support.compat")
local shell = require("spec.support.shell")
local socket = require("socket")

local PATIENCE_SECONDS = 30

local Nginx = {}
Nginx.__index = Nginx

-- Other specs take their ports on 127.0.0.1, so these stay free.
function Nginx.free_addresses(count)
  local holders, addresses = {}, {}
  for index = 1, count do
    holders[index] = assert(socket.bind("127.0.0.2", 0))
    addresses[index] = "127.0.0.2:" .. select(2, holders[index]:getsockname())
  end
  for _, holder in ipairs(holders) do
    holder:close()
  end
  return compat.unpack(addresses)
end

-- Returns once it takes connections at `address`.
function Nginx.start(folder, configuration, address)
  local temporary = ("client_body proxy fastcgi uwsgi scgi"):gsub("%S+", "%0_temp_path " .. folder.path .. "/%0;")
  configuration = configuration
    :gsub("/var/log/nginx", folder.path)
    :gsub("/run/", folder.path .. "/")
    :gsub("worker_processes auto", "worker_processes 1")
    :gsub("\nhttp {", "%0" .. temporary)
  local line = "echo $$; PATH=$PATH:/usr/sbin; exec timeout 150 nginx -g 'daemon off;' -c %s 2>%s"
  local job = shell.start(
    line:format(shell.quote(folder:write("nginx.conf", configuration)), shell.quote(folder:write("nginx.stderr", "")))
  )
  local self = setmetatable({ job = job, id = job:read_line() }, Nginx)
  local deadline = socket.gettime() + PATIENCE_SECONDS
  while true do
    local probe = socket.connect(address:match("(.*):(.*)"))
    if probe then return probe:close() and self end
    if socket.gettime() > deadline then
      self:stop()
      error("nginx did not start: " .. folder:read("nginx.stderr"))
    end
    socket.sleep(0.02)
  end
end

function Nginx:stop()
  shell.run("kill " .. self.id)
  self.job:finish()
end

return Nginx
