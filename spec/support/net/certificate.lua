-- Makes a self-signed certificate for the names, and returns its file and its key's.
local shell = require("spec.support.shell")

return function(folder, label, names)
  local certificate, key = ("%s/%s.pem"):format(folder.path, label), ("%s/%s.key"):format(folder.path, label)
  local line = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=%s"
    .. " -addext 'subjectAltName=%s' -out '%s' -keyout '%s' 2>/dev/null"
  shell.output(line:format(label, names, certificate, key))
  return certificate, key
end
