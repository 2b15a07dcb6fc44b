function love.conf(settings)
  settings.window.title = "Tidelock arena"
  settings.window.width, settings.window.height = 1100, 700
  settings.window.minwidth, settings.window.minheight = 480, 360
  settings.window.resizable = true
  settings.window.msaa = 4
  for _, unused in ipairs({ "audio", "joystick", "physics", "sound", "video" }) do
    settings.modules[unused] = false
  end
end
