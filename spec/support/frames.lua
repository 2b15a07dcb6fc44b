-- A game's frames, at a rate of their own.
local frames = {}

-- Draws for that long. Each frame is up to `spread` longer or shorter than 1 / `rate`. It calls draw(dt) last, and
-- before that tick() once for each tick that has passed: after the client's frame, or with `ticks_first` before it.
function frames.run(scene, seconds, options)
  local owed, ends = math.random(), scene.sim:now() + seconds
  local function tick()
    while options.tick and owed >= 1 do
      owed = owed - 1
      options.tick()
    end
  end
  while scene.sim:now() < ends do
    local dt = (1 + (options.spread or 0) * (2 * math.random() - 1)) / options.rate
    owed = owed + dt * scene.tick_rate
    if options.ticks_first then tick() end
    scene.sim:frame(dt)
    tick()
    if options.draw then options.draw(dt) end
  end
end

return frames
