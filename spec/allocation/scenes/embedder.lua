-- The C API alone: see runner/embedder.c.
require("runner").embed()
