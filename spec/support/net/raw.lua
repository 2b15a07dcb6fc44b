-- A TCP client that says only what a spec tells it to, following docs/protocol.md.
local binary = require("spec.support.compat").binary
local mime = require("mime")
local socket = require("socket")

local PORT_IN_TOKEN = 1098

local Raw = {}
Raw.__index = Raw

function Raw.frame(message) return binary.pack("<s4", message) end

-- Netcode's connection request, from a token in base64.
function Raw.request(token)
  local bytes = mime.unb64(token)
  return "\0" .. bytes:sub(1, 21) .. bytes:sub(30, 1085)
end

-- For a token with one IPv4 address.
function Raw.greeting(token, version)
  return binary.pack("<BI2", 0, version or 3) .. Raw.request(token) .. mime.unb64(token):sub(1101, 1132)
end

-- The token's bytes, with the port that a client dials changed. The part that a host reads stays as it is.
function Raw.redirect(token, port)
  local bytes = mime.unb64(token)
  return bytes:sub(1, PORT_IN_TOKEN) .. binary.pack("<I2", port) .. bytes:sub(PORT_IN_TOKEN + 3)
end

local function adopt(net, tcp)
  tcp:settimeout(0)
  tcp:setoption("tcp-nodelay", true)
  return net:keep(setmetatable({ net = net, tcp = tcp, received = "" }, Raw))
end

-- `source` is the address to call from, if not the usual one.
function Raw.dial(net, source)
  return adopt(net, assert(socket.connect("127.0.0.1", net.bound:match("%d+$"), source, source and 0)))
end

-- The host's end of the next connection to a listening socket.
function Raw.accept(net, server)
  local tcp
  server:settimeout(0)
  net:await("a dial", function()
    tcp = server:accept()
    return tcp
  end)
  return adopt(net, tcp)
end

function Raw:write(bytes) return self.tcp:send(bytes) end

function Raw:send(message) return self:write(Raw.frame(message)) end

-- Returns whether the host has closed the connection.
function Raw:read()
  local whole, failure, part = self.tcp:receive(1000000)
  self.received = self.received .. (whole or part or "")
  return failure ~= nil and failure ~= "timeout"
end

function Raw:await_end()
  self.net:await("the end of the stream", function() return self:read() end)
  return self.received
end

-- Sends a request, and returns the status, the body and the head.
function Raw.http(net, line, headers)
  local self = Raw.dial(net)
  headers = headers or {}
  headers.Host, headers.Connection = headers.Host or net.bound, headers.Connection or "close"
  local request = { line .. " HTTP/1.1" }
  for name, value in pairs(headers) do
    table.insert(request, name .. ": " .. value)
  end
  self:write(table.concat(request, "\r\n") .. "\r\n\r\n")
  local head, body
  net:await("an answer", function()
    local has_ended = self:read()
    head, body = self.received:match("^(.-\r\n)\r\n(.*)$")
    return has_ended or head and #body >= tonumber(head:lower():match("content%-length: (%d+)") or 0)
  end)
  return head and tonumber(head:match("^HTTP/%S+ (%d+)")), body, head and head:lower()
end

-- With any further lines of its head.
function Raw.upgrade_request(...)
  local lines = { "GET / HTTP/1.1", "Host: inner", "Upgrade: websocket", "Connection: Upgrade", ... }
  return table.concat(lines, "\r\n")
    .. "\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Version: 13\r\n\r\n"
end

-- Makes it a WebSocket.
function Raw:upgrade(...)
  self:write(Raw.upgrade_request(...))
  self.net:await("the upgrade", function() return self:read() or self.received:find("\r\n\r\n") end)
end

-- Sends up to 125 bytes in a WebSocket's text frame.
function Raw:send_text(text) return self:write(binary.pack("BBI4", 0x81, 0x80 + #text, 0) .. text) end

function Raw:close() self.tcp:close() end

return Raw
