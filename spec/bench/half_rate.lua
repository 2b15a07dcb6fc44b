-- For clients on real sockets, where most of a datagram's cost is the same whatever its size.
local policy = require("tolerant")
policy.throttle = { packet_rate = 30 }
return policy
