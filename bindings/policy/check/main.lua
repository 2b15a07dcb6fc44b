-- Lists all of a policy's problems: those of its table, then those that its functions show on samples.
local Samples = require("policy.check.samples")
local compile = require("policy.compile")
local guess_kinds = require("policy.check.guess")

-- For classify and throttle; and for each function that serves one kind.
local TRIALS, TRIALS_FOR_KIND = 4000, 200
-- Each such failure burns a tick's fuel.
local RUNAWAYS_MAX = 3

---@param compiled table
---@param samples PolicySamples
---@return { left: integer, runaways: integer, call: fun() }[]
local function list_functions(compiled, samples)
  local list, kinds = {}, samples.kinds
  local function add(action, count, arguments)
    if type(action) ~= "function" then return end
    list[#list + 1] = { left = count, runaways = 0, call = function() action(arguments()) end }
  end
  add(
    kinds[1] and compiled.classify,
    TRIALS,
    function()
      return samples:entity(samples:pick(kinds)), samples:entity(samples:pick(kinds), "viewer"), samples:client()
    end
  )
  add(compiled.choose_throttle, TRIALS, function() return samples:link(), samples:client() end)
  for k, kind in ipairs(kinds) do
    local mapping, rule, tried = compiled.animation.kinds[k], compiled.writes[k], {}
    add(mapping and mapping.choose, TRIALS_FOR_KIND, function() return samples:entity(kind, "animated") end)
    add(
      rule and rule.check,
      TRIALS_FOR_KIND,
      function() return samples:entity(kind), samples:entity(kind), samples:client("ref") end
    )
    for f = 0, #kind do
      local strategy = compiled.conflicts.kinds[k][f]
      add(
        not tried[strategy] and strategy,
        TRIALS_FOR_KIND,
        function() return samples:contender(), samples:contender() end
      )
      tried[strategy] = true
    end
  end
  return list
end

---@param sources PolicySources
---@param line string as "file:number"
---@return string
local function text_at(sources, line)
  local file, number = line:match("^(.*):(%d+)$")
  for _, source in ipairs(sources) do
    local count = 0
    for text in (source.file == file and source.source:gsub("\r\n?", "\n") or ""):gmatch("([^\n]*)\n?") do
      count = count + 1
      if count == tonumber(number) then return text end
    end
  end
  return ""
end

---Whether a refused answer was written in the source, rather than made from a sample.
---@param cause string
---@param samples PolicySamples
---@param line_text string
---@return boolean
local function is_written(cause, samples, line_text)
  local name = cause:match('unknown %a+ "(.-)"') or cause:match(', not "(.*)"$')
  if name then return samples.mentions[name] and not samples.trial.texts[name] end
  local value = cause:match(", not ([%w.-]+)$")
  return value ~= nil and line_text:find("%f[%w.-]" .. value:gsub("%p", "%%%0") .. "%f[^%w.]") ~= nil
end

---@param line string
---@param cause string
---@param trial PolicyTrial
---@return string? words for a failure that comes of a field that the entity lacks
local function blame_lack(line, cause, trial)
  for index = #trial.lacks, 1, -1 do
    local lack = trial.lacks[index]
    local named = cause:match("%(%a+ '(.-)'%)")
    if cause:find("%f[%a]nil%f[%A]") and (named == lack.name or (not named and lack.line == line)) then
      return ('%s: kind "%s" has no "%s"'):format(cause, lack.kind, lack.name)
    end
  end
end

---@param policy any
---@param sources PolicySources
---@param kinds PolicyKind[]
---@param is_guess boolean
---@param where fun(): string?
---@return table checker for check.c
return function(policy, sources, kinds, is_guess, where)
  if is_guess then kinds = guess_kinds(policy, kinds[1]) end
  local compiled, seen = compile(policy, sources, kinds, true, is_guess), {}
  local findings = table.move(compiled.warnings, 1, #compiled.warnings, #compiled.errors + 1, compiled.errors)
  local is_mistaken = {}
  for _, mistake in ipairs(compiled.mistakes) do
    is_mistaken[mistake.file .. ":" .. mistake.line] = true
  end
  ---Many trials meet one mistake, and its words may differ with the sample.
  local function note(mark, line, text)
    if not seen[mark] and not is_mistaken[line] then table.insert(findings, line .. ": " .. text) end
    seen[mark] = true
  end
  local function fail(line, text) note(line .. text, line, text) end
  local samples =
    Samples.new(sources, { kinds = kinds, shapes = compiled.shapes, is_guess = is_guess, where = where, fail = fail })
  local functions, checker = list_functions(compiled, samples), { findings = findings }

  ---@return boolean? tried
  function checker.try_next()
    while functions[1] and (functions[1].left == 0 or functions[1].runaways == RUNAWAYS_MAX) do
      table.remove(functions, 1)
    end
    if not functions[1] then return end
    functions[1].left, samples.trial = functions[1].left - 1, { texts = {}, lacks = {} }
    functions[1].call()
    return true
  end

  ---Notes a trial's failure, unless it may be the sample's fault.
  ---@param failure string with a traceback, if the function did not return
  ---@param last_line string
  function checker.judge(failure, last_line)
    local trial, first_line = samples.trial, failure:match("[^\n]*")
    local line, cause = last_line, first_line
    for _, source in ipairs(sources) do
      local number, rest = first_line:match("^" .. source.file:gsub("%p", "%%%0") .. ":(%d+): (.*)$")
      if number then
        line, cause = source.file .. ":" .. number, rest
      end
    end
    local is_runaway = cause:find("the policy runs ", 1, true)
    if is_runaway then functions[1].runaways = functions[1].runaways + 1 end
    if trial.is_unlikely then return end
    if is_runaway then
      if not trial.has_invented then note(functions[1], line, cause) end
    elseif first_line == failure then
      if trial.has_invented and not is_written(cause, samples, text_at(sources, last_line)) then return end
      note(last_line .. cause:gsub(", not [%d.e+-]+$", ""), last_line, cause)
    else
      local lack = blame_lack(line, cause, trial)
      if lack or not trial.has_invented or cause:find("global") then note(line, line, lack or cause) end
    end
  end
  return checker
end
