-- Calling Redis. A call from Lua costs far more than the command itself, so similar calls are merged.
--
-- `call` runs a command now. `call_later` joins it with the next ones of its kind on the same key, and `read_once`
-- reuses an answer. Each key still sees its commands in order, so all three may be mixed. Only a command's
-- first key is looked at for this.

-- Redis makes globals slow to read.
local redis_call, min, max, floor, format = redis.call, math.min, math.max, math.floor, string.format
local ipairs, pairs, setmetatable, tonumber, type, unpack = ipairs, pairs, setmetatable, tonumber, type, unpack

-- Lua can unpack only a few thousand values.
local MAX_WORDS = 2000
-- By key: the command that is being put together, and the answers that are still true.
local delayed, answers = {}, {}

local function send_delayed(key)
  redis_call(unpack(delayed[key]))
  delayed[key] = nil
end

local function call(command, key, ...)
  if delayed[key] then send_delayed(key) end
  answers[key] = nil
  return redis_call(command, key, ...)
end

-- `command` takes any number of members, and may include flags, as in 'ZADD GT'. `second` is optional.
local function call_later(command, key, first, second)
  local words = delayed[key]
  if words and (words.command ~= command or #words > MAX_WORDS) then words = send_delayed(key) end
  if not words then
    words = { command = command }
    for word in command:gmatch('%S+') do words[#words + 1] = word end
    table.insert(words, 2, key)
    delayed[key], answers[key] = words, nil
  end
  local size = #words
  words[size + 1], words[size + 2] = first, second
end

-- Each key must be read with one command only.
local function read_once(command, key, member)
  local known = answers[key] or {}
  local answer = known[member or '']
  if answer == nil then
    if member then answer = call(command, key, member) else answer = call(command, key) end
    known[member or ''], answers[key] = answer, known
  end
  return answer
end

local function send_all_delayed()
  for key in pairs(delayed) do send_delayed(key) end
end
