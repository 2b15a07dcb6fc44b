-- What a command that listens does on SIGHUP.
local native = require("cli.native")

---Rereads the certificates and the policy, if the signal has come since the last call.
---@param host tidelock.Host
---@param policy? string
---@param log Log
return function(host, policy, log)
  if not native.take_hangup() then return end
  native.reread_certificates(host)
  if not policy then return end
  local version, cause = host:reload()
  if version then
    log:write("info", ("%s: reloaded as version %d"):format(policy, version))
  else
    log:write("error", ("%s (version %d stays)"):format(cause, host:policy_version()))
  end
end
