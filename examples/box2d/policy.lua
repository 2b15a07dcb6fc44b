-- The yard is small, so each client predicts all of it, and the other player from their last input.
return { prediction = { kinds = { crate = true, player = true }, missing_input = "repeat" } }
