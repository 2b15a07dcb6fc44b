return {
  classify = function(boat)
    if boat.name == "Ghost" then return false end
  end,
}
