return { prediction = { kinds = { puck = true } } }
